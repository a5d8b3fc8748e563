package both

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// A symlink manifest lists the files of one partition of a Delta table, for engines that know only Hive's tables.
const (
	symlinkProperty = "delta.compatibility.symlinkFormatManifest.enabled"
	symlinkFolder   = "_symlink_format_manifest"
	symlinkName     = "manifest"
	// symlinkRecord holds the format.Shown of the manifests.
	symlinkRecord = "_lakeweir/symlinks.json"
)

func hasSymlinks(layout *format.Layout) bool {
	return layout != nil && layout.Lead() == format.Delta && strings.EqualFold(layout.Properties[symlinkProperty], "true")
}

// checkSymlinks refuses what the manifests' readers, which see only whole files, would misread.
func checkSymlinks(layout *format.Layout) error {
	if !hasSymlinks(layout) {
		return nil
	}
	mapped := slices.ContainsFunc(layout.Schema, func(f schema.Field) bool { return f.Stored != "" })
	if mapped || layout.PositionDeletes {
		return fmt.Errorf("deletion vectors and column mapping, which renaming or dropping a column needs, are %w with symlink manifests; "+
			"set delta.enableDeletionVectors or %s to false", format.ErrUnsupported, symlinkProperty)
	}
	return nil
}

// writeSymlinks brings the manifests up to a version. They cannot be swapped, so a slow
// writer may replace newer ones. It then finds a later version, and goes on to that.
func (t *Table) writeSymlinks(ctx context.Context, latest format.Snapshot) error {
	if !hasSymlinks(latest.Layout()) {
		return nil
	}
	record := store.Join(latest.Layout().Location, symlinkRecord)
	text, err := t.Store().ReadAll(ctx, record)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	shown, err := format.ParseShown(text)
	for err == nil && hasSymlinks(latest.Layout()) && shown.Ref != latest.Ref() {
		if err := t.writeSymlinksSince(ctx, latest, shown.Ref); err != nil {
			return err
		}
		shown = format.ShownOf(latest)
		text, _ = json.Marshal(shown) // It has only numbers and strings.
		if err := t.Store().Put(ctx, record, text); err != nil {
			return err
		}
		latest, err = t.Latest(ctx)
	}
	return err
}

func (t *Table) writeSymlinksSince(ctx context.Context, latest format.Snapshot, from format.Ref) error {
	layout, st := latest.Layout(), t.Store()
	since, err := trailOf(ctx, latest, from)
	if err != nil {
		return err
	}
	manifests, err := symlinksOf(ctx, latest)
	if err != nil {
		return err
	}
	var stale []string
	stored := map[string]bool{}
	for info, err := range st.List(ctx, store.Join(layout.Location, symlinkFolder), store.ListOptions{Recursive: true}) {
		if err != nil {
			return err
		}
		stored[info.Location] = true
		if _, wanted := manifests[info.Location]; !wanted && store.Base(info.Location) == symlinkName {
			stale = append(stale, info.Location, format.HadoopChecksum(info.Location))
		}
	}
	touched := lists.Set(since.touched, func(f format.DataFile) string { return symlinkOf(layout, f.Partition) })
	due := slices.DeleteFunc(slices.Collect(maps.Keys(manifests)), func(location string) bool {
		return since.known && stored[location] && !touched[location]
	})
	err = parallel.Each(ctx, filesAtOnce, due, func(ctx context.Context, location string) error {
		return format.PutHint(ctx, st, location, manifests[location])
	})
	if err != nil {
		return err
	}
	return parallel.Each(ctx, filesAtOnce, stale, st.Delete)
}

// symlinksOf returns the text of each manifest, by its location.
func symlinksOf(ctx context.Context, snapshot format.Snapshot) (map[string][]byte, error) {
	layout, manifests := snapshot.Layout(), map[string][]byte{}
	if len(layout.Spec.Fields) == 0 {
		manifests[symlinkOf(layout, nil)] = nil
	}
	files, err := snapshot.Files(ctx, format.FileQuery{})
	for _, file := range files {
		if len(file.Deletes) > 0 {
			return nil, fmt.Errorf("%s has a deletion vector, which is %w with symlink manifests; apply it with `lakeweir compact --all`",
				file.Path, format.ErrUnsupported)
		}
		location, line := symlinkOf(layout, file.Partition), file.Path+"\n"
		if store.Scheme(line) == "" {
			line = "file:" + line
		}
		manifests[location] = append(manifests[location], line...)
	}
	return manifests, err
}

// symlinkOf names a partition's manifest as Spark does, since readers take the values from its folders.
func symlinkOf(layout *format.Layout, values partition.Tuple) string {
	folder := store.Join(layout.Location, symlinkFolder)
	for i, value := range values {
		field := layout.Spec.Fields[i]
		folder = store.Join(folder, partition.HiveFolder(field.Name, delta.PartitionText(field.Type, value)))
	}
	return store.Join(folder, symlinkName)
}
