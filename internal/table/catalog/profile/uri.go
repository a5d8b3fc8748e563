package profile

import (
	"slices"
	"strings"
)

// Split takes a catalog's URI apart, and leaves out what follows a plus in its scheme,
// such as the name of Python's driver.
func Split(uri string) (scheme, address string) {
	scheme, address, _ = strings.Cut(uri, ":")
	scheme, _, _ = strings.Cut(strings.ToLower(scheme), "+")
	return scheme, address
}

// SQLitePath returns the database's path in the address of a sqlite: URI.
func SQLitePath(address string) string {
	return strings.TrimPrefix(strings.TrimPrefix(address, "///"), "//")
}

// Uses reports whether the catalog at a URI has a use for a setting, by its key in a profile.
func Uses(uri, key string) bool {
	switch scheme, _ := Split(uri); scheme {
	case "http", "https":
		return key != "name"
	case "unity":
		return !slices.Contains([]string{"name", "prefix", "sigv4"}, key)
	case "glue":
		return key == "warehouse"
	case "s3tables":
		return false
	}
	return key == "warehouse" || key == "name"
}
