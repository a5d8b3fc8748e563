package catalog_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir/catalog"
)

func writeProfiles(t *testing.T, mode os.FileMode, text string) string {
	file := filepath.Join(t.TempDir(), "profiles.yaml")
	place{T: t}.check(os.WriteFile(file, []byte(text), mode))
	place{T: t}.check(os.Chmod(file, mode))
	t.Setenv("LAKEWEIR_PROFILES", file)
	return file
}

func TestAProfileGivesWhatTheCallerDoesNot(t *testing.T) {
	_, server := onDisk(t)
	server.Secret = "me:hunter2"
	file := writeProfiles(t, 0o644, fmt.Sprintf(`
prod:
  uri: %s
  warehouse: wrong
  credential: me:hunter2
  properties: {table-default.team: ours}
`, server.URL))
	p := place{T: t, uri: "prod", options: catalog.Options{Warehouse: "w"}}
	_, err := catalog.Open(t.Context(), p.uri, p.options)
	p.wantError(err, "chmod 600")
	p.check(os.Chmod(file, 0o600))
	p.add(`{"id":1}`)
	if got := server.Tables["a/t"]["properties"].(settings)["team"]; got != "ours" {
		t.Errorf("the team is %v", got)
	}
	if _, err := catalog.Open(t.Context(), p.uri, catalog.Options{Warehouse: "w", Token: "expired"}); err == nil {
		t.Error("the profile's credential stood in for the caller's token")
	}
}

func TestAMistakeInTheProfilesIsNamedAndNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"prod:\n  uri: 'glue:'\n  tokn: hunter2": "line 3", "prod: hunter2": "line 1", "prod: *hunter2": "not valid",
		"test: {uri: 'glue:'}": `only ["test"]`, "": "no profile prod", "prod: {token: hunter2}": "needs a uri",
		"prod: {uri: 'sqlite:c.db'}": "absolute", "prod: {uri: 'glue:', warehouse: ~/lake}": "absolute",
		"prod: {uri: 'glue:', token: hunter2}": "token, which does nothing",
	} {
		writeProfiles(t, 0o600, text)
		_, err := catalog.Open(t.Context(), "prod", catalog.Options{})
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q: got %s", text, got)
		}
	}
}
