// Package property runs property tests on the same cases every time.
//
// To try other cases, set RAPID_SEED, where 0 picks one at random, and RAPID_CHECKS.
package property

import (
	"flag"
	"os"
	"sync"
	"testing"

	"pgregory.net/rapid"
)

var fixSeed = sync.OnceValue(func() error {
	const name = "rapid.seed"
	if _, chosen := os.LookupEnv("RAPID_SEED"); chosen || flag.Lookup(name).Value.String() != "0" {
		return nil
	}
	return flag.Set(name, "1")
})

// Check is rapid.Check with a fixed seed.
func Check(t *testing.T, holds func(*rapid.T)) {
	t.Helper()
	if err := fixSeed(); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, holds) //nolint:forbidigo // the one place that may
}
