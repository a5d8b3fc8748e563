package main

import (
	"errors"
	"os/exec"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lakeweir/lakeweir/sql"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"lakeweir": main})
}

// TestScripts runs each script in testdata once for each format, which is $FORMAT.
func TestScripts(t *testing.T) {
	hasSQL := !errors.Is(sql.Run(t.Context(), "", sql.Options{}, nil), sql.ErrUnavailable)
	for _, format := range []string{"iceberg", "delta"} {
		t.Run(format, func(t *testing.T) {
			testscript.Run(t, testscript.Params{
				Dir: "testdata",
				Setup: func(env *testscript.Env) error {
					env.Setenv("FORMAT", format)
					// No result may depend on the machine's zone.
					env.Setenv("TZ", "Pacific/Chatham")
					return nil
				},
				Condition: func(name string) (bool, error) { return name == format || name == "cgo" && hasSQL, nil },
				Cmds:      map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
			})
		})
	}
}

// exits runs a command, and checks its exit status: exits 2 lakeweir load.
func exits(script *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := script.Exec(args[1], args[2:]...)
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		status = failed.ExitCode()
	}
	if strconv.Itoa(status) != args[0] {
		script.Fatalf("the exit status is %d (%v), want %s", status, err, args[0])
	}
}
