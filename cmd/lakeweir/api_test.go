package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lakeweir/lakeweir/internal/testkit/promise"
)

func TestRecordedCommandsAndFlagsStay(t *testing.T) {
	var offered []string
	eachCommand(new(app).rootCommand(), func(command *cobra.Command) {
		offered = append(offered, command.CommandPath())
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if offered = append(offered, command.CommandPath()+" --"+flag.Name); flag.Shorthand != "" {
				offered = append(offered, command.CommandPath()+" -"+flag.Shorthand)
			}
		})
	})
	promise.Keep(t, repository+"/testdata/api/commands.txt", offered)
}

// The JSON of the public packages' types is recorded with their Go names.
func TestRecordedJSONFieldsAndRoutesStay(t *testing.T) {
	promised := regexp.MustCompile(`json:"\w+|"(?:GET|PUT|POST) /[^"]*`)
	var offered []string
	for name, folder := range map[string]string{"output": ".", "http": repository + "/internal/httpapi", "rejects": repository + "/internal/reject"} {
		files, _ := filepath.Glob(folder + "/*.go")
		for _, file := range files {
			source, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			for _, found := range promised.FindAllString(string(source), -1) {
				if !strings.HasSuffix(file, "_test.go") {
					offered = append(offered, name+" "+strings.ReplaceAll(found, `"`, ""))
				}
			}
		}
	}
	promise.Keep(t, repository+"/testdata/api/json.txt", offered)
}
