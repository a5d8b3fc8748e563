package update

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/batch"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Rows names rows by the path of their file, and their positions in it.
type Rows map[string]*dv.Set

// Of returns a file's set, which it adds if need be.
func (r Rows) Of(path string) *dv.Set {
	if r[path] == nil {
		r[path] = dv.Of()
	}
	return r[path]
}

// Merge adds other's rows, and shares no set with it.
func (r Rows) Merge(other Rows) {
	for path, set := range other {
		if set != nil && !set.IsEmpty() {
			r.Of(path).Or(set)
		}
	}
}

// Among returns those of the files that have one of the rows.
func (r Rows) Among(files []format.LiveFile) []format.LiveFile {
	return slices.DeleteFunc(slices.Clone(files), func(f format.LiveFile) bool { return r[f.Path] == nil })
}

// Add takes in rows of the files of a scan, and reports whether one was there before.
func (r Rows) Add(files []format.LiveFile, origins []scan.Origin) (repeated bool) {
	var set *dv.Set
	for i, origin := range origins {
		if i == 0 || origin.File() != origins[i-1].File() {
			set = r.Of(files[origin.File()].Path)
		}
		if !set.CheckedAdd(uint64(origin.Position())) {
			repeated = true
		}
	}
	return repeated
}

// MarshalJSON spells each set as the frame of a deletion vector.
func (r Rows) MarshalJSON() ([]byte, error) {
	frames := make(map[string][]byte, len(r))
	for path, set := range r {
		var err error
		if frames[path], err = dv.AppendFrame(nil, set); err != nil {
			return nil, err
		}
	}
	return json.Marshal(frames)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (r *Rows) UnmarshalJSON(data []byte) error {
	var frames map[string][]byte
	err := json.Unmarshal(data, &frames)
	*r = Rows{}
	for path, frame := range frames {
		if (*r)[path], err = dv.ParseFrame(frame); err != nil {
			return fmt.Errorf("the deleted rows of %s: %w", path, err)
		}
	}
	return err
}

// Pending returns a file that is not yet in the table as a scan takes it.
func Pending(file format.DataFile) format.LiveFile {
	return format.LiveFile{DataFile: file, FirstRowID: schema.Unknown}
}

// Without returns a file as a scan would read it if more rows were deleted. The
// result is not for a Change.
func Without(file format.LiveFile, rows *dv.Set) (format.LiveFile, error) {
	return file.Without(rows)
}

// Gone is what a file has lost so far.
type Gone struct {
	// Rows counts the file's rows, deleted or not.
	Rows int64
	// All adds to ByPosition the rows that equality deletes remove.
	ByPosition, All *dv.Set
}

// Left counts the live rows.
func (g Gone) Left() int64 { return g.Rows - int64(g.All.GetCardinality()) }

// GoneReader finds the deleted rows of files. It is safe for concurrent use.
type GoneReader struct{ live, all *scan.Scanner }

// NewGoneReader returns a reader for files of the layout.
func NewGoneReader(env table.Env, layout *format.Layout) (*GoneReader, error) {
	live, err := scan.New(env.Store, layout, scan.Options{Columns: []int{}, Origin: true, Budget: env.Budget})
	if err != nil {
		return nil, err
	}
	all, err := scan.New(env.Store, layout, scan.Options{KeepDeleted: true, Budget: env.Budget})
	return &GoneReader{live: live, all: all}, err
}

// Read opens the data file only if its rows are not counted, or equality deletes apply.
func (r *GoneReader) Read(ctx context.Context, file format.LiveFile) (g Gone, err error) {
	g.Rows = file.Rows
	if g.Rows == schema.Unknown {
		if g.Rows, err = r.all.Count(ctx, []format.LiveFile{file}, 1); err != nil {
			return g, err
		}
	}
	if g.ByPosition, err = r.live.Deleted(ctx, file); err != nil {
		return g, err
	}
	// Other writers' position deletes may point past the end.
	if !g.ByPosition.IsEmpty() && g.ByPosition.Maximum() >= uint64(g.Rows) {
		g.ByPosition.RemoveRange(uint64(g.Rows), min(g.ByPosition.Maximum(), math.MaxUint64-1)+1)
	}
	g.All = g.ByPosition
	if !slices.ContainsFunc(file.Deletes, func(d format.DeleteFile) bool { return d.Kind == format.Equality }) {
		return g, nil
	}
	g.All = dv.Of()
	err = r.live.ReadFile(ctx, file, func(rows arrow.RecordBatch) error {
		g.All.AddMany(batch.Values[uint64](rows.Column(0).Data()))
		return nil
	})
	g.All.Flip(0, uint64(g.Rows))
	return g, err
}
