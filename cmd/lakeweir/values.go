package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

var byteUnits = map[string]float64{
	"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
	"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40,
	"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
}

// size is a flag such as 512MiB or 1.5GB.
func size(into *int64) parsed {
	return parsed{"size", func(text string) error {
		unit := strings.TrimLeft(text, "0123456789.")
		number, err := strconv.ParseFloat(strings.TrimSuffix(text, unit), 64)
		bytes := number * byteUnits[strings.ToLower(strings.TrimSpace(unit))]
		if err != nil || bytes < 1 || bytes >= math.MaxInt64 {
			return errors.New("write a size such as 512MiB or 2GB")
		}
		if unit == "" && bytes < 1<<16 { // more likely a forgotten unit than so few bytes
			return fmt.Errorf("add a unit, as in %[1]sMiB or %[1]sB", text)
		}
		*into = int64(bytes)
		return nil
	}}
}

// byteSize prints for people.
type byteSize int64

func (s byteSize) String() string {
	size, units := float64(s), []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}
	for ; size >= 1024 && len(units) > 1; size /= 1024 {
		units = units[1:]
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", size), ".0") + " " + units[0]
}

// parsed is a flag that a function reads.
type parsed struct {
	kind string
	set  func(string) error
}

func (p parsed) Set(text string) error { return p.set(text) }
func (p parsed) Type() string          { return p.kind }
func (parsed) String() string          { return "" }

// pairs is a repeatable flag of the form NAME=VALUE.
func pairs(into *map[string]string, form string) parsed {
	return parsed{form, func(text string) error {
		name, value, found := strings.Cut(text, "=")
		if !found || name == "" {
			return fmt.Errorf("write %s", form)
		}
		if *into == nil {
			*into = map[string]string{}
		}
		(*into)[name] = value
		return nil
	}}
}

// addChoice adds a flag that takes one of a few words, which the shell can complete.
func addChoice[T ~string](command *cobra.Command, into *T, name, usage string, words ...string) {
	// A long list would push every other flag's text off the screen.
	kind := strings.Join(words, "|")
	if len(words) > 3 {
		kind, usage = "name", strings.Join(words, ", ")+": "+usage
	}
	command.Flags().Var(parsed{kind, func(text string) error {
		if text = strings.ToLower(text); !slices.Contains(words, text) {
			return fmt.Errorf("use one of %s", strings.Join(words, ", "))
		}
		*into = T(text)
		return nil
	}}, name, usage)
	// This fails only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp))
}
