package parquet

import "math/bits"

// RowSet holds rows of one row group, counted from its first, as a bit for each.
type RowSet []uint64

// NewRowSet returns an empty set for a row group of so many rows.
func NewRowSet(rows int64) RowSet { return make(RowSet, (rows+63)/64) }

// Add adds a row.
func (s RowSet) Add(row int) { s[row/64] |= 1 << (row % 64) }

// Has reports whether a row is in the set.
func (s RowSet) Has(row int) bool { return row/64 < len(s) && s[row/64]>>(row%64)&1 != 0 }

// AddRange adds the rows from start up to end.
func (s RowSet) AddRange(start, end int) {
	for i := start / 64; 64*i < end; i++ {
		s[i] |= between(start-64*i, end-64*i)
	}
}

// Subtract removes the rows of another set of the same row group.
func (s RowSet) Subtract(other RowSet) {
	for i, word := range other {
		s[i] &^= word
	}
}

// between returns the bits of a word from start up to end, which may lie outside it.
func between(start, end int) uint64 {
	const all = ^uint64(0)
	return all << max(start, 0) &^ (all << end)
}

// Count returns the number of rows from start up to end.
func (s RowSet) Count(start, end int) (count int) {
	end = min(end, 64*len(s))
	if start >= end {
		return 0
	}
	words := s[start/64 : (end+63)/64]
	for _, word := range words {
		count += bits.OnesCount64(word)
	}
	before, after := words[0]&between(0, start%64), words[len(words)-1]&between((end-1)%64+1, 64)
	return count - bits.OnesCount64(before) - bits.OnesCount64(after)
}

// Len returns the number of rows.
func (s RowSet) Len() int { return s.Count(0, 64*len(s)) }

// AppendNext appends the first n rows from start on, as their distances from start.
func (s RowSet) AppendNext(to []int32, start, n int) []int32 {
	n += len(to)
	for i, wanted := start/64, between(start%64, 64); len(to) < n; i, wanted = i+1, between(0, 64) {
		for word := s[i] & wanted; word != 0 && len(to) < n; word &= word - 1 {
			to = append(to, int32(64*i+bits.TrailingZeros64(word)-start))
		}
	}
	return to
}

// end returns the row after the last.
func (s RowSet) end() int {
	for i := len(s) - 1; i >= 0; i-- {
		if s[i] != 0 {
			return 64*i + bits.Len64(s[i])
		}
	}
	return 0
}
