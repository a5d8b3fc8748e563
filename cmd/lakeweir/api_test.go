package main

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/promise"
	"github.com/lakeweir/lakeweir/kafka"
	"github.com/lakeweir/lakeweir/postgres"
)

func TestRecordedCommandsAndFlagsStay(t *testing.T) {
	var offered []string
	eachCommand(new(app).rootCommand(), func(command *cobra.Command) {
		path := command.CommandPath()
		offered = append(offered, path+strings.TrimPrefix(command.Use, command.Name()))
		command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			value := ""
			if flag.NoOptDefVal == "" {
				value = " VALUE"
			}
			if offered = append(offered, path+" --"+flag.Name+value); flag.Shorthand != "" {
				offered = append(offered, path+" -"+flag.Shorthand+value)
			}
			if complete, isChoice := command.GetFlagCompletionFunc(flag.Name); isChoice {
				words, _ := complete(command, nil, "")
				for _, word := range words {
					offered = append(offered, path+" --"+flag.Name+" "+word)
				}
			}
		})
	})
	promise.Keep(t, repository+"/testdata/api/commands.txt", offered)
}

func TestRecordedJSONFieldsAndRoutesStay(t *testing.T) {
	var offered []string
	for command, printed := range map[string]any{
		"load": lakeweir.Result{}, "load --new-files": lakeweir.NewFilesResult{}, "history --files": lakeweir.LoadedFile{},
		"load --explain": lakeweir.Explanation{}, "sql EXPLAIN": sqlPlan{},
		"info": tableInfo{}, "files": fileLine{}, "history": lakeweir.Commit{}, "tables": tableLine{},
		"compact": lakeweir.CompactResult{}, "compact --dry-run": groupLine{}, "vacuum": lakeweir.VacuumResult{},
		"erase": lakeweir.EraseResult{}, "status": lakeweir.TableStatus{}, "maintain": lakeweir.MaintainResult{},
		"drop": lakeweir.DropResult{}, "rename": named{}, "register": named{}, "relocate": lakeweir.RelocateResult{},
		"refs":   lakeweir.Ref{},
		"verify": lakeweir.VerifyResult{}, "follow": postgres.TableResult{}, "follow kafka": kafka.TableResult{}, "unfollow": postgres.Slot{}, "txn abort": aborted{},
	} {
		offered = append(offered, jsonFields(command+": ", reflect.TypeOf(printed))...)
	}
	// These types are private to their packages.
	promised := regexp.MustCompile(`json:"\w+|"(?:GET|PUT|POST) /[^"]*|"lakeweir_\w+|(?:gauge|counter), "\w+`)
	for name, folder := range map[string]string{"http": "live/httpapi", "rejects": "file/reject"} {
		files, _ := filepath.Glob(repository + "/internal/" + folder + "/*.go")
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

// jsonFields spells the path and the type of each value in the JSON of a Go type.
func jsonFields(path string, of reflect.Type) (lines []string) {
	switch {
	case of.Kind() == reflect.Pointer:
		return jsonFields(path, of.Elem())
	case of.Kind() == reflect.Slice:
		return jsonFields(path+"[]", of.Elem())
	case of.Kind() != reflect.Struct || of == reflect.TypeFor[time.Time]():
		return []string{path + " " + strings.TrimRight(of.Kind().String(), "0123456789")}
	}
	for field := range of.Fields() {
		switch name, options, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case field.Anonymous:
			lines = append(lines, jsonFields(path, field.Type)...)
		case field.IsExported():
			for _, line := range jsonFields(path+"."+name, field.Type) {
				lines = append(lines, strings.TrimSpace(line+" "+options))
			}
		}
	}
	return lines
}
