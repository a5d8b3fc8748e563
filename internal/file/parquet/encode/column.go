package encode

import (
	"errors"
	"slices"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/format"

	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	pageRows = 1 << 15
	// dictionaryBytes is the size at which a dictionary is closed. The rest of
	// its chunk is plain.
	dictionaryBytes = 1 << 20
	// restingChunks is how many chunks go without a dictionary after one failed.
	restingChunks = 7
)

// column encodes one leaf, a chunk at a time.
type column struct {
	*node
	physical
	codec codec

	page       page
	chunk      chunk
	dictionary dictionary
	remaps     remaps
	filter     filter
	indexing   bool // the open page holds indices, not plain values
	proven     bool // the dictionary has passed its trial
	resting    int
	longPages  bool // of plain values, since they compress better so

	pageRatio, dictionaryRatio ratio
	total                      schema.Stats // of the finished chunks
}

// chunk is the finished pages of a column in the open row group.
type chunk struct {
	data           blocks
	pages          []pageSummary
	indexedPages   int
	dictionaryPage buffer // set by finish
	rows           int64
	uncompressed   int64
	stats          schema.Stats
	// lent holds the pages of a copied chunk, in place of data.
	lent [][]byte
	// statistics and columnIndex are encoded. A sealed copy comes with them.
	statistics, columnIndex []byte
	headerSum               uint32 // see the seal
	dictionaryHeader        int    // its length
	expands                 int    // the most bytes that an index stands for
}

func newColumn(n *node, p physical, pageCodec codec) *column {
	return &column{
		node: n, physical: p, codec: pageCodec,
		dictionary: dictionary{width: p.width}, indexing: p.kind != format.Boolean,
	}
}

// trialLength returns after how many values a dictionary is judged. Large
// batches promise a long chunk, in which a larger dictionary pays.
func trialLength(batchRows int) int { return min(max(batchRows/8, 512), pageRows/4) }

// room returns how many rows the column takes before it has something to decide.
func (c *column) room(batchRows int) int {
	if c.indexing && !c.proven {
		return min(pageRows-c.page.rows, trialLength(batchRows))
	}
	return c.stretch()*pageRows - c.page.rows
}

// stretch returns how many times the usual size the open page may have.
func (c *column) stretch() int {
	if c.longPages && !c.indexing {
		return 4
	}
	return 1
}

// weight returns about how many plain bytes some elements come to.
func (c *column) weight(data arrow.ArrayData, from, count int) int {
	switch {
	case c.width > 0:
		return c.width * count
	case data.DataType().ID() != arrow.DICTIONARY:
		return lengthBytes*count + totalLength(valuesOf[int32](data), selection{base: from, n: count})
	}
	source := data.Dictionary()
	if source.Len() == 0 {
		return count
	}
	offsets := valuesOf[int32](source)[source.Offset():][:source.Len()+1]
	if c.indexing && offsets[source.Len()]-offsets[0] <= dictionaryBytes/16 {
		return count
	}
	total := lengthBytes * count
	for _, index := range valuesOf[uint32](data)[from : from+count] {
		if int(index) < len(offsets)-1 { // A null's index is arbitrary.
			total += int(offsets[index+1] - offsets[index])
		}
	}
	return total
}

// add appends whole rows to the open page, and finishes the page if it is full.
func (c *column) add(s *scratch, data arrow.ArrayData, run slots) error {
	c.page.addLevels(run, c.maxDef)
	if run.n > 0 {
		if err := c.addValues(s, data, run); err != nil {
			return err
		}
	}
	if c.indexing && !c.dictionaryPromising(run.batchRows) {
		c.resting = restingChunks
		if err := c.stopIndexing(s); err != nil {
			return err
		}
	}
	if c.pageFull(run.batchRows) {
		return c.finishPage(s)
	}
	return nil
}

// pageFull keeps pages smaller for small batches, which suggest that many
// writers share the memory, until they have added up to a whole page.
func (c *column) pageFull(batchRows int) bool {
	const smallBatch = 2048
	rows, size := c.stretch()*pageRows, c.stretch()*c.codec.pageBytes/2
	if batchRows < smallBatch && c.chunk.rows < pageRows {
		rows, size = pageRows/4, c.codec.pageBytes/4
	}
	return c.page.rows >= rows || max(len(c.page.values), c.page.slots) >= size
}

func (c *column) addValues(s *scratch, data arrow.ArrayData, run slots) error {
	picked := run.selection
	if data.DataType().ID() == arrow.DICTIONARY {
		indices := valuesOf[int32](data)
		if picked.at == nil {
			indices = indices[picked.base:][:picked.n]
		} else {
			present := take[int32](s, picked.n)
			gather(present, indices, picked)
			indices = present
		}
		data = data.Dictionary()
		if data.NullN() > 0 {
			return errors.New("its dictionary holds a null; put nulls in the indices")
		}
		if c.indexing {
			if table := c.remaps.tableFor(data, c.largestRemap(run.batchRows)); table != nil {
				return c.addIndices(s, data, indices, table)
			}
		}
		picked = selection{base: data.Offset(), n: picked.n, at: indices}
	}
	if c.indexing {
		return c.index(s, view[uint32](c.page.values.extend(4*picked.n)), data, picked)
	}
	return c.appendPlain(&c.page.values, data, picked, c.width)
}

// index finds the selected values' numbers in the chunk's dictionary.
func (c *column) index(s *scratch, numbers []uint32, data arrow.ArrayData, picked selection) error {
	if c.width == 0 {
		c.dictionary.indexByteArrays(s, numbers, data, picked)
		return nil
	}
	s.values = s.values[:0]
	if err := c.appendPlain(&s.values, data, picked, c.width); err != nil {
		return err
	}
	c.dictionary.index(numbers, s.values)
	return nil
}

// dictionaryPromising judges a dictionary once, by how often values came back
// in its first page: among k equally likely values, n draws repeat about n²/2k times.
// Adjacent repeats do not count, since compression removes those anyway.
func (c *column) dictionaryPromising(batchRows int) bool {
	if len(c.dictionary.plain) > dictionaryBytes {
		return false
	}
	numbers := view[uint32](c.page.values)
	if c.proven || len(numbers) < trialLength(batchRows) && !c.pageFull(batchRows) {
		return true
	}
	c.proven = true
	draws := 1
	for i := 1; i < len(numbers); i++ {
		draws += int(min(numbers[i]^numbers[i-1], 1))
	}
	count := c.dictionary.count
	if count <= max(len(numbers)/16, 64) {
		return true
	}
	affordable := min(32*len(numbers), dictionaryBytes*count/len(c.dictionary.plain))
	return draws*draws <= 2*(draws-count)*affordable
}

// dictionaryPaid judges the dictionary of a chunk that has one page. It takes
// plain values to compress by half, and indices not at all.
func (c *column) dictionaryPaid() bool {
	const pageHeader = 24
	numbers := view[uint32](c.page.values)
	if len(numbers) == 0 {
		return false
	}
	saved := c.dictionary.plainSize(numbers) - len(c.dictionary.plain)
	return saved/2 > len(numbers)*c.dictionary.bitWidth()/8+pageHeader
}

// stopIndexing makes the rest of the chunk plain, and the open page too if
// nothing else needs the dictionary.
func (c *column) stopIndexing(s *scratch) error {
	numbers := view[uint32](c.page.values)
	if len(c.chunk.pages) == 0 && c.dictionary.plainSize(numbers) <= 2*dictionaryBytes {
		var plain buffer
		c.dictionary.appendEntries(&plain, numbers)
		c.page.values.free()
		c.page.values = plain
		c.dictionary.free()
	} else if err := c.finishPage(s); err != nil {
		return err
	}
	c.indexing, c.pageRatio = false, ratio{}
	c.dictionary.freeTable()
	c.remaps.free()
	return nil
}

// finish completes the chunk's pages.
func (c *column) finish(s *scratch) error {
	s.used = 0
	if c.chunk.lent != nil {
		return nil
	}
	if c.indexing && len(c.chunk.pages) == 0 && !c.dictionaryPaid() {
		if err := c.stopIndexing(s); err != nil {
			return err
		}
	}
	if err := c.finishPage(s); err != nil || c.chunk.indexedPages == 0 {
		return err
	}
	return c.finishDictionaryPage(s)
}

// drain writes the finished chunk, and starts the next.
func (c *column) drain(out *output) {
	out.write(c.chunk.dictionaryPage)
	for _, block := range slices.Concat(c.chunk.data.list, c.chunk.lent) {
		out.write(block)
	}
	merge(&c.total, c.chunk.stats)
	c.free()
	wasIndexing := c.indexing
	c.indexing, c.proven = c.resting == 0 && c.kind != format.Boolean, false
	c.resting = max(c.resting-1, 0)
	if c.indexing != wasIndexing {
		c.pageRatio = ratio{}
	}
}

func (c *column) free() {
	c.page.free()
	c.dictionary.free()
	c.remaps.free()
	c.chunk.data.free()
	c.chunk.dictionaryPage.free()
	c.chunk = chunk{}
}

func (c *column) held() int {
	const fixed = int(unsafe.Sizeof(column{}) + unsafe.Sizeof(node{}))
	return fixed + c.page.held() + c.dictionary.held() + c.remaps.held() + c.filter.held() + c.chunk.data.held +
		cap(c.chunk.pages)*int(unsafe.Sizeof(pageSummary{}))
}
