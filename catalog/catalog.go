// Package catalog opens tables by their names in a catalog: Unity Catalog, AWS Glue, S3
// Tables, a REST catalog, or a SQL one in SQLite or PostgreSQL that PyIceberg and Java can
// share. The first two hold Delta tables as well as Iceberg ones.
//
// It is apart from package lakeweir so that programs without a catalog link no
// database driver.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/secret"
	"github.com/lakeweir/lakeweir/internal/base/store/objects"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/catalog/profile"
	"github.com/lakeweir/lakeweir/internal/table/catalog/rest"
	"github.com/lakeweir/lakeweir/internal/table/catalog/sqlcatalog"
	"github.com/lakeweir/lakeweir/internal/table/catalog/unity"
)

// Options configures a catalog. Each kind ignores the fields of the others.
type Options struct {
	// Warehouse chooses among the catalogs of a REST server. In a SQL catalog and in Glue
	// it is the folder for new tables; the default for SQLite is "warehouse" beside the file.
	// In Unity Catalog it is the folder for new external tables; without it they are managed.
	Warehouse string
	// Name tells apart the catalogs in one SQL database. The default is "default".
	Name string

	// Prefix is the part of a REST catalog's paths after /v1/, for a server that
	// does not name it itself.
	Prefix string
	// Token is a bearer token for a REST catalog or Unity Catalog, which also takes the next four.
	Token string
	// Credential is CLIENT_ID:SECRET, with which tokens are fetched and renewed by OAuth2.
	Credential string
	// TokenURL is the OAuth2 endpoint. The default is the catalog's own.
	TokenURL string
	// Scope is the OAuth2 scope. The default is "catalog".
	Scope string
	// Headers are sent with every request to a REST catalog.
	Headers map[string]string
	// SigV4 is the service in whose name requests to a REST catalog are signed for AWS,
	// such as "glue" or "execute-api".
	SigV4 string
	// PlainHTTP lets a token travel over http:// to another machine.
	PlainHTTP bool

	// Properties are settings under Iceberg's names, such as s3.endpoint or s3.sse.type.
	// They override those that the catalog gives, and an empty one removes its name.
	Properties map[string]string
	// AWS has the credentials for Glue, S3 Tables and SigV4: s3.New(s3.Options{}).
	AWS lakeweir.Cloud
	// Logger hears that the catalog is away. The default is slog.Default.
	Logger *slog.Logger
}

// Catalog is a connection to a catalog. It is safe for concurrent use.
type Catalog struct{ inner catalog.Catalog }

// Open connects to the catalog at sqlite:PATH, postgres://…, http(s)://…, unity+http(s)://…,
// glue: or s3tables:BUCKET_ARN. PyIceberg's spellings, such as sqlite:////absolute/path and
// postgresql+psycopg2://…, mean what they mean there.
//
// A plain name is that of a profile in $LAKEWEIR_PROFILES or
// ~/.config/lakeweir/profiles.yaml, which gives the URI and any options that are not set.
func Open(ctx context.Context, uri string, options Options) (c *Catalog, err error) {
	if profile.IsName(uri) {
		uri, options, err = options.withProfile(uri)
	}
	if err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.Default())
	inner, err := options.open(ctx, uri)
	if err != nil {
		return nil, secret.Hide(err, secret.InURL(uri)...)
	}
	return &Catalog{inner}, nil
}

func (o Options) open(ctx context.Context, uri string) (catalog.Catalog, error) {
	scheme, address := profile.Split(uri)
	if err := o.checkProperties(scheme == "http" || scheme == "https" || scheme == "s3tables" || scheme == "unity"); err != nil {
		return nil, err
	}
	inSQL := sqlcatalog.Options{Name: o.Name, Warehouse: o.Warehouse, Properties: o.Properties, Log: o.Logger}
	switch scheme {
	case "sqlite":
		return sqlcatalog.OpenSQLite(profile.SQLitePath(address), inSQL)
	case "postgres", "postgresql":
		return sqlcatalog.OpenPostgres("postgres:"+address, inSQL)
	case "http", "https":
		return o.openREST(ctx, uri)
	case "unity":
		return unity.Open(strings.TrimPrefix(uri[len(scheme):], "+"), o.overHTTP())
	case "glue":
		return o.openGlue(ctx, address)
	case "s3tables":
		return o.openTableBucket(ctx, address)
	}
	// The URI is not quoted, as it may hold a password.
	return nil, errors.New("that kind of catalog is not known; write sqlite:PATH, postgres://…, a REST catalog's http(s)://…, " +
		"unity+https://…, glue: or s3tables:BUCKET_ARN")
}

func (o Options) overHTTP() rest.Options {
	return rest.Options{
		Warehouse: o.Warehouse, Prefix: o.Prefix, Token: o.Token, Credential: o.Credential, TokenURL: o.TokenURL, Scope: o.Scope,
		Headers: o.Headers, Properties: o.Properties, PlainHTTP: o.PlainHTTP, Log: o.Logger,
	}
}

func (o Options) checkProperties(isREST bool) error {
	for _, name := range slices.Sorted(maps.Keys(o.Properties)) {
		if honoured := objects.Honours(name) || isREST && rest.Honours(name); !honoured && o.Properties[name] != "" {
			return option.Errorf("the setting %s would have no effect; leave that {catalog-property} out", name)
		}
	}
	return nil
}

// Open returns the table called namespace.name, where the namespace may have
// several levels. If there is none yet, the first write makes it, and its
// namespace. The table can be used until the catalog is closed.
func (c *Catalog) Open(_ context.Context, name string, options lakeweir.Options) (*lakeweir.Table, error) {
	parsed, err := catalog.ParseName(name)
	if err != nil {
		return nil, err
	}
	env := table.NewEnv(table.Options(options))
	return (*lakeweir.Table)(table.InCatalog(c.inner, parsed, env)), nil
}

// Tables returns the sorted names of the tables in a namespace and in those within
// it. The empty namespace holds all.
func (c *Catalog) Tables(ctx context.Context, namespace string) ([]string, error) {
	names, err := c.list(ctx, namespace)
	if err != nil {
		return nil, err
	}
	return lists.Map(names, catalog.Name.String), nil
}

func (c *Catalog) list(ctx context.Context, namespace string) ([]catalog.Name, error) {
	names, err := c.inner.Tables(ctx, strings.FieldsFunc(namespace, func(r rune) bool { return r == '.' }))
	slices.SortFunc(names, func(a, b catalog.Name) int { return strings.Compare(a.String(), b.String()) })
	return names, err
}

// Close ends the catalog's connections.
func (c *Catalog) Close() error { return c.inner.Close() }
