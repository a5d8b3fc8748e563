package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// draft is one attempt's spelling of a change.
type draft struct {
	base    *snapshot
	change  *format.Change
	version int64
	// now is the commit's time, in milliseconds.
	now int64
	// shape is the table's once the commit has landed.
	shape   *shape
	info    commitInfo
	actions []action
	vectors container
	// beside holds the files that the commit names and writes itself, by location.
	beside map[string][]byte
	// adds holds the add actions so far, by location.
	adds map[string]*add
	// live holds the base's files that the commit has not touched so far. It is
	// nil until needed.
	live map[string]*add
	// spellings holds, by partition, how all its removed files spell it, or nil.
	spellings map[string]partitionValues
	// restored is the version that a restore brings back, and restoreMetrics what Spark would say of that.
	restored       *snapshot
	restoreMetrics map[string]int64
}

func (s *snapshot) draft(ctx context.Context, change *format.Change) (*draft, error) {
	if err := s.Writable(); err != nil {
		return nil, err
	}
	d := &draft{base: s, change: change, version: s.version + 1, shape: s.shape, adds: map[string]*add{}, beside: map[string][]byte{}}
	steps := []func(context.Context) error{
		d.define, d.checkAllowed, d.addTokens, d.restoreFiles, d.removeFiles, d.addFiles, d.deleteRows, d.addFeed, d.assignRowIDs, d.raiseMarks,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	d.info = d.commitInfo()
	return d, nil
}

func (d *draft) encode() ([]byte, error) {
	info, err := marshal(d.info)
	if err != nil {
		return nil, err
	}
	var body bytes.Buffer
	// A buffer that grows holds a large commit three times over.
	body.Grow(lists.Sum(d.actions, action.encodedSize))
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	// commitInfo comes first, where readers of in-commit timestamps look for it.
	for _, a := range slices.Concat([]action{{CommitInfo: info}}, d.actions) {
		if err := encoder.Encode(a); err != nil {
			return nil, err
		}
	}
	return body.Bytes(), nil
}

// encodedSize estimates an action's line.
func (a action) encodedSize() int {
	const usual = 250
	if a.Add == nil {
		return usual
	}
	return usual + len(a.Add.Path) + len(a.Add.Stats) + strings.Count(a.Add.Stats, `"`)
}

func (d *draft) dataChange() bool { return d.change.Operation != format.Compact }

// define settles the table's shape and the commit's time, which depend on each other.
func (d *draft) define(ctx context.Context) (err error) {
	if d.change.Takes != nil {
		if d.restored, err = d.base.table.at(ctx, d.change.Takes.Version); err != nil {
			return err
		}
		if d.shape, err = d.base.revert(ctx, d.restored); err != nil {
			return err
		}
	} else if d.change.Define != nil {
		if d.shape, err = d.base.propose(*d.change.Define); err != nil {
			return err
		}
	} else if !d.base.exists() {
		return fmt.Errorf("there is no table at %s, and the commit does not define one", d.base.table.location)
	}
	timed := d.shape.active(inCommitTimestamp, propCommitTimes)
	startsTiming := timed && d.base.exists() && !d.base.shape.active(inCommitTimestamp, propCommitTimes)
	if err := d.chooseTime(ctx, timed, startsTiming); err != nil || d.shape == d.base.shape {
		return err
	}
	m := d.shape.metadata
	if !d.base.exists() {
		m.ID, m.CreatedTime = derivedName("", "table "+d.change.ID), d.now
	}
	if startsTiming {
		m.Configuration[propCommitTimesVersion] = strconv.FormatInt(d.version, 10)
		m.Configuration[propCommitTimesStart] = strconv.FormatInt(d.now, 10)
	} else if !timed {
		delete(m.Configuration, propCommitTimesVersion)
		delete(m.Configuration, propCommitTimesStart)
	}
	// Other engines fail when they race with either action, so neither is repeated.
	if !reflect.DeepEqual(d.shape.protocol, d.base.protocol) {
		d.actions = append(d.actions, action{Protocol: d.shape.protocol})
	}
	if !reflect.DeepEqual(m, d.base.metadata) {
		d.actions = append(d.actions, action{Metadata: m})
	}
	if d.restored != nil && !reflect.DeepEqual(d.shape.clustering, d.base.shape.clustering) {
		d.actions = append(d.actions, action{Domain: d.shape.clustering})
	}
	return nil
}

// chooseTime keeps the times of commits rising, whatever the clocks of their writers say.
func (d *draft) chooseTime(ctx context.Context, timed, startsTiming bool) error {
	d.now = time.Now().UnixMilli()
	if !d.base.exists() {
		return nil
	}
	if startsTiming {
		d.now = max(d.now, d.base.anchor.Modified.UnixMilli()+1)
	}
	previous, err := d.base.commitEntry(ctx, d.base.version)
	if errors.Is(err, errMissing) && !timed {
		return nil
	} else if err != nil {
		return err
	}
	// Only in-commit timestamps must follow a clock that is far ahead.
	if after := previous.millis() + 1; timed || after < d.now+time.Minute.Milliseconds() {
		d.now = max(d.now, after)
	}
	return nil
}

func (d *draft) checkAllowed(context.Context) error {
	layout, c := d.shape.layout, d.change
	removesRows := len(c.Remove) > 0 || slices.ContainsFunc(c.Deletes, func(deletes format.Deletes) bool {
		return deletes.File.Recorded != ""
	})
	switch {
	case c.TouchesFiles() && layout.Files.Obstacle.Err() != nil:
		return layout.Files.Obstacle.Err()
	case layout.AppendOnly && removesRows && d.dataChange():
		return fmt.Errorf("the table has %s set, so its rows cannot be changed or removed", propAppendOnly)
	case len(c.Deletes) > 0 && !layout.PositionDeletes:
		return fmt.Errorf("deleting rows by position is %w unless %s is true", format.ErrUnsupported, propVectors)
	case len(c.Add) > 0 && !storable(schema.StructOf(layout.Schema...)):
		return fmt.Errorf("writing to a table with void in a list or a map, or with a struct of nothing else, is %w",
			format.ErrUnsupported)
	default:
		return nil
	}
}

// storable reports whether a type keeps its form when its void fields are left out.
func storable(t schema.Type) bool {
	voids := 0
	for _, f := range t.Fields {
		if f.Type.Kind == schema.Void {
			voids++
		} else if !storable(f.Type) {
			return false
		}
	}
	return voids == 0 || t.Kind == schema.Struct && voids < len(t.Fields)
}

func (d *draft) loadLive(ctx context.Context) (err error) {
	if d.live == nil {
		d.live, err = d.base.liveByLocation(ctx)
	}
	return err
}

// remove adds the tombstone of a live file, and returns a copy of its add action.
func (d *draft) remove(ctx context.Context, location string) (add, error) {
	if err := d.loadLive(ctx); err != nil {
		return add{}, err
	}
	a := d.live[location]
	if a == nil {
		return add{}, fmt.Errorf("%s is not in version %d of the table, or the commit names it twice", location, d.base.version)
	}
	delete(d.live, location)
	old := *a
	if old.PartitionValues == nil {
		old.PartitionValues = partitionValues{}
	}
	d.actions = append(d.actions, action{Remove: &remove{
		Path: a.Path, DeletionTimestamp: d.now, DataChange: d.dataChange(),
		ExtendedFileMetadata: true, PartitionValues: old.PartitionValues, Size: &a.Size,
		Vector: a.Vector, BaseRowID: a.BaseRowID, DefaultRowCommitVersion: a.DefaultRowCommitVersion,
	}})
	return old, nil
}

func (d *draft) add(location string, a *add) {
	d.adds[location], d.actions = a, append(d.actions, action{Add: a})
}

func (d *draft) removeFiles(ctx context.Context) error {
	for i := range d.change.Remove {
		old, err := d.remove(ctx, d.change.Remove[i].Path)
		if err != nil {
			return err
		}
		d.noteSpelling(d.change.Remove[i].Partition, old.PartitionValues)
	}
	return nil
}

func (d *draft) addFiles(context.Context) error {
	fields := d.shape.statsFields()
	for i := range d.change.Add {
		file := &d.change.Add[i]
		values, err := d.spellPartition(file.Partition)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
		if d.adds[file.Path] != nil {
			return fmt.Errorf("the commit adds %s twice", file.Path)
		}
		a := &add{
			Path: recordPath(d.base.table.location, file.Path), PartitionValues: values,
			Size: file.Size, ModificationTime: d.now, DataChange: d.dataChange(),
		}
		if file.Rows != schema.Unknown {
			a.Stats = d.shape.writeStats(fields, file)
		}
		if file.OrderID != 0 {
			a.Tags = map[string]string{orderTag: strconv.Itoa(file.OrderID)}
		}
		d.add(file.Path, a)
	}
	return nil
}

// deleteRows gives files their new vectors. A file that was there before is
// removed with its old vector and added again, with all else that it had.
func (d *draft) deleteRows(ctx context.Context) error {
	for _, deletes := range d.change.Deletes {
		location := deletes.File.Path
		a := d.adds[location]
		if a == nil {
			old, err := d.remove(ctx, location)
			if err != nil {
				return err
			}
			a, old.DataChange = &old, d.dataChange()
			d.add(location, a)
		}
		rows, err := d.rowsOf(ctx, location, a)
		if err != nil {
			return err
		}
		if deletes.Rows.IsEmpty() || deletes.Rows.Maximum() >= uint64(rows) {
			return fmt.Errorf("%s has %d rows, and the positions to delete are not among them", location, rows)
		}
		if a.Vector, err = d.vectors.add(deletes.Rows); err != nil {
			return err
		}
		a.Stats = loosened(a.Stats, rows)
	}
	return nil
}

// rowsOf counts a file's rows, by its footer if the log has not.
func (d *draft) rowsOf(ctx context.Context, location string, a *add) (int64, error) {
	if rows := numRecords(a.Stats); rows != schema.Unknown {
		return rows, nil
	}
	return d.base.table.countRows(ctx, location)
}

func (d *draft) addFeed(context.Context) error {
	for i := range d.change.Feed {
		file := &d.change.Feed[i]
		values, err := d.spellPartition(file.Partition)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Path, err)
		}
		path := recordPath(d.base.table.location, file.Path)
		d.actions = append(d.actions, action{Feed: &feedFile{Path: path, PartitionValues: values, Size: file.Size}})
	}
	return nil
}
