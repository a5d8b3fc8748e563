package main

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// addsUp is a flag that may be repeated.
type addsUp struct{ parsed }

func repeatable(flag *pflag.Flag) bool {
	_, isSum := flag.Value.(addsUp)
	_, isList := flag.Value.(pflag.SliceValue)
	return isSum || isList
}

// refuseLostValues refuses a value that the parser would drop for a later one, and an empty
// one, which is more likely a shell variable that was never set than a wish for the default.
func (a *app) refuseLostValues(command *cobra.Command) error {
	again := pflag.NewFlagSet("", pflag.ContinueOnError)
	again.AddFlagSet(command.Flags())
	first := map[string]string{}
	return again.ParseAll(a.args, func(flag *pflag.Flag, text string) error {
		if earlier, given := first[flag.Name]; given && earlier != text && !repeatable(flag) {
			return usagef("--%s is given twice, and takes one value; join them into one, or leave one out", flag.Name)
		}
		if text == "" && !mayBeEmpty(command, flag.Name) {
			return usagef("--%s is empty; give it a value, or leave it out", flag.Name)
		}
		first[flag.Name] = text
		return nil
	})
}

func mayBeEmpty(command *cobra.Command, flag string) bool {
	removesSetting := command.Name() == "alter" && slices.Contains([]string{"key", "order-column", "missing-columns", "sort-by", "partition-by"}, flag)
	return removesSetting || flag == "null" || flag == "message"
}
