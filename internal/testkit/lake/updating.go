package lake

import (
	"strconv"
	"testing"

	"github.com/lakeweir/lakeweir"
)

// UpdatingKinds adds to Kinds the tables whose rows are deleted in another way.
var UpdatingKinds = map[string]lakeweir.Definition{
	"iceberg-v2":           Kinds["iceberg-v2"],
	"iceberg-v3":           Kinds["iceberg-v3"],
	"delta-vectors":        deltaWith(true),
	"delta-rewriting":      deltaWith(false),
	"delta-feed":           deltaWith(true, "delta.enableChangeDataFeed", "delta.enableRowTracking"),
	"delta-rewriting-feed": deltaWith(false, "delta.enableChangeDataFeed", "delta.enableRowTracking"),
}

func deltaWith(vectors bool, switches ...string) lakeweir.Definition {
	properties := map[string]string{"delta.enableDeletionVectors": strconv.FormatBool(vectors)}
	for _, name := range switches {
		properties[name] = "true"
	}
	return lakeweir.Definition{Format: lakeweir.Delta, Properties: properties}
}

// EachUpdating is Each for UpdatingKinds.
func EachUpdating(t *testing.T, test func(*Lake)) { each(t, UpdatingKinds, test) }
