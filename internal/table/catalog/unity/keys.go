package unity

import (
	"context"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/base/store/objects"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/catalog/rest"
	"github.com/lakeweir/lakeweir/internal/table/delta"
)

// credential is a temporary one, as the Delta API gives it.
type credential struct {
	Prefix  string
	Config  map[string]string
	Expires int64 `json:"expiration-time-ms"`
}

// source gets new credentials for a folder.
type source func(context.Context) ([]credential, error)

// keyring implements store.Vendor for the folders that one name has had, or may get.
type keyring struct {
	name catalog.Name
	// chosen are the user's settings, which override the catalog's.
	chosen map[string]string
	own    *store.Grant
	log    *slog.Logger

	mu      sync.Mutex
	folders map[string]*folderKeys
}

type folderKeys struct {
	*catalog.Vendor
	// role is what the folder is to the catalog, which says where to ask.
	role string
}

func newKeyring(name catalog.Name, options rest.Options) *keyring {
	k := &keyring{name: name, chosen: options.Properties, log: options.Log, folders: map[string]*folderKeys{}}
	k.own = k.grantOf("", credential{})
	return k
}

// open gets the credentials of a record's folder, if it has none in that role yet.
func (k *keyring) open(ctx context.Context, record *delta.Record, role string, ask source) error {
	folder := record.Location
	role += " " + record.ID
	k.mu.Lock()
	known := k.folders[folder]
	k.mu.Unlock()
	hasOwn := slices.ContainsFunc(slices.Collect(maps.Keys(k.own.Properties)), objects.IsCredential)
	if store.Scheme(folder) == "" || hasOwn || known != nil && known.role == role {
		return nil
	}
	keys := &folderKeys{role: role}
	renew := func(ctx context.Context) error {
		credentials, err := ask(ctx)
		if err == nil {
			keys.Offer([]*store.Grant{k.grantOf(folder, bestFor(folder, credentials))})
		}
		return err
	}
	keys.Vendor = catalog.NewVendor(renew)
	err := renew(ctx)
	if status, _ := rest.Refusal(err); err != nil && (status == 0 || retry.IsPassing(err) || record.Managed != nil) {
		return err
	}
	if err != nil {
		k.log.Warn("the catalog gives no credentials for the table's files, so your own are used", "table", k.name.String(), "error", err)
		keys.Offer([]*store.Grant{k.own})
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.folders[folder] = keys
	return nil
}

// bestFor returns the credential with the longest prefix that covers a folder.
func bestFor(folder string, credentials []credential) (best credential) {
	for _, c := range credentials {
		prefix, _ := locationOf(c.Prefix)
		if _, covers := store.Within(prefix, folder+"/"); (covers || c.Prefix == "") && len(c.Prefix) >= len(best.Prefix) {
			best = c
		}
	}
	return best
}

// settingNames gives Iceberg's name for each of the catalog's that differs.
var settingNames = map[string]string{"azure.sas-token": "adls.sas-token", "gcs.oauth-token": "gcs.oauth2.token"}

func (k *keyring) grantOf(folder string, c credential) *store.Grant {
	settings := map[string]string{}
	for name, value := range c.Config {
		if renamed, differs := settingNames[name]; differs {
			name = renamed
		}
		settings[name] = value
	}
	if c.Expires > 0 {
		settings["client.expires-at-ms"] = strconv.FormatInt(c.Expires, 10)
	}
	maps.Copy(settings, k.chosen)
	maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
	return &store.Grant{Prefix: folder, Properties: k.name.Tagged(settings)}
}

// vendorOf returns nil for a location outside all folders.
func (k *keyring) vendorOf(location string) *catalog.Vendor {
	k.mu.Lock()
	defer k.mu.Unlock()
	for folder, keys := range k.folders {
		if _, inside := store.Within(folder, location+"/"); inside {
			return keys.Vendor
		}
	}
	return nil
}

func (k *keyring) Grant(ctx context.Context, location string) *store.Grant {
	if vendor := k.vendorOf(location); vendor != nil {
		return vendor.Grant(ctx, location)
	}
	return k.own
}

func (k *keyring) Renew(ctx context.Context, refused *store.Grant) (bool, error) {
	if vendor := k.vendorOf(refused.Prefix); vendor != nil {
		return vendor.Renew(ctx, refused)
	}
	return false, nil
}

func (e *entry) keysAt(ctx context.Context, address string) ([]credential, error) {
	var answer struct {
		Credentials []credential `json:"storage-credentials"`
	}
	err := e.catalog.client.Get(ctx, address, &answer)
	return answer.Credentials, err
}

// toWriteOrRead settles for reading, for a user who may not write.
func toWriteOrRead(ask func(operation string) ([]credential, error)) ([]credential, error) {
	credentials, err := ask("READ_WRITE")
	if status, _ := rest.Refusal(err); status == http.StatusForbidden || status == http.StatusBadRequest {
		return ask("READ")
	}
	return credentials, err
}

func (e *entry) tableKeys(ctx context.Context) ([]credential, error) {
	return toWriteOrRead(func(operation string) ([]credential, error) {
		return e.keysAt(ctx, e.url()+"/credentials?operation="+operation)
	})
}

func (e *entry) pathKeys(folder string) source {
	query := url.Values{"location": {uriOf(folder)}, "operation": {"READ_WRITE"}}
	return func(ctx context.Context) ([]credential, error) {
		return e.keysAt(ctx, e.catalog.api+"/delta/v1/temporary-path-credentials?"+query.Encode())
	}
}

// listedKeys does without the Delta API.
func (e *entry) listedKeys(tableID string) source {
	return func(ctx context.Context) ([]credential, error) {
		return toWriteOrRead(func(operation string) ([]credential, error) {
			var answer struct {
				AWS     map[string]string `json:"aws_temp_credentials"`
				Azure   map[string]string `json:"azure_user_delegation_sas"`
				GCS     map[string]string `json:"gcp_oauth_token"`
				Expires int64             `json:"expiration_time"`
			}
			request := object{"table_id": tableID, "operation": operation}
			err := e.catalog.client.Do(ctx, http.MethodPost, e.catalog.api+"/temporary-table-credentials", request, &answer)
			return []credential{{Expires: answer.Expires, Config: map[string]string{
				"s3.access-key-id": answer.AWS["access_key_id"], "s3.secret-access-key": answer.AWS["secret_access_key"],
				"s3.session-token": answer.AWS["session_token"], "adls.sas-token": answer.Azure["sas_token"], "gcs.oauth2.token": answer.GCS["oauth_token"],
			}}}, err
		})
	}
}
