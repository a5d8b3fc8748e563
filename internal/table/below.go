package table

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// Below returns the sorted locations of the tables in a folder, at any depth. It does not
// list the whole of a table's large subfolders.
func Below(ctx context.Context, st store.Store, root string) ([]string, error) {
	s := &finder{store: st, root: root, isTable: map[string]bool{}}
	for after, more := "", true; more; {
		var err error
		if after, more, err = s.listAfter(ctx, after); err != nil {
			return nil, err
		}
	}
	if info, err := os.Stat(root); !s.sawFile && (err != nil || !info.IsDir()) {
		return nil, fmt.Errorf("%w at or below %s, nor any file", ErrNoTable, root)
	}
	var locations []string
	for _, folder := range slices.Sorted(maps.Keys(s.isTable)) {
		if s.isTable[folder] {
			locations = append(locations, strings.TrimSuffix(store.Join(root, folder), "/"))
		}
	}
	return locations, nil
}

type finder struct {
	store store.Store
	root  string
	// isTable has the relative folders that are known to be tables, or known not to be.
	isTable map[string]bool
	sawFile bool
}

// listAfter stops where a new listing is cheaper than going on, and says where that begins.
func (s *finder) listAfter(ctx context.Context, after string) (next string, more bool, err error) {
	patience, passed := 1000, 0 // one page of a bucket
	if store.Scheme(s.root) == "" {
		patience = 20
	}
	for info, err := range s.store.List(ctx, s.root, store.ListOptions{Recursive: true, After: after}) {
		if err != nil {
			return "", false, err
		}
		s.sawFile = true
		relative, _ := store.Within(s.root, info.Location)
		end, err := s.endOfBulk(ctx, relative)
		if err != nil {
			return "", false, err
		}
		if folder, formatName := OwnerOf(relative); formatName != "" && end == "" && folder != strings.TrimSuffix(relative, "/"+store.Base(relative)) {
			s.isTable[folder] = true
		}
		passed++
		if end == "" || end != next {
			passed, next = 0, end
		}
		if passed > patience {
			return next, true, nil
		}
	}
	return "", false, nil
}

// endOfBulk returns a name beyond the subfolders of a table's own files that a file is in, or "".
func (s *finder) endOfBulk(ctx context.Context, relative string) (string, error) {
	names := strings.Split(relative, "/")
	for i, name := range names[:len(names)-1] {
		folder := strings.Join(names[:i], "/")
		// Iceberg's data comes before its metadata.
		if _, known := s.isTable[folder]; !known && name == "data" {
			found, err := iceberg.Exists(ctx, s.store, strings.TrimSuffix(store.Join(s.root, folder), "/"))
			if err != nil {
				return "", err
			}
			s.isTable[folder] = found
		}
		column, _, isPartition := strings.Cut(name, "=")
		within := strings.TrimPrefix(folder+"/", "/")
		switch {
		case !s.isTable[folder]:
		case isPartition:
			return within + column + ">", nil // the character after =
		case name == "data" || name == "metadata" || name[0] == '_':
			return within + name + "0", nil // the character after /
		}
	}
	return "", nil
}
