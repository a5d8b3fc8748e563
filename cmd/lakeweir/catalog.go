package main

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/catalog"
	"github.com/lakeweir/lakeweir/cloud/s3"
	"github.com/lakeweir/lakeweir/internal/table/catalog/profile"
)

// catalogFlags is --catalog and its settings, and the connection once it is made.
type catalogFlags struct {
	uri       string
	options   catalog.Options
	connected *catalog.Catalog
}

func (c *catalogFlags) settings() map[string]*string {
	return map[string]*string{
		"warehouse": &c.options.Warehouse, "catalog-name": &c.options.Name, "catalog-prefix": &c.options.Prefix,
		"catalog-token": &c.options.Token, "catalog-credential": &c.options.Credential,
		"catalog-token-url": &c.options.TokenURL, "catalog-scope": &c.options.Scope, "catalog-sigv4": &c.options.SigV4,
	}
}

// add hides the settings, which the help of the tables command describes.
func (c *catalogFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&c.uri, "catalog", "", "`URI` or profile of a catalog, or $LAKEWEIR_CATALOG; see 'lakeweir tables --help'")
	for name, value := range c.settings() {
		flags.StringVar(value, name, "", "")
		flags.Lookup(name).Hidden = true
	}
	flags.Var(addsUp{parsed{"NAME=VALUE", c.addHeader}}, "catalog-header", "")
	flags.Var(pairs(&c.options.Properties, "NAME=VALUE"), "catalog-property", "")
	flags.Lookup("catalog-header").Hidden, flags.Lookup("catalog-property").Hidden = true, true
}

// addHeader also takes a header as HTTP spells it.
func (c *catalogFlags) addHeader(text string) error {
	if name, value := cutPair(text); name != text {
		text = name + "=" + value
	}
	return pairs(&c.options.Headers, "NAME=VALUE").Set(text)
}

// refuseIdle refuses the flags that this kind of catalog has no use for. The environment
// may hold the settings of another.
func (c *catalogFlags) refuseIdle() error {
	uri := c.address()
	if profile.IsName(uri) {
		named, err := profile.Read(uri)
		if err != nil {
			return err
		}
		uri = named.URI
	}
	given := c.settings()
	given["catalog-header"] = new(strings.Join(slices.Collect(maps.Keys(c.options.Headers)), ""))
	for _, flag := range slices.Sorted(maps.Keys(given)) {
		if *given[flag] != "" && !profile.Uses(uri, strings.TrimPrefix(flag, "catalog-")) {
			return usagef("--%s does nothing with this kind of catalog; leave it out", flag)
		}
	}
	return nil
}

// orEnvironment is not a flag's default, which --help would print.
func orEnvironment(value, flag string) string {
	return cmp.Or(value, os.Getenv("LAKEWEIR_"+strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))))
}

func (c *catalogFlags) address() string { return orEnvironment(c.uri, "catalog") }

func (a *app) connect(ctx context.Context) (*catalog.Catalog, error) {
	c := &a.catalog
	if c.address() == "" {
		return nil, usagef("this needs a catalog; give --catalog, or set LAKEWEIR_CATALOG")
	}
	if c.connected != nil {
		return c.connected, nil
	}
	if err := c.refuseIdle(); err != nil {
		return nil, err
	}
	c.options.PlainHTTP, c.options.Logger = a.plainHTTP, a.options().Logger
	c.options.AWS = s3.New(s3.Options{Anonymous: a.anonymous})
	for name, value := range c.settings() {
		*value = orEnvironment(*value, name)
	}
	var err error
	if c.connected, err = catalog.Open(ctx, c.address(), c.options); err == nil {
		a.atExit(func() { _ = c.connected.Close() })
	}
	return c.connected, err
}

// isPath tells a folder or a URL from a table's name in a catalog.
func isPath(name string) bool {
	return strings.ContainsAny(name, "/"+string(filepath.Separator)) || name == "." || name == ".."
}

func isDataFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular() && !strings.Contains(name, ".metadata.json")
}

// open returns the table that a person has named.
func (a *app) open(ctx context.Context, name string) (*lakeweir.Table, error) {
	if a.catalog.address() != "" && !isPath(name) {
		return a.reopen(ctx, name)
	}
	if isDataFile(name) {
		return nil, usagef("%s is a file, where a table's folder should be", name)
	}
	// A job that has lost its catalog must not go on in a new folder.
	if _, err := os.Stat(name); err != nil && !isPath(name) && strings.Contains(name, ".") {
		return nil, usagef("%s looks like a table of a catalog, and there is no such folder; "+
			"give --catalog or set LAKEWEIR_CATALOG, or write ./%[1]s for a new folder", name)
	}
	return lakeweir.Open(name, a.options())
}

// reopen returns a table by the name that it gives itself.
func (a *app) reopen(ctx context.Context, name string) (*lakeweir.Table, error) {
	if isPath(name) {
		return lakeweir.Open(name, a.options())
	}
	if !strings.Contains(name, ".") {
		return nil, usagef("with a catalog, write namespace.%s for one of its tables, or ./%[1]s for a folder", name)
	}
	connected, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	return connected.Open(ctx, name, a.options())
}
