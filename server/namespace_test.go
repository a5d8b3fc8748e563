package server

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir/catalog"
)

func TestStoredNamespaceHolds(t *testing.T) {
	c := &client{T: t, root: t.TempDir()}
	golden, err := os.ReadFile("../testdata/stored/serve/1/serve.json")
	c.check(err)
	path := filepath.Join(c.root, "_lakeweir", "serve.json")
	c.check(os.MkdirAll(filepath.Dir(path), 0o777))
	for _, refusal := range [][2]string{
		{strings.Replace(string(golden), `"version":1`, `"version":99`, 1), "later release"},
		{string(golden), "is served with"},
	} {
		c.check(os.WriteFile(path, []byte(refusal[0]), 0o666))
		if _, err := New(t.Context(), c.root, Options{}); err == nil || !strings.Contains(err.Error(), refusal[1]) {
			t.Errorf("%s: got %v", refusal[0], err)
		}
	}
	connected, err := catalog.Open(t.Context(), "sqlite:"+filepath.Join(t.TempDir(), "catalog.db"), catalog.Options{})
	c.check(err)
	defer connected.Close()
	c.options.Namespace, c.options.Logger = connected.Namespace("events"), slog.New(slog.DiscardHandler)
	c.restart()
	c.check(c.server.Close(t.Context()))
}
