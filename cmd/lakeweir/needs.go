package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// need says that some flags of a command do nothing without one of some others.
type need struct {
	command string
	flags   []string
	oneOf   []string
}

// needs is asked only about the flags that a command has. An empty command is any.
func needs() []need {
	readingKeys := slices.DeleteFunc(flagsOf(new(inputFlags).add), func(flag string) bool { return flag == "time-zone" })
	return []need{
		{"", []string{"temporal-namespace", "temporal-queue", "temporal-tls", "task-size"}, []string{"temporal"}},
		{"", []string{"changed-files", "min-age", "bad-files", "watch"}, []string{"new-files"}},
		{"delete", append(readingKeys, "key"), []string{"keys", "from-command"}},
		{"erase", append(readingKeys, "key"), []string{"keys", "from-command"}},
		{"compact", []string{"time-zone"}, []string{"where"}},
		{"tag", []string{"dry-run"}, []string{"delete"}},
		{"branch", []string{"dry-run"}, []string{"delete"}},
		{"begin", []string{"evolve"}, []string{"columns-from", "schema"}},
		{"follow", []string{"auth-token-file", "tls-cert", "tls-key"}, []string{"listen"}},
	}
}

// refuseIdleFlags refuses a flag that would be accepted and do nothing.
func (a *app) refuseIdleFlags(command *cobra.Command) error {
	given := command.Flags().Changed
	for _, n := range needs() {
		i := slices.IndexFunc(n.flags, given)
		if i >= 0 && (n.command == "" || n.command == command.Name()) && !slices.ContainsFunc(n.oneOf, given) {
			return usagef("--%s does nothing without --%s; add that, or leave it out", n.flags[i], strings.Join(n.oneOf, " or --"))
		}
	}
	// The environment's settings are there for the commands that name a catalog.
	for _, flag := range flagsOf(func(c *cobra.Command) { new(catalogFlags).add(c.Flags()) }) {
		if given(flag) && flag != "catalog" && a.catalog.address() == "" {
			return usagef("--%s does nothing without a catalog; give --catalog, or leave it out", flag)
		}
	}
	// It may ask for encryption, which a table outside the catalog would go without.
	if given("catalog-property") && strings.Contains(command.Use, " TABLE") && isPath(command.Flags().Arg(0)) {
		return usagef("--catalog-property does nothing for a table that is given by its folder; name it namespace.name, or leave that out")
	}
	return nil
}
