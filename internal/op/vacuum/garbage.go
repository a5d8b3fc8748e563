package vacuum

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Listing is the files in a table's folder, for a vacuum and other jobs that remove files by its rules.
type Listing struct {
	location string
	files    []store.Info
	// nested holds the relative folders of other tables.
	nested map[string]bool
}

// List lists a table's folder.
func List(ctx context.Context, opened table.Opened) (*Listing, error) {
	st, location := opened.Env.Store, opened.Snapshot.Layout().Location
	l := &Listing{location: location, nested: map[string]bool{}}
	formatsHere := map[string]bool{}
	for info, err := range st.List(ctx, location, store.ListOptions{Recursive: true}) {
		if err != nil {
			return nil, err
		}
		l.files = append(l.files, info)
		relative, _ := store.Within(location, info.Location)
		if folder, formatName := table.OwnerOf(relative); formatName != "" && folder == "" {
			formatsHere[formatName] = true
		} else if formatName != "" {
			l.nested[folder] = true
		}
	}
	if len(formatsHere) > 1 && !opened.Derives() {
		return nil, fmt.Errorf("%w: %s holds tables of two formats, and a vacuum of one could remove files of the other",
			format.ErrUnsupported, location)
	}
	return l, nil
}

// Own returns the files that are in no other table's folder.
func (l *Listing) Own() []store.Info {
	return slices.DeleteFunc(slices.Clone(l.files), func(file store.Info) bool {
		relative, _ := store.Within(l.location, file.Location)
		return l.inNestedTable(relative)
	})
}

// Garbage returns the files that a vacuum would remove, with the orphans from before a cutoff.
func (l *Listing) Garbage(layout *format.Layout, expiry *format.Expiry, adopted map[string]bool, cutoff time.Time) []store.Info {
	// Metadata may reach a file through a link or an alias, but not under another name.
	needed := make(map[string]bool, len(expiry.Needed))
	// A folder such as bk/ is a random prefix only in a table that is seen to use those.
	folders := names().partitions
	if layout.Files.RandomPrefix {
		folders = names().prefixedPartitions
	}
	for location := range expiry.Needed {
		needed[store.Base(location)] = true
		if within, isData := store.Within(layout.Files.Folder, location); isData && names().prefix.MatchString(within) {
			folders = names().prefixedPartitions
		}
	}
	released := lists.SetOf(expiry.Released)
	return l.WithChecksums(slices.DeleteFunc(slices.Clone(l.files), func(file store.Info) bool {
		relative, _ := store.Within(l.location, file.Location)
		name := path.Base(relative)
		switch {
		case needed[name] || adopted[file.Location] || l.inNestedTable(relative):
			return true
		case released[file.Location]:
			// Other software adopts files too, and keeps no list of them.
			return path.Ext(name) == ".parquet" && !names().data.MatchString(name) && !expiry.Leftover(relative)
		default:
			return !file.Modified.Before(cutoff) || !isOrphan(layout, expiry, folders, file.Location, relative)
		}
	}))
}

// WithChecksums adds the checksums that Hadoop has left beside some of the files.
func (l *Listing) WithChecksums(files []store.Info) []store.Info {
	checksums := lists.Set(files, func(f store.Info) string { return format.HadoopChecksum(f.Location) })
	for _, file := range l.files {
		if checksums[file.Location] {
			files = append(files, file)
		}
	}
	return files
}

func (l *Listing) inNestedTable(relative string) bool {
	for folder := path.Dir(relative); folder != "."; folder = path.Dir(folder) {
		if l.nested[folder] {
			return true
		}
	}
	return false
}

type patterns struct{ data, partitions, prefix, prefixedPartitions, temporary *regexp.Regexp }

var names = sync.OnceValue(func() patterns {
	const uuid = `[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`
	const partitions, prefix = `([^/]+=[^/]*/)*`, `([01]{4,8}|[0-9A-Za-z]{2})/`
	return patterns{
		// Ours, Spark's and delta-rs's; Iceberg's libraries'; Trino's.
		data:       regexp.MustCompile(`^(part-(\d+-)?|\d+-(\d+-)?|\d{8}_\d{6}_\d{5}_\w{5}[-_])` + uuid + `.*\.parquet$`),
		partitions: regexp.MustCompile(`^` + partitions + `$`),
		// Random prefixes spread files over an object store.
		prefix:             regexp.MustCompile(`^` + prefix),
		prefixedPartitions: regexp.MustCompile(`^(` + prefix + `)*` + partitions + `$`),
		// What a put on local disk leaves if it is cut short.
		temporary: regexp.MustCompile(`^\.[A-Z2-7]{26}\.tmp$`),
	}
})

// isOrphan reports whether a file that no version needs is one that a table writer made.
func isOrphan(layout *format.Layout, expiry *format.Expiry, folders *regexp.Regexp, location, relative string) bool {
	folder, name := path.Split(relative)
	if strings.HasPrefix(folder, table.OwnFolder) {
		return table.HoldsWork(path.Clean(folder))
	}
	if expiry.Leftover(relative) || names().temporary.MatchString(name) {
		return true
	}
	within, isData := store.Within(layout.Files.Folder, location)
	return isData && names().data.MatchString(name) && folders.MatchString(strings.TrimSuffix(within, name))
}
