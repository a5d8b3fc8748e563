// Package promise compares what the project offers with the record of what it has
// promised to keep offering.
package promise

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var record = flag.Bool("record", false, "add new names to the records in testdata/api")

// Keep fails if a recorded line is no longer offered, or an offered one is not recorded.
func Keep(t *testing.T, path string, offered []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil && !*record {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range recorded {
		if !slices.Contains(offered, line) {
			t.Errorf("programs rely on this, and it is gone or changed: %s", line)
		}
	}
	for _, line := range offered {
		if !*record && !slices.Contains(recorded, line) {
			t.Errorf("this is new; if it is to stay for ever, run the test with -record: %s", line)
		}
	}
	if *record {
		all := slices.Compact(slices.Sorted(slices.Values(append(recorded, offered...))))
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
}
