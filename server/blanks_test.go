package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir"
)

// loadNulls makes the table t from a row that shows the type of no column but id.
func (c *client) loadNulls() {
	c.root = c.TempDir()
	file := filepath.Join(c.TempDir(), "first.jsonl")
	_, format, _ := strings.Cut(c.Name(), "/")
	err := os.WriteFile(file, []byte(`{"id": 1, "a": null, "b": null, "c": null, "s": {"n": null}}`), 0o600)
	table, openErr := lakeweir.Open(filepath.Join(c.root, "t"), lakeweir.Options{})
	if err != nil || openErr != nil {
		c.Fatal(err, openErr)
	}
	options := lakeweir.WriteOptions{Definition: lakeweir.Definition{Format: lakeweir.Format(format)}}
	if _, err := table.Load(c.Context(), []string{file}, lakeweir.LoadOptions{WriteOptions: options}); err != nil {
		c.Fatal(err)
	}
	c.restart()
}

func TestColumnsOfNullsTakeTheTypesOfTheirFirstValues(t *testing.T) {
	eachFormat(t, Options{}, func(c *client) {
		c.loadNulls()
		c.want(200, "", postRows, "id,a\n2,NA\n")
		c.want(200, "", postRows, "id,a,b,c\n3,9.5,,007\n")
		c.wantRows("where=id>1&columns=a,c", `{"a":9.5,"c":"007"}`, `{"a":null,"c":null}`)

		c.loadNulls()
		c.commit(200, "", 1, `{"op": "insert", "row": {"id": 2, "a": null, "s": {"n": null}}}`,
			`{"op": "insert", "row": {"id": 3, "a": 9.5, "c": ""}}`, `{"op": "insert", "row": {"id": 4, "b": [1], "s": {"n": true}}}`)
		c.wantRows("where=id>2", `{"id":3,"a":9.5,"b":null,"c":"","s":null}`, `{"id":4,"a":null,"b":[1],"c":null,"s":{"n":true}}`)
	})
}

func TestRowsWithoutAKeyAreRefused(t *testing.T) {
	eachFormat(t, Options{}, func(c *client) {
		c.remake(people)
		c.want(400, "has no key", postRows, "id,name,email\n1,a,\n,b,\n,c,\n")
		c.wantRows("")
	})
}

func TestRowsThatHaveLostTheirLineEndsAreRefused(t *testing.T) {
	eachFormat(t, Options{}, func(c *client) {
		c.want(400, "--data-binary", postRows, "id,vx,a")
		c.want(200, "", postRows, "id,v\n")
		c.wantRows("")
	})
}
