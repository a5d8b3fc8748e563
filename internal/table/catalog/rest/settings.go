package rest

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// settings are a catalog's or a table's, as Iceberg's libraries name them.
type settings map[string]string

const (
	headerPrefix   = "header."
	defaultPrefix  = "table-default."
	overridePrefix = "table-override."
	formatVersion  = "format-version"
)

// Honours reports whether a setting that is not about storage has an effect here.
func Honours(name string) bool {
	return slices.ContainsFunc([]string{headerPrefix, defaultPrefix, overridePrefix}, func(p string) bool { return strings.HasPrefix(name, p) }) ||
		slices.Contains([]string{"audience", "resource", "namespace-separator"}, name) || slices.Contains(signerSettings, name)
}

// merged lays each of the layers over the one before. An empty value removes a setting.
func merged(layers ...map[string]string) settings {
	all := settings{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	return all
}

// under returns the settings whose names have a prefix, without it.
func (s settings) under(prefix string) map[string]string {
	found := map[string]string{}
	for name, value := range s {
		if rest, has := strings.CutPrefix(name, prefix); has {
			found[rest] = value
		}
	}
	return found
}

// credential is the storage settings for the locations that start with a prefix.
type credential struct {
	Prefix string            `json:"prefix"`
	Config map[string]string `json:"config"`
}

// grantsOf returns the storage settings that came with a table.
func (c *Catalog) grantsOf(name catalog.Name, answer *tableAnswer, sign store.Signer) []*store.Grant {
	var grants []*store.Grant
	for _, own := range append(answer.Credentials, credential{}) {
		storage := merged(c.config, answer.Config, own.Config, c.chosen)
		maps.DeleteFunc(storage, func(name, _ string) bool {
			family, _, _ := strings.Cut(name, ".")
			return !slices.Contains([]string{"s3", "gcs", "adls", "client"}, family)
		})
		if len(storage) > 0 || sign != nil {
			grants = append(grants, &store.Grant{Prefix: canonicalPrefix(own.Prefix), Properties: name.Tagged(storage), Sign: sign})
		}
	}
	return grants
}

func canonicalPrefix(prefix string) string {
	if store.Scheme(prefix) == "" {
		return prefix
	}
	canonical, _ := store.Canonical(prefix)
	return canonical
}

// imposeOn gives a new table the properties that the catalog has for all.
func (s settings) imposeOn(draft *metadata.Update) error {
	overrides := s.under(overridePrefix)
	if version, set := overrides[formatVersion]; set && version != strconv.Itoa(draft.FormatVersion) {
		return option.Errorf("the catalog wants format version %s for its new tables; add {format-version %[1]s}", version)
	}
	properties := s.under(defaultPrefix)
	maps.Copy(properties, draft.SetProperties)
	maps.Copy(properties, overrides)
	delete(properties, formatVersion)
	draft.SetProperties = properties
	return nil
}
