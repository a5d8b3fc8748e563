package catalog

import (
	"cmp"
	"maps"

	"github.com/lakeweir/lakeweir/internal/table/catalog/profile"
)

// withProfile returns a profile's URI, and its options where none are given.
func (o Options) withProfile(name string) (string, Options, error) {
	p, err := profile.Read(name)
	o.Warehouse, o.Name, o.Prefix = cmp.Or(o.Warehouse, p.Warehouse), cmp.Or(o.Name, p.Name), cmp.Or(o.Prefix, p.Prefix)
	// A caller who signs in as someone else must not fall back on the profile's rights.
	if o.Token == "" && o.Credential == "" {
		o.Token, o.Credential = p.Token, p.Credential
	}
	o.TokenURL, o.Scope, o.SigV4 = cmp.Or(o.TokenURL, p.TokenURL), cmp.Or(o.Scope, p.Scope), cmp.Or(o.SigV4, p.SigV4)
	o.PlainHTTP = o.PlainHTTP || p.PlainHTTP
	o.Headers, o.Properties = overlaid(p.Headers, o.Headers), overlaid(p.Properties, o.Properties)
	return p.URI, o, err
}

func overlaid(below, above map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, below)
	maps.Copy(all, above)
	return all
}
