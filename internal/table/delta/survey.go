package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// survey implements format.Survey.
type survey struct {
	base    *snapshot
	log     *listing
	columns []int
	// records has one for each commit, compacted range and checkpoint, oldest first.
	records []*record

	mu    sync.Mutex
	files map[string]*format.NamedFile
	// formerly has the table's metaData actions, by their columns.
	formerly map[string]*metadata
}

// record is what a part of the log says of files.
type record struct {
	logFile
	// checkpoint is set for one, and also for a tag's, and for a part or a sidecar that belongs to none.
	checkpoint *checkpoint
	mentions   []mention
	// info is a commit's line of commitInfo.
	info    []byte
	erasure bool
	// metadata is its metaData action, if it has one.
	metadata *metadata
}

// mention is an action that names a file.
type mention struct {
	location      string
	adds, removes bool
	// bounded says that it has statistics, and erased that an erasure has taken them.
	bounded, erased bool
}

// Survey implements format.Table.
func (t *Table) Survey(ctx context.Context, columns []int) (format.Survey, error) {
	s, err := t.latest(ctx)
	if err != nil {
		return nil, err
	}
	if !s.exists() {
		return nil, fmt.Errorf("there is no Delta table at %s", t.location)
	}
	if err := s.protocol.writable(); err != nil {
		return nil, err
	}
	if t.managed() != nil {
		return nil, fmt.Errorf("erasing from a table whose commits its catalog manages is %w, since its log is not ours to change; "+
			"delete the rows, and have the catalog purge them", format.ErrUnsupported)
	}
	v := &survey{base: s, columns: columns, files: map[string]*format.NamedFile{}, formerly: map[string]*metadata{}}
	err = v.listRecords(ctx)
	if err == nil {
		err = parallel.Each(ctx, fetchers, v.records, v.read)
	}
	if errors.Is(err, errMissing) {
		err = fmt.Errorf("%w: %w", format.ErrLostRace, err)
	}
	return v, err
}

func (v *survey) Snapshot() format.Snapshot { return v.base }

func (v *survey) Files() []format.NamedFile {
	return lists.Map(slices.Collect(maps.Values(v.files)), func(f *format.NamedFile) format.NamedFile { return *f })
}

func (v *survey) Layouts() (layouts []*format.Layout) {
	for _, m := range v.formerly {
		if former, err := newShape(v.base.table.location, v.base.protocol, m, nil); err == nil {
			layouts = append(layouts, former.layout)
		}
	}
	return layouts
}

func (v *survey) listRecords(ctx context.Context) (err error) {
	t := v.base.table
	stored, err := store.ListAll(ctx, t.store, t.inLog(sidecarFolder))
	if err != nil {
		return err
	}
	ofTags, err := store.ListAll(ctx, t.store, store.Join(t.location, format.TagsFolder))
	if err != nil {
		return err
	}
	if v.log, err = t.list(ctx, 0); err != nil {
		return err
	}
	used, err := sidecarsOf(ctx, v.log.checkpoints)
	if err != nil {
		return err
	}
	for _, c := range v.log.checkpoints {
		v.records = append(v.records, &record{logFile: c.parts[0], checkpoint: c})
		for _, part := range c.parts {
			used[part.Location] = true
		}
	}
	files := slices.Clone(v.log.files)
	for _, info := range slices.Concat(stored, ofTags) {
		if name := store.Base(info.Location); isSidecarName(name) || strings.HasSuffix(name, ".checkpoint.parquet") {
			files = append(files, logFile{Info: info, kind: checkpointFile, version: format.NoTable.Version})
		}
	}
	for _, f := range files {
		switch {
		case used[f.Location] || f.kind == checksumFile || f.Size == 0:
		case f.kind == checkpointFile:
			v.records = append(v.records, &record{logFile: f, checkpoint: &checkpoint{table: t, version: f.version, parts: []logFile{f}}})
		default:
			v.records = append(v.records, &record{logFile: f})
		}
	}
	v.records = slices.DeleteFunc(v.records, func(r *record) bool { return r.last > v.base.version })
	slices.SortStableFunc(v.records, func(a, b *record) int { return int(a.version - b.version) })
	return nil
}

func (v *survey) read(ctx context.Context, r *record) error {
	if r.checkpoint == nil {
		return v.readCommit(ctx, r)
	}
	state := newHead()
	if err := r.checkpoint.readHead(ctx, &state); err != nil {
		return err
	}
	v.noteMetadata(r, state.metadata)
	return r.checkpoint.streamed(ctx, func(f fileState) error {
		v.noteState(r, f, false)
		return nil
	})
}

func (v *survey) readCommit(ctx context.Context, r *record) error {
	t := v.base.table
	body, err := t.store.ReadAll(ctx, r.Location)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // a clean-up of the log came first
	}
	if err != nil {
		return err
	}
	e, err := parseEntry(r.logFile, body)
	if err != nil {
		return err
	}
	r.erasure = e.erases()
	for i := range e.others {
		v.noteMetadata(r, e.others[i].Metadata)
	}
	for line := range bytes.Lines(body) {
		if err := v.readLine(r, line); err != nil {
			return damaged(r.Location, err)
		}
	}
	return nil
}

func (v *survey) readLine(r *record, line []byte) error {
	if len(bytes.TrimSpace(line)) == 0 {
		return nil
	}
	var a action
	if err := json.Unmarshal(line, &a); err != nil {
		return err
	}
	if a.CommitInfo != nil {
		r.info = a.CommitInfo
	}
	states, err := v.base.table.appendStates(nil, &a, r.logFile)
	for _, f := range states {
		v.noteState(r, f, bytes.Contains(line, []byte("Values\\\"")))
	}
	if a.Feed == nil || err != nil {
		return err
	}
	location, err := resolvePath(v.base.table.location, a.Feed.Path)
	v.note(r, mention{location: location}, a.Feed.PartitionValues, nil)
	return err
}

// noteState is told whether a remove has bounds, which its struct leaves out.
func (v *survey) noteState(r *record, f fileState, bounded bool) {
	if f.add == nil {
		v.note(r, mention{location: f.location, removes: true, bounded: bounded}, f.remove.PartitionValues, nil)
		return
	}
	v.note(r, mention{location: f.location, adds: true, erased: f.add.erased()}, f.add.PartitionValues, f.add)
}

func (v *survey) note(r *record, m mention, values partitionValues, added *add) {
	v.mu.Lock()
	defer v.mu.Unlock()
	named := v.files[m.location]
	if named == nil && !strings.Contains(m.location, "/"+erasedFolder+"/") {
		shape := v.base.shape
		tuple, err := shape.readPartition(values, v.base.zone())
		named = &format.NamedFile{DataFile: format.DataFile{Path: m.location, Rows: schema.Unknown, Partition: tuple}}
		named.Unplaced = err != nil || len(values) != len(shape.partitionKeys) ||
			slices.ContainsFunc(shape.partitionKeys, func(key string) bool { _, has := values[key]; return !has })
		v.files[m.location] = named
	}
	if named != nil {
		m.location = named.Path // so that all mentions share one copy
		if added != nil && !m.erased && named.Stats == "" {
			named.Size, named.Rows = added.Size, numRecords(added.Stats)
			named.Stats = schema.PackOnly(v.base.shape.readStats(added), v.columns)
		}
	}
	r.mentions = append(r.mentions, m)
}

func (v *survey) noteMetadata(r *record, m *metadata) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if m != nil {
		r.metadata, v.formerly[m.SchemaString] = m, m
	}
}
