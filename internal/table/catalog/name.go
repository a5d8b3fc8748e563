package catalog

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/store"
)

// Name is a table's name in a catalog.
type Name struct {
	Namespace []string
	Table     string
}

// ParseName reads namespace.table, where the namespace may have several levels.
func ParseName(text string) (Name, error) {
	levels := strings.Split(text, ".")
	if len(levels) < 2 || slices.Contains(levels, "") || strings.ContainsAny(text, "/\\\x1F") {
		return Name{}, fmt.Errorf("%q is not the name of a table in a catalog; write namespace.table", text)
	}
	return Name{Namespace: levels[:len(levels)-1], Table: levels[len(levels)-1]}, nil
}

func (n Name) String() string { return strings.Join(n.Namespace, ".") + "." + n.Table }

// Tagged returns storage settings with the table's name among the tags of its objects,
// where they ask for that.
func (n Name) Tagged(settings map[string]string) map[string]string {
	tagged := maps.Clone(settings)
	for part, value := range map[string]string{"table": n.Table, "namespace": strings.Join(n.Namespace, ".")} {
		if strings.EqualFold(settings["s3.write."+part+"-tag-enabled"], "true") {
			tagged["s3.write.tags.iceberg."+part] = value
		}
	}
	return tagged
}

// Store returns the store of the table's files in a catalog that hands out no settings,
// with those that the user has chosen. An empty one is not set.
func (n Name) Store(st store.Store, chosen map[string]string) store.Store {
	settings := n.Tagged(chosen)
	maps.DeleteFunc(settings, func(_, value string) bool { return value == "" })
	if len(settings) == 0 {
		return st
	}
	return st.With(&store.Grant{Properties: settings})
}
