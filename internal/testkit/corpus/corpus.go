// Package corpus finds the tables and files, written by other software, that
// some tests read. They are kept outside the repository.
package corpus

import (
	"os"
	"path/filepath"
	"testing"
)

// Dir returns the corpus folder: $LAKEWEIR_CORPUS, or shared/corpus beside the
// repository. Without one it skips the test.
func Dir(t testing.TB) string {
	t.Helper()
	if dir := os.Getenv("LAKEWEIR_CORPUS"); dir != "" {
		return dir
	}
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		candidate := filepath.Join(dir, "shared", "corpus")
		if _, err := os.Stat(filepath.Join(candidate, "cases.tsv")); err == nil {
			return candidate
		}
	}
	t.Skip("the test corpus is absent: put it in ../shared/corpus or set LAKEWEIR_CORPUS")
	return ""
}
