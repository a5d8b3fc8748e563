package delta

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// orderTag is the tag of an add action that holds the file's DataFile.OrderID.
const orderTag = "lakeweir.order"

// statsWindow is how many files have their statistics decoded before any is pruned.
const statsWindow = 1024

// Files implements format.Snapshot.
func (s *snapshot) Files(ctx context.Context, query format.FileQuery) ([]format.LiveFile, error) {
	live, err := s.live(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.checkZoneOfValues(live); err != nil {
		return nil, err
	}
	var files []format.LiveFile
	for window := range slices.Chunk(live, statsWindow) {
		selected, err := s.selectFiles(ctx, query, window)
		if err != nil {
			return nil, err
		}
		files = append(files, selected...)
	}
	return files, nil
}

// selectFiles prunes by partition first, since statistics are slow to decode.
func (s *snapshot) selectFiles(ctx context.Context, query format.FileQuery, live []fileState) ([]format.LiveFile, error) {
	ruledOut := func(file format.LiveFile) bool {
		return query.Filter != nil && !query.Filter.MayMatch(s.shape.layout.Spec, file.PartitionStats(), file.Stats.Map())
	}
	var files []format.LiveFile
	var adds []*add
	for _, f := range live {
		file, err := s.liveFile(f)
		if err != nil {
			return nil, err
		}
		if !ruledOut(file) {
			files, adds = append(files, file), append(adds, f.add)
		}
	}
	if query.Filter == nil && !query.Stats {
		return files, nil
	}
	workers := min(runtime.GOMAXPROCS(0), len(files))
	err := parallel.Times(ctx, fetchers, workers, func(ctx context.Context, worker int) error {
		for i := worker; i < len(files); i += workers {
			files[i].Stats = schema.Pack(s.shape.readStats(adds[i]))
		}
		return ctx.Err()
	})
	files = slices.DeleteFunc(files, ruledOut)
	for i := 0; i < len(files) && !query.Stats; i++ {
		files[i].Stats = ""
	}
	return files, err
}

func (s *snapshot) liveFile(f fileState) (format.LiveFile, error) {
	a := f.add
	if a.erased() {
		return format.LiveFile{}, s.errErased()
	}
	file := format.LiveFile{
		DataFile: format.DataFile{Path: f.location, Size: a.Size, Rows: numRecords(a.Stats)},
		Recorded: a.Path, Sequence: f.version, FirstRowID: schema.Unknown,
	}
	if order, tagged := a.Tags[orderTag]; tagged {
		file.OrderID, _ = strconv.Atoi(order)
	}
	if a.BaseRowID != nil && a.DefaultRowCommitVersion != nil {
		file.FirstRowID, file.RowVersion = *a.BaseRowID, *a.DefaultRowCommitVersion
		file.Sequence = file.RowVersion
	}
	var err error
	file.Partition, err = s.shape.readPartition(a.PartitionValues, s.zone())
	if err == nil && a.Vector != nil {
		file.Deletes = make([]format.DeleteFile, 1)
		file.Deletes[0], err = a.Vector.deleteFile(s.table.location)
	}
	if err != nil {
		return file, fmt.Errorf("the log's entry for %s: %w", f.location, err)
	}
	return file, nil
}

// Touched implements format.Snapshot.
func (s *snapshot) Touched(ctx context.Context, commit format.Ref) ([]format.DataFile, error) {
	e, err := s.commitEntry(ctx, commit.Version)
	if errors.Is(err, errMissing) {
		return nil, fmt.Errorf("%w: %w", format.ErrHistoryGone, err)
	} else if err != nil {
		return nil, err
	}
	states, err := s.table.statesOf(ctx, e)
	if err != nil {
		return nil, err
	}
	if states, err = s.withPartitions(ctx, states, commit.Version); err != nil {
		return nil, err
	}
	var files []format.DataFile
	seen := map[string]bool{}
	for _, f := range states {
		if seen[f.location] {
			continue
		}
		seen[f.location] = true
		file := format.DataFile{Path: f.location, Rows: schema.Unknown}
		// Values that a later change of the table has made unreadable stay unknown.
		if f.add != nil {
			file.Size, file.Rows = f.add.Size, numRecords(f.add.Stats)
			file.Partition, _ = s.shape.readPartition(f.add.PartitionValues, s.zone())
		} else if f.remove.PartitionValues != nil {
			file.Partition, _ = s.shape.readPartition(f.remove.PartitionValues, s.zone())
		}
		files = append(files, file)
	}
	return files, nil
}

// withPartitions replaces the removes of a commit that do not give their
// partition, as those of old writers do not, by the adds that they undo.
func (s *snapshot) withPartitions(ctx context.Context, states []fileState, version int64) ([]fileState, error) {
	bare := func(f fileState) bool { return f.remove != nil && f.remove.PartitionValues == nil }
	if len(s.shape.layout.Spec.Fields) == 0 || version == 0 || !slices.ContainsFunc(states, bare) {
		return states, nil
	}
	before, err := s.table.at(ctx, version-1)
	if err != nil {
		return nil, err
	}
	live, err := before.liveByLocation(ctx)
	for i, f := range states {
		if a := live[f.location]; a != nil && bare(f) {
			states[i].add = a
		}
	}
	return states, err
}

func (s *snapshot) liveByLocation(ctx context.Context) (map[string]*add, error) {
	live, err := s.live(ctx)
	adds := make(map[string]*add, len(live))
	for _, f := range live {
		adds[f.location] = f.add
	}
	return adds, err
}
