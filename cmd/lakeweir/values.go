package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
)

// size is a flag such as 512MiB or 1.5GB.
func size(into *int64) parsed {
	return parsed{"size", func(text string) error {
		if strings.TrimRight(text, "kmgtKMGT") != text {
			text += "iB" // as Spark and Docker read 512m
		}
		bytes, err := humanize.ParseBytes(text)
		if err != nil || bytes < 1 || bytes > math.MaxInt64 || strings.Contains(text, ",") {
			return errors.New("write a size such as 512MiB or 2GB")
		}
		if text == strconv.FormatUint(bytes, 10) && bytes < 1<<16 { // more likely a forgotten unit than so few bytes
			return fmt.Errorf("add a unit, as in %[1]sMiB or %[1]sB", text)
		}
		*into = int64(bytes)
		return nil
	}}
}

// byteSize prints for people.
type byteSize int64

func (s byteSize) String() string { return humanize.IBytes(uint64(s)) }

// parsed is a flag that a function reads.
type parsed struct {
	kind string
	set  func(string) error
}

func (p parsed) Set(text string) error { return p.set(text) }
func (p parsed) Type() string          { return p.kind }
func (parsed) String() string          { return "" }

// pairs is a repeatable flag of the form NAME=VALUE.
func pairs(into *map[string]string, form string) addsUp {
	return addsUp{parsed{form, func(text string) error {
		name, value, found := strings.Cut(text, "=")
		if !found || name == "" {
			return fmt.Errorf("write %s", form)
		}
		if *into == nil {
			*into = map[string]string{}
		}
		if earlier, given := (*into)[name]; given && earlier != value {
			return fmt.Errorf("%s is given twice", name)
		}
		(*into)[name] = value
		return nil
	}}}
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
