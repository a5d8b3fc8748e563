package input

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/option"
)

// Choice is the part of Options that says which files are read, and what their names add.
type Choice struct {
	// Include, if set, admits only the files that one of its globs matches, and Exclude
	// leaves out those. A glob without a slash is for the name of a file or of a folder
	// above it; one with a slash is for the path below the folder that was named.
	Include, Exclude []string `json:"-"`
	// Command, if set, is run, and its output is read in place of any names.
	Command []string `json:"-"`
	// Found, if set, is read in place of any names.
	Found []Found `json:"-"`
	// Unterminated takes a stream that lacks the sign of being complete.
	Unterminated bool `json:",omitempty"`

	// NoFolderColumns keeps folders such as dt=2026-01-01 from being columns.
	NoFolderColumns bool `json:"-"`
	// FileColumn names a column to add, which holds the name of each row's file.
	FileColumn string `json:"-"`
}

func (c *Choice) check() error {
	for _, glob := range slices.Concat(c.Include, c.Exclude) {
		if _, err := path.Match(glob, ""); err != nil || strings.Trim(glob, "/") == "" {
			return option.Errorf("%q is not a glob for {include} or {exclude}, such as *.csv", glob)
		}
	}
	return nil
}

// Admits reports whether Include and Exclude let a file in, by the parts of its path below the named folder.
func (c *Choice) Admits(parts []string) bool {
	return !anyCovers(c.Exclude, parts) && (len(c.Include) == 0 || anyCovers(c.Include, parts))
}

func anyCovers(globs, parts []string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		pattern := strings.Split(strings.Trim(strings.TrimPrefix(glob, "./"), "/"), "/")
		if len(pattern) == 1 {
			pattern = []string{"**", pattern[0]}
		}
		return covers(pattern, parts)
	})
}

// covers reports whether parts start with what a valid pattern matches, in which **
// stands for any folders.
func covers(pattern, parts []string) bool {
	switch {
	case len(pattern) == 0:
		return true
	case len(parts) == 0:
		return false
	case pattern[0] == "**":
		return covers(pattern[1:], parts) || covers(pattern, parts[1:])
	}
	matched, _ := path.Match(pattern[0], parts[0])
	return matched && covers(pattern[1:], parts[1:])
}

// matches is covers for a glob that names the input, which must ask for a hidden
// name by its first character.
func matches(pattern, parts []string) (bool, error) {
	switch {
	case len(pattern) == 0:
		return !slices.ContainsFunc(parts, hidden), nil
	case len(parts) == 0:
		return false, nil
	case pattern[0] == "**":
		if matched, err := matches(pattern[1:], parts); matched || err != nil || hidden(parts[0]) {
			return matched, err
		}
		return matches(pattern, parts[1:])
	}
	matched, err := path.Match(pattern[0], parts[0])
	if !matched || hidden(parts[0]) && !strings.HasPrefix(parts[0], pattern[0][:1]) {
		return false, err
	}
	return matches(pattern[1:], parts[1:])
}

// hidden reports whether a name is like .DS_Store, _SUCCESS or Excel's ~$lock.
func hidden(name string) bool {
	return name == "" || name[0] == '.' || name[0] == '_' && !strings.Contains(name, "=") || strings.HasPrefix(name, "~$")
}

// noDataEndings end the names, in lower case, that transfers, editors and systems
// give to files beside the data.
var noDataEndings = []string{
	".part", ".partial", ".filepart", ".crdownload", ".download", ".inprogress", "._copying_", ".tmp", ".temp", ".swp", ".bak", "~",
	".md5", ".md5sum", ".sha1", ".sha256", ".sha256sum", ".sha512", ".crc", ".crc32", ".sig", "md5sums", "sha1sums", "sha256sums", "sha512sums",
	"thumbs.db", "desktop.ini", "_$folder$",
}

// isNoData reports whether a name is that of a temporary file or a checksum, which
// none of the globs asks for by spelling its ending out.
func isNoData(name string, globs []string) bool {
	name = strings.ToLower(name)
	i := slices.IndexFunc(noDataEndings, func(ending string) bool { return strings.HasSuffix(name, ending) })
	return i >= 0 && !slices.ContainsFunc(globs, func(glob string) bool {
		return strings.HasSuffix(strings.ToLower(glob), noDataEndings[i])
	})
}

// compareNames orders names as text, but for their numbers: part-2 is before part-10.
func compareNames(a, b string) int {
	// Most of two names is the same, and that is quick to pass.
	same := 0
	for i := 0; i < min(len(a), len(b)) && a[i] == b[i]; i++ {
		if a[i] < '0' || a[i] > '9' {
			same = i + 1
		}
	}
	for restA, restB := a[same:], b[same:]; ; {
		digitsA, digitsB := leadingDigits(restA), leadingDigits(restB)
		switch {
		case restA == "" || restB == "":
			return cmp.Or(cmp.Compare(len(restA), len(restB)), strings.Compare(a, b))
		case digitsA != "" && digitsB != "":
			numberA, numberB := strings.TrimLeft(digitsA, "0"), strings.TrimLeft(digitsB, "0")
			if numberA != numberB {
				return cmp.Or(cmp.Compare(len(numberA), len(numberB)), strings.Compare(numberA, numberB))
			}
			restA, restB = restA[len(digitsA):], restB[len(digitsB):]
		case restA[0] != restB[0]:
			return cmp.Compare(restA[0], restB[0])
		default:
			restA, restB = restA[1:], restB[1:]
		}
	}
}

func leadingDigits(text string) string {
	end := 0
	for end < len(text) && '0' <= text[end] && text[end] <= '9' {
		end++
	}
	return text[:end]
}

// inNumericOrder undoes what a shell does to part-*.csv, which puts part-10 before part-2.
// Names that differ in more than their numbers, or are in another order, stay as they are.
func inNumericOrder(names []string) []string {
	var shapes, collated []string
	for _, name := range names {
		shapes = append(shapes, without(name, "0123456789"))
		collated = append(collated, without(name, "-_./= ")) // as most locales compare
	}
	if len(slices.Compact(shapes)) > 1 || !slices.IsSorted(names) && !slices.IsSorted(collated) {
		return names
	}
	return slices.SortedFunc(slices.Values(names), compareNames)
}

func without(text, characters string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(characters, r) }), "")
}
