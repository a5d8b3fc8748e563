package partition

import (
	"cmp"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
)

// FolderValue is a folder such as dt=2026-01-01, as Hive and Spark name them.
type FolderValue struct {
	Column string
	// Text is empty for null.
	Text string
}

// escapedByHive are characters that Hive never leaves in a column's name.
const escapedByHive = `"#'*:?\{[]^`

// FolderValues returns those of the folders in a file's path that give a column's value.
func FolderValues(path string) (values []FolderValue) {
	if strings.Contains(path, "/../") {
		path = filepath.Clean(path)
	}
	names := strings.Split(filepath.ToSlash(path), "/")
	for _, folder := range names[:len(names)-1] {
		column, text, found := strings.Cut(folder, "=")
		if !found || column == "" || strings.ContainsAny(column, escapedByHive) {
			continue
		}
		if text == NullFolder {
			text = ""
		}
		values = append(values, FolderValue{Column: unescape(column), Text: unescape(text)})
	}
	return values
}

// HiveFolder names the folder of a column's value as Hive and Spark do. text is empty for null.
func HiveFolder(column, text string) string {
	return escapeAsHive(column) + "=" + cmp.Or(escapeAsHive(text), NullFolder)
}

func escapeAsHive(text string) string {
	var escaped []byte
	for _, b := range []byte(text) {
		if b < ' ' || strings.IndexByte(escapedByHive+"%/=\x7F", b) >= 0 {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}

func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}
