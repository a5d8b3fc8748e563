package parquet

import (
	"errors"
	"fmt"

	"github.com/lakeweir/lakeweir/internal/file/parquet/encode"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// extent is a part of the file that the footer points to. Either number is 0 if it is not given.
type extent struct{ offset, size int64 }

// maxIndexBytes bounds a page index or a bloom filter. A longer one is not used.
const maxIndexBytes = 128 << 20

func (f *File) holds(e extent) bool {
	return e.offset > 0 && e.size > 0 && e.size <= min(f.size-e.offset, maxIndexBytes)
}

// readExtent returns nil for a part that cannot be there.
func (f *File) readExtent(e extent) ([]byte, error) {
	if !f.holds(e) {
		return nil, nil
	}
	content := make([]byte, e.size)
	return content, readFullAt(f.from, content, e.offset)
}

// Page is what the page index says of one page of a column.
type Page struct {
	// End is the row of the row group at which the next page starts.
	End   int
	Stats schema.Stats
}

// Pages describes the pages of a top-level column, in the terms of Stats. It returns none
// unless the column is primitive, and has an index that agrees with the footer.
func (f *File) Pages(rowGroup, column int) ([]Page, error) {
	field := f.fields[column]
	if len(field.children) > 0 {
		return nil, nil
	}
	columnIndex, offsetIndex, err := f.readPageIndex(rowGroup, field.firstLeaf)
	if errors.Is(err, errIndexDamaged) {
		return nil, nil // the pages will tell
	}
	if err != nil {
		return nil, err
	}
	recorded, starts := parseColumnIndex(columnIndex), append(parsePageStarts(offsetIndex), f.groups[rowGroup].Rows)
	if len(recorded) < 2 || len(starts) != len(recorded)+1 || starts[0] != 0 {
		return nil, nil
	}
	pages := make([]Page, len(recorded))
	for i := range pages {
		if starts[i+1] <= starts[i] {
			return nil, nil
		}
		pages[i] = Page{End: int(starts[i+1]), Stats: f.trustedStats(field.firstLeaf, recorded[i], starts[i+1]-starts[i])}
	}
	return pages, nil
}

var errIndexDamaged = damaged("a page index does not match its checksum")

func (f *File) hasIndexSums() bool { return len(f.footer.indexSums) == len(f.groups)*len(f.leaves) }

func (f *File) readPageIndex(group, leaf int) (columnIndex, offsetIndex []byte, _ error) {
	chunk := &f.footer.groups[group].chunks[leaf]
	columnIndex, columnErr := f.readExtent(chunk.columnIndex)
	offsetIndex, offsetErr := f.readExtent(chunk.offsetIndex)
	if err := errors.Join(columnErr, offsetErr); err != nil {
		return nil, nil, err
	}
	if f.hasIndexSums() && encode.IndexSum(columnIndex, offsetIndex) != f.footer.indexSums[group*len(f.leaves)+leaf] {
		return nil, nil, errIndexDamaged
	}
	return columnIndex, offsetIndex, nil
}

// CheckIndexes returns an error if a bloom filter or a page index that we wrote is damaged.
func (f *File) CheckIndexes() error {
	for group := range f.groups {
		for leaf := range f.leaves {
			err := f.checkFilter(f.footer.groups[group].chunks[leaf].bloom)
			if err == nil && f.hasIndexSums() {
				_, _, err = f.readPageIndex(group, leaf)
			}
			if err != nil {
				return fmt.Errorf("column %q: %w", f.leaves[leaf].name, err)
			}
		}
	}
	return nil
}

// parseColumnIndex goes by the counts of nulls alone to tell a page without values. Writers
// that know nothing of a page have marked it as such, or have given it empty bounds.
func parseColumnIndex(encoded []byte) (pages []footerStatistics) {
	const maxPages = 1 << 20
	c := newThriftCursor(encoded)
	for id := range c.fields() {
		for i := range c.items() {
			switch {
			case id == 1 && i < maxPages:
				pages = append(pages, footerStatistics{nulls: schema.Unknown, nans: schema.Unknown})
			case i >= len(pages): // the histograms are longer
			case id == 2:
				pages[i].min = c.bytes()
			case id == 3:
				pages[i].max = c.bytes()
			case id == 5:
				pages[i].nulls = c.int64()
			case id == 8:
				pages[i].nans = c.int64()
			}
		}
	}
	if c.err != nil {
		return nil
	}
	for i := range pages {
		if len(pages[i].max) == 0 {
			pages[i].min, pages[i].max = nil, nil
		}
	}
	return pages
}

// parsePageStarts returns the first row of each page in an offset index.
func parsePageStarts(encoded []byte) (starts []int64) {
	c := newThriftCursor(encoded)
	for id := range c.fields() {
		if id != 1 {
			continue
		}
		for range c.items() {
			for id := range c.fields() {
				if id == 3 {
					starts = append(starts, c.int64())
				}
			}
		}
	}
	if c.err != nil {
		return nil
	}
	return starts
}
