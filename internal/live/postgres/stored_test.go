package postgres

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

// openStored reads a root's record and a table's property, after an edit to both.
func openStored(t *testing.T, version int, edit func(string) string) (stored [2]string, _ *bookmark, _ *binding, errs [2]error) {
	l := lake.New(t, lake.Kinds["delta"])
	for i, name := range []string{"follow.json", "property.json"} {
		text, err := os.ReadFile(filepath.Join("../../../testdata/stored/mirror", fmt.Sprint(version), name))
		l.Check(err)
		stored[i] = edit(string(text))
	}
	l.Check(l.Store.Put(t.Context(), "/lake/_lakeweir/follow.json", []byte(stored[0])))
	l.Create("id int", lakeweir.Definition{Properties: map[string]string{bindingProperty: stored[1]}})
	opened, err := (*table.Handle)(l.Open()).Latest(t.Context())
	l.Check(err)
	mark, markErr := readBookmark(t.Context(), l.Store, "/lake")
	b, err := bindingOf(opened)
	return stored, mark, b, [2]error{markErr, err}
}

// Each folder has what a release stored for a table of a real server, after a column was renamed.
func TestStoredMirrorsOpenWhole(t *testing.T) {
	for version := 1; version <= bindingVersion; version++ {
		stored, mark, b, errs := openStored(t, version, strings.Clone)
		if errs != [2]error{} {
			t.Fatal(errs)
		}
		for i, read := range []any{mark, b} {
			var got, want any
			text, _ := json.Marshal(read)
			if json.Unmarshal(text, &got) != nil || json.Unmarshal([]byte(stored[i]), &want) != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%s\nwas read as\n%s", stored[i], text)
			}
		}
		token := b.tokenOf(mark.Confirmed)
		if reason := mark.whyBehind(b, token, token, true); reason != "" {
			t.Errorf("version %d would be copied again, since %s", version, reason)
		}
		if number, _ := b.numberOf("old"); number != 2 {
			t.Errorf("version %d: the former name has the number %d", version, number)
		}
	}
}

func TestLaterVersionsOfAMirrorAreRefused(t *testing.T) {
	_, _, _, errs := openStored(t, 2, func(text string) string { return strings.Replace(text, `"version":2`, `"version":99`, 1) })
	for _, err := range errs {
		if err == nil || !strings.Contains(err.Error(), "later release") {
			t.Errorf("got %v", err)
		}
	}
}
