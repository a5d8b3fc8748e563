package main

import (
	"log/slog"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/secret"
)

// scrub takes the secrets out of an error or a line of the log. Everything that goes to
// standard error, and may quote an argument or a server, comes through here.
func (a *app) scrub(text string) string {
	return secret.Scrub(text, append(secretsAmong(a.args), secretsOfEnvironment()...)...)
}

func (a *app) scrubAttr(_ []string, attr slog.Attr) slog.Attr {
	if _, isError := attr.Value.Any().(error); isError || attr.Value.Kind() == slog.KindString {
		attr.Value = slog.StringValue(a.scrub(attr.Value.String()))
	}
	return attr
}

// secretsAmong reads the command line by itself, since it may be what could not be parsed.
func secretsAmong(args []string) (known []string) {
	previous := ""
	for _, arg := range args {
		flag, value := previous, arg
		if strings.HasPrefix(arg, "--") {
			flag, value, _ = strings.Cut(arg, "=")
		}
		previous = arg
		name, setting := cutPair(value)
		switch strings.ToLower(flag) {
		case "--catalog-token", "bearer", "basic":
			known = append(known, value)
		case "--catalog-credential":
			known = append(known, value, setting)
		case "--catalog-header", "--catalog-property":
			if secret.Named(name) || name == value {
				known = append(known, value[strings.LastIndexAny(strings.TrimRight(value, "="), " =:")+1:], setting)
			}
		}
		if startsAsURL().MatchString(value) {
			known = append(known, secret.InURL(value)...)
		}
	}
	return known
}

var startsAsURL = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w+]+://`) })

// cutPair cuts NAME=VALUE or NAME: VALUE.
func cutPair(text string) (name, value string) {
	at := strings.IndexAny(text, "=:")
	if at < 0 {
		return text, ""
	}
	return text[:at], strings.TrimSpace(text[at+1:])
}

func secretsOfEnvironment() (known []string) {
	// An emulator's key is a word such as "test", which is no reason to garble messages.
	const shortest = 12
	for _, name := range []string{
		"LAKEWEIR_CATALOG_TOKEN", "LAKEWEIR_CATALOG_CREDENTIAL", "LAKEWEIR_AUTH_TOKEN", "TEMPORAL_API_KEY",
		"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_STORAGE_KEY", "AZURE_STORAGE_SAS_TOKEN", "AZURE_CLIENT_SECRET",
		"KAFKA_PASSWORD", "KAFKA_OAUTH_TOKEN", "SCHEMA_REGISTRY_PASSWORD", "SCHEMA_REGISTRY_TOKEN",
	} {
		if value := os.Getenv(name); len(value) >= shortest {
			known = append(known, value)
		}
	}
	return append(known, secret.InURL(os.Getenv("LAKEWEIR_CATALOG"))...)
}
