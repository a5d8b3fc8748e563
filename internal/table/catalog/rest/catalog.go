// Package rest is a client of Iceberg's REST catalog protocol.
//
// A commit is sent once. A conflict is a lost race; a server error or a missing
// answer leaves the outcome unknown. Every other request is safe to repeat, and is
// while the catalog is away. No error holds a token or a secret.
package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/secret"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// Options configures a catalog.
type Options struct {
	// Warehouse chooses among the catalogs of a server.
	Warehouse string
	// Prefix does the same for a server that does not name one itself.
	Prefix string
	// Token is a bearer token. Credential is CLIENT_ID:SECRET, for OAuth2.
	Token, Credential string
	// TokenURL and Scope default to the catalog's own endpoint, and to "catalog".
	TokenURL, Scope string
	// Headers are sent with every request.
	Headers map[string]string
	// Properties override the settings that the catalog gives. An empty one removes its name.
	Properties map[string]string
	// PlainHTTP lets a token travel unencrypted.
	PlainHTTP bool
	// Sign, if set, is the last to see each request, whose body it is given.
	Sign func(request *http.Request, body []byte) error
	// OwnsFiles says that the server removes a table's files whenever it drops the table.
	OwnsFiles bool
	// Log hears that the catalog is away.
	Log *slog.Logger
	// Transport is for tests.
	Transport http.RoundTripper
}

// Catalog implements catalog.Catalog.
type Catalog struct {
	client *client
	// address is the server as it was given, and root as it names itself. base is the URL
	// under which the namespaces are.
	address, root, base string
	// separator joins the levels of a namespace, and is already escaped.
	separator string
	// config is the server's settings, with the user's chosen ones over them.
	config, chosen settings
}

// Open asks the server at a URL for its configuration.
func Open(ctx context.Context, address string, options Options) (*Catalog, error) {
	err := checkAddress(address)
	if err != nil {
		return nil, err
	}
	address = strings.TrimSuffix(strings.TrimRight(address, "/"), "/v1")
	c := &Catalog{address: address, chosen: options.Properties}
	c.client, err = newClient(address, options)
	if err != nil {
		return nil, err
	}
	query := url.Values{}
	if options.Warehouse != "" {
		query.Set("warehouse", options.Warehouse)
	}
	var config struct{ Defaults, Overrides map[string]string }
	if err := c.get(ctx, address+"/v1/config", query, &config); err != nil {
		return nil, err
	}
	given := settings{}
	if options.Prefix != "" {
		given["prefix"] = options.Prefix
	}
	c.config = merged(config.Defaults, given, config.Overrides, c.chosen)
	c.client.config = c.config
	c.root = strings.TrimRight(cmp.Or(config.Overrides["uri"], address), "/")
	c.base = strings.TrimRight(c.root+"/v1/"+strings.Trim(c.config["prefix"], "/"), "/")
	c.separator = cmp.Or(c.config["namespace-separator"], "%1F")
	return c, nil
}

func checkAddress(address string) error {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.User != nil || parsed.RawQuery != "" || secret.InURL(address) != nil {
		return errors.New("the catalog's URL is not valid; write http(s)://HOST/PATH, and give credentials and the warehouse as options")
	}
	return nil
}

// Close implements catalog.Catalog.
func (c *Catalog) Close() error {
	c.client.http.CloseIdleConnections()
	return nil
}

// Entry implements catalog.Catalog.
func (c *Catalog) Entry(name catalog.Name, st store.Store) catalog.Entry {
	return catalog.Only(iceberg.OpenEntry(name.String(), c.Pointer(name, st)))
}

// Folder implements catalog.Catalog.
func (c *Catalog) Folder(context.Context, []string, store.Store) (string, error) {
	return "", nil
}

// Pointer returns the place of an Iceberg table.
func (c *Catalog) Pointer(name catalog.Name, st store.Store) iceberg.Pointer {
	e := &entry{catalog: c, name: name, url: c.tablesURL(name.Namespace) + "/" + escape(name.Table)}
	e.vendor = catalog.NewVendor(e.askAgain)
	e.store = st.With(e.vendor)
	return e
}

func (c *Catalog) get(ctx context.Context, address string, query url.Values, answer any) error {
	if len(query) > 0 {
		address += "?" + query.Encode()
	}
	return c.client.do(ctx, request{method: http.MethodGet, url: address}, answer)
}

func (c *Catalog) post(ctx context.Context, address string, body, answer any) error {
	return c.client.do(ctx, request{method: http.MethodPost, url: address, body: body}, answer)
}

// escape also escapes a plus, which some servers would read as a space.
func escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }

func (c *Catalog) tablesURL(namespace []string) string { return c.namespaceURL(namespace) + "/tables" }

func (c *Catalog) namespaceURL(namespace []string) string {
	return c.base + "/namespaces/" + strings.Join(lists.Map(namespace, escape), c.separator)
}

// createNamespace makes a namespace and those above it, where they are missing.
func (c *Catalog) createNamespace(ctx context.Context, namespace []string) (err error) {
	err = c.get(ctx, c.namespaceURL(namespace), nil, nil)
	if retry.IsPassing(err) {
		return err
	}
	// One may be allowed to make tables, and not to look at their namespace.
	if statusOf(err) != http.StatusNotFound {
		return nil
	}
	// Some servers need the outer levels and others refuse them, so only the last counts.
	for depth := range namespace {
		err = c.post(ctx, c.base+"/namespaces", map[string]any{"namespace": namespace[:depth+1], "properties": struct{}{}}, nil)
	}
	if statusOf(err) == http.StatusConflict {
		return nil
	}
	return err
}

type identifier struct {
	Namespace []string `json:"namespace"`
	Name      string   `json:"name"`
}

type page struct {
	Next        string `json:"next-page-token"`
	Namespaces  [][]string
	Identifiers []identifier
}

// list returns all pages of a listing as one.
func (c *Catalog) list(ctx context.Context, address string, query url.Values) (page, error) {
	var all page
	seen := map[string]bool{}
	for token := ""; ; {
		seen[token] = true
		query.Set("pageToken", token)
		var one page
		if err := c.get(ctx, address, query, &one); err != nil {
			return all, err
		}
		all.Namespaces, all.Identifiers = append(all.Namespaces, one.Namespaces...), append(all.Identifiers, one.Identifiers...)
		token = one.Next
		if token == "" {
			return all, nil
		}
		if seen[token] {
			return all, fmt.Errorf("catalog: the pages of %s go round in a circle", address)
		}
	}
}

// Tables implements catalog.Catalog.
func (c *Catalog) Tables(ctx context.Context, namespace []string) ([]catalog.Name, error) {
	var names []catalog.Name
	query := url.Values{}
	if len(namespace) > 0 {
		tables, err := c.list(ctx, c.tablesURL(namespace), url.Values{})
		if err != nil {
			return nil, err
		}
		for _, table := range tables.Identifiers {
			names = append(names, catalog.Name{Namespace: namespace, Table: table.Name})
		}
		separator, _ := url.QueryUnescape(c.separator)
		query.Set("parent", strings.Join(namespace, separator))
	}
	children, err := c.list(ctx, c.base+"/namespaces", query)
	// A server without nested namespaces may refuse to list them, or ignore the parent.
	if err != nil && (len(namespace) == 0 || !isUnsupported(err) && statusOf(err) != http.StatusNotFound) {
		return nil, err
	}
	for _, child := range children.Namespaces {
		if len(child) > len(namespace) && slices.Equal(child[:len(namespace)], namespace) {
			within, err := c.Tables(ctx, child)
			if err != nil {
				return nil, err
			}
			names = append(names, within...)
		}
	}
	return names, nil
}

func isUnsupported(err error) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusNotAcceptable, http.StatusNotImplemented}, statusOf(err))
}
