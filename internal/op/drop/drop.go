// Package drop removes all of a table's own files.
//
// By a vacuum's rules, a file that was added in place stays, as do other tables in the
// folder and whatever is not named as table writers name theirs. The rows go first, and then
// the versions from the latest down, so that a purge which was killed can be repeated.
package drop

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/op/addfiles"
	"github.com/lakeweir/lakeweir/internal/op/vacuum"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Purge is the files of a table.
type Purge struct {
	env table.Env
	// rows, versions and rest go in that order.
	rows, versions, rest []store.Info
	// Left counts the files that stay in the table's folder.
	Left int
}

// Plan changes nothing.
func Plan(ctx context.Context, opened table.Opened) (*Purge, error) {
	layout, st := opened.Snapshot.Layout(), opened.Env.Store
	folder, err := vacuum.List(ctx, opened)
	if err != nil {
		return nil, err
	}
	own := folder.Own()
	if err := cmp.Or(commit.RefuseMirror(layout), checkNoStream(st, layout.Location, own)); err != nil {
		return nil, err
	}
	expiry, err := opened.Table.Expire(ctx, format.ExpireOptions{DryRun: true})
	if errors.Is(err, fs.ErrNotExist) { // an earlier purge has come as far as the metadata
		expiry, err = &format.Expiry{Leftover: func(string) bool { return false }}, nil
	}
	if err != nil {
		return nil, err
	}
	adopted, err := addfiles.Recorded(ctx, st, layout.Location)
	if err != nil {
		return nil, err
	}
	lodger, err := opened.Snapshot.Lodger(ctx, layout.Location, own)
	if err != nil {
		return nil, err
	}
	// Where another table has files in the folder, only those go that this one names.
	alone, cutoff := lodger == "", time.Time{}
	if alone {
		cutoff = time.Now().Add(vacuum.OrphanGrace)
	}
	all := &format.Expiry{Released: slices.AppendSeq(expiry.Released, maps.Keys(expiry.Needed)), Leftover: expiry.Leftover}
	garbage := lists.Set(folder.Garbage(layout, all, adopted, cutoff), func(f store.Info) string { return f.Location })

	p := &Purge{env: opened.Env}
	for _, file := range own {
		relative, _ := store.Within(layout.Location, file.Location)
		p.place(file, relative, garbage[file.Location], alone && !adopted[file.Location])
	}
	slices.SortStableFunc(p.versions, func(a, b store.Info) int { return cmp.Compare(numberOf(b), numberOf(a)) })
	return p, nil
}

var metadataName = regexp.MustCompile(`\.(avro|json|gz|text|stats|puffin|crc|tmp)$`)

func (p *Purge) place(file store.Info, relative string, isGarbage, mayGo bool) {
	_, owner := table.OwnerOf(relative)
	inMetadata := strings.HasPrefix(relative, "metadata/") && metadataName.MatchString(relative)
	inOwn := strings.HasPrefix(relative, table.OwnFolder+"/")
	switch {
	case !isGarbage && (!mayGo || owner == "" && !inMetadata && !inOwn):
		p.Left++
	case owner != "" && strings.Count(relative, "/") == 1:
		p.versions = append(p.versions, file)
	case owner != "" || inMetadata || inOwn:
		p.rest = append(p.rest, file)
	default:
		p.rows = append(p.rows, file)
	}
}

var digits = regexp.MustCompile(`^v?(\d+)`)

// numberOf returns a file's version. A hint comes after all.
func numberOf(file store.Info) uint64 {
	found := digits.FindStringSubmatch(path.Base(file.Location))
	if found == nil {
		return 1 << 63
	}
	number, _ := strconv.ParseUint(found[1], 10, 63) // any order will do for one that is too large
	return number
}

func checkNoStream(st store.Store, location string, files []store.Info) error {
	lock := store.Join(location, table.StreamFolder, "lock")
	if !slices.ContainsFunc(files, func(f store.Info) bool { return f.Location == lock }) || store.Scheme(lock) != "" {
		return nil
	}
	unlock, err := st.Lock(lock)
	if err != nil {
		return fmt.Errorf("a stream may be writing to the table; stop it first: %w", err)
	}
	unlock()
	return nil
}

// Files returns all that Run removes.
func (p *Purge) Files() []store.Info { return slices.Concat(p.rows, p.versions, p.rest) }

// Run removes the files.
func (p *Purge) Run(ctx context.Context) error {
	locations := func(files []store.Info) []string {
		return lists.Map(files, func(f store.Info) string { return f.Location })
	}
	err := p.env.Delete(ctx, locations(p.rows)...)
	for i := 0; err == nil && i < len(p.versions); i++ {
		err = p.env.Store.Delete(ctx, p.versions[i].Location)
	}
	if err == nil {
		err = p.env.Delete(ctx, locations(p.rest)...)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", commit.ErrPartlyDone, err)
	}
	return nil
}

// removeEmptyFolders takes a local table's folder away, as far as it is empty.
func removeEmptyFolders(location string) {
	if store.Scheme(location) != "" {
		return
	}
	entries, _ := os.ReadDir(location) // what cannot be read stays
	for _, entry := range entries {
		if entry.IsDir() {
			removeEmptyFolders(store.Join(location, entry.Name()))
		}
	}
	if info, err := os.Lstat(location); err == nil && info.IsDir() {
		_ = os.Remove(location) // it fails if the folder has files
	}
}

// Options is lakeweir.DropOptions, which converts to it.
type Options struct {
	Purge  bool
	DryRun bool
}

// Result is lakeweir.DropResult, to which it converts.
type Result struct {
	Table, Location, MetadataFile       string
	FilesRemoved, BytesFreed, FilesLeft int64
	Paths                               []string
}

// Table drops a table. unname is nil for a folder's.
func Table(ctx context.Context, opened table.Opened, o Options, unname table.Unnamer) (Result, error) {
	layout := opened.Snapshot.Layout()
	result := Result{Table: opened.Name, Location: layout.Location}
	if err := cmp.Or(opened.Terms.RefuseBranch("a drop"), commit.RefuseMirror(layout)); err != nil {
		return result, err
	}
	if unname == nil && !o.Purge {
		return result, option.Errorf("a table in a folder has no name but its files; to remove those for good, add {purge}")
	}
	// Where the catalog keeps the files to itself, no plan can be made, and none is needed.
	purge := &Purge{env: opened.Env}
	if !o.Purge {
		result.MetadataFile = opened.MetadataFile()
	} else if layout.NoVacuum == nil {
		var err error
		if purge, err = Plan(ctx, opened); err != nil {
			return result, err
		}
	}
	for _, file := range purge.Files() {
		result.FilesRemoved, result.BytesFreed = result.FilesRemoved+1, result.BytesFreed+file.Size
		if o.DryRun {
			result.Paths = append(result.Paths, file.Location)
		}
	}
	result.FilesLeft = int64(purge.Left)
	if o.DryRun {
		return result, nil
	}
	if unname != nil {
		if purged, err := unname(ctx, o.Purge); purged || err != nil || !o.Purge {
			return result, err
		}
	}
	if err := purge.Run(ctx); err != nil {
		return result, fmt.Errorf("files are left in %s: %w", layout.Location, err)
	}
	removeEmptyFolders(layout.Location)
	return result, nil
}
