package test

import (
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/lakeweir/lakeweir"

var publicPackages = []string{".", "catalog", "cloud/azure", "cloud/gcs", "cloud/s3", "kafka", "postgres", "server", "sql", "temporal"}

// layers are folders, from the top down, as docs/architecture.md lists them.
var layers = [][]string{
	{"cmd", "examples", "bench", "test", "internal/testkit"},
	{".", "catalog", "cloud", "kafka", "postgres", "server", "sql", "temporal"},
	{"internal/live"},
	{"internal/op"},
	{"internal/engine"},
	{"internal/table"},
	{"internal/file"},
	{"internal/value"},
	{"internal/base"},
}

func layerOf(path string) int {
	return slices.IndexFunc(layers, func(folders []string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path+"/", folder+"/") })
	})
}

// listed returns, for each package of the module, the given list from `go list`.
func listed(t *testing.T, list string) map[string][]string {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .`+list+` " "}}`, "../...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(strings.NewReplacer(module+"/", "./", module, "./.").Replace(string(out))) {
		fields := strings.Fields(line)
		packages[fields[0][2:]] = fields[1:]
	}
	return packages
}

func TestImportsPointDown(t *testing.T) {
	t.Parallel()
	formats := regexp.MustCompile(`^internal/table/(iceberg|delta)`)
	knowsFormats := regexp.MustCompile(`^internal/(table(/both|/catalog.*)?|testkit/lake)$`)
	for path, imports := range listed(t, "Imports") {
		if layerOf(path) < 0 {
			t.Errorf("%s is in no layer", path)
		}
		for _, imported := range imports {
			imported, isOurs := strings.CutPrefix(imported, "./")
			if isOurs && layerOf(imported) < layerOf(path) {
				t.Errorf("%s imports %s, which is above it", path, imported)
			}
			if one := formats.FindString(imported); one != "" && !strings.HasPrefix(path, one) && !knowsFormats.MatchString(path) {
				t.Errorf("%s knows of %s, and should ask the seam", path, one)
			}
		}
	}
}

func TestHeavyDependenciesComeOnlyThroughTheirOwnPackage(t *testing.T) {
	t.Parallel()
	dependencies := listed(t, "Deps")
	for heavy, owners := range map[string][]string{
		"github.com/duckdb/": {"sql"}, "go.temporal.io/": {"temporal"}, "github.com/jackc/": {"postgres", "catalog"},
		"modernc.org/": {"catalog"}, "github.com/aws/": {"kafka", "cloud/s3"}, "github.com/Azure/": {"cloud/azure"},
		"cloud.google.com/": {"cloud/gcs"}, "github.com/prometheus/": {"server", "postgres", "kafka"},
		"github.com/twmb/franz-go": {"kafka"}, "github.com/bufbuild/": {"kafka"},
	} {
		for _, path := range publicPackages {
			links := slices.ContainsFunc(dependencies[path], func(d string) bool { return strings.HasPrefix(d, heavy) })
			if links && !slices.Contains(owners, path) {
				t.Errorf("package %s links %s", path, heavy)
			}
		}
	}
}
