package store

import (
	"context"
	"fmt"
	"iter"
	"log/slog"

	"github.com/lakeweir/lakeweir/internal/base/budget"
)

// Cloud gives access to one provider's object store. Each package under cloud/
// makes one, so that a program links only the SDKs that it uses.
type Cloud struct {
	provider string
	connect  func(Settings) Store
	accounts Accounts
}

// Settings are what a Router gives to a cloud.
type Settings struct {
	// Budget holds the parts of files until they are uploaded.
	Budget *budget.Budget
	// Log hears of a service that is away.
	Log *slog.Logger
	// PlainHTTP lets a token travel unencrypted.
	PlainHTTP bool
}

// The providers, by the name of their package under cloud/.
const (
	S3    = "s3"
	GCS   = "gcs"
	Azure = "azure"
)

// NewCloud describes a provider. connect does no I/O.
func NewCloud(provider string, connect func(Settings) Store) Cloud {
	return Cloud{provider: provider, connect: connect}
}

func providerOf(scheme string) string {
	switch scheme {
	case "s3", "s3a", "s3n":
		return S3
	case "gs", "gcs":
		return GCS
	case "azblob", "abfs", "abfss", "wasb", "wasbs":
		return Azure
	}
	return ""
}

// Router is a Store that sends each location to local disk or to its cloud.
type Router struct {
	stores map[string]Store // by provider
}

// NewRouter serves local paths and the given clouds. Of two for the same
// provider, the later wins.
func NewRouter(settings Settings, clouds ...Cloud) *Router {
	r := &Router{stores: map[string]Store{}}
	for _, cloud := range clouds {
		if cloud.connect != nil {
			r.stores[cloud.provider] = cloud.connect(settings)
		}
	}
	return r
}

// With implements Store.
func (r *Router) With(vendor Vendor) Store {
	derived := NewRouter(Settings{})
	for provider, served := range r.stores {
		derived.stores[provider] = served.With(vendor)
	}
	return derived
}

func (r *Router) route(location string) (Store, error) {
	scheme := Scheme(location)
	if scheme == "" {
		return Local(), nil
	}
	provider := providerOf(scheme)
	if provider == "" {
		return nil, fmt.Errorf("%s:// is not a known kind of location; use a path, or an s3://, gs:// or azblob:// URL", scheme)
	}
	if served, found := r.stores[provider]; found {
		return served, nil
	}
	return nil, fmt.Errorf("%s:// is not set up in this program; import github.com/lakeweir/lakeweir/cloud/%s and add %[2]s.New(%[2]s.Options{}) to the Clouds option", scheme, provider)
}

// ask puts a question about a location to its store.
func ask[T any](ctx context.Context, r *Router, location string, question func(Store, context.Context, string) (T, error)) (none T, _ error) {
	s, err := r.route(location)
	if err != nil {
		return none, err
	}
	return question(s, ctx, location)
}

// Open implements Store.
func (r *Router) Open(ctx context.Context, location string) (File, error) {
	return ask(ctx, r, location, Store.Open)
}

// ReadAll implements Store.
func (r *Router) ReadAll(ctx context.Context, location string) ([]byte, error) {
	return ask(ctx, r, location, Store.ReadAll)
}

// Stat implements Store.
func (r *Router) Stat(ctx context.Context, location string) (Info, error) {
	return ask(ctx, r, location, Store.Stat)
}

// List implements Store.
func (r *Router) List(ctx context.Context, folder string, options ListOptions) iter.Seq2[Info, error] {
	s, err := r.route(folder)
	if err != nil {
		return func(yield func(Info, error) bool) { yield(Info{}, err) }
	}
	return s.List(ctx, folder, options)
}

// Create implements Store.
func (r *Router) Create(ctx context.Context, location string) (Writer, error) {
	return ask(ctx, r, location, Store.Create)
}

// Sync implements Store.
func (r *Router) Sync(ctx context.Context, locations ...string) error {
	byStore := map[Store][]string{}
	for _, location := range locations {
		s, err := r.route(location)
		if err != nil {
			return err
		}
		byStore[s] = append(byStore[s], location)
	}
	for s, its := range byStore {
		if err := s.Sync(ctx, its...); err != nil {
			return err
		}
	}
	return nil
}

// Put implements Store.
func (r *Router) Put(ctx context.Context, location string, body []byte) error {
	s, err := r.route(location)
	if err != nil {
		return err
	}
	return s.Put(ctx, location, body)
}

// PutIfAbsent implements Store.
func (r *Router) PutIfAbsent(ctx context.Context, location string, body []byte) error {
	s, err := r.route(location)
	if err != nil {
		return err
	}
	return s.PutIfAbsent(ctx, location, body)
}

// Delete implements Store.
func (r *Router) Delete(ctx context.Context, location string) error {
	s, err := r.route(location)
	if err != nil {
		return err
	}
	return s.Delete(ctx, location)
}

// Lock implements Store.
func (r *Router) Lock(location string) (unlock func(), err error) {
	s, err := r.route(location)
	if err != nil {
		return nil, err
	}
	return s.Lock(location)
}

// Grant implements Store.
func (r *Router) Grant(ctx context.Context, location string) *Grant {
	s, err := r.route(location)
	if err != nil {
		return nil
	}
	return s.Grant(ctx, location)
}

// Unfinished implements Store.
func (r *Router) Unfinished(ctx context.Context, folder string) ([]Unfinished, error) {
	return ask(ctx, r, folder, Store.Unfinished)
}
