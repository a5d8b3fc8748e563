package encode

import (
	"fmt"
	"sync"
)

// zstdLibrary appends a frame. It keeps its state from one call to the next.
type zstdLibrary func(dst *buffer, src []byte, level int) error

// zstdEncoder is the state that compressing one page needs.
type zstdEncoder struct {
	library zstdLibrary
	frameWriter
}

var zstdEncoders = sync.Pool{New: func() any { return &zstdEncoder{library: newZstdLibrary()} }}

// method is a way to make a frame. They are listed from the quickest.
type method int

const (
	byRecords method = iota
	byLiterals
	byQuickSearch
	byWideSearch
	byUsualSearch // as other writers do
	methods
)

// compressZstd follows the advice, unless a level is given.
func compressZstd(dst *buffer, src []byte, content shape, level int, advice *advice) (err error) {
	const leastAdvised = 4 << 10
	e, _ := zstdEncoders.Get().(*zstdEncoder)
	defer zstdEncoders.Put(e)
	switch {
	case level > 0:
		err = e.library(dst, src, level)
	case advice == nil || !content.plain || len(src) < leastAdvised:
		_, err = e.try(byQuickSearch, dst, src, content)
	default:
		err = e.advised(dst, src, content, advice)
	}
	if err != nil {
		return fmt.Errorf("compress with zstd: %w", err)
	}
	return nil
}

// try appends a frame, unless the method does not suit the page.
func (e *zstdEncoder) try(m method, dst *buffer, src []byte, content shape) (suits bool, err error) {
	switch m {
	case byRecords:
		found := recordsIn(src, content)
		if found.count > 0 {
			e.ofRecords(dst, src, found)
		}
		return found.count > 0, nil
	case byLiterals:
		// Among numbers a search that finds nothing is as quick.
		if content.texts > 0 {
			e.ofLiterals(dst, src)
		}
		return content.texts > 0, nil
	case byQuickSearch:
		return true, e.library(dst, src, 1)
	case byWideSearch:
		return true, e.library(dst, src, 2)
	default:
		return true, e.library(dst, src, 3)
	}
}

func (e *zstdEncoder) advised(dst *buffer, src []byte, content shape, advice *advice) error {
	known, due := advice.next(len(src))
	if due {
		return e.trial(dst, src, content, advice)
	}
	start := len(*dst)
	for m := range methods {
		if !advice.allows(known, m) {
			continue
		}
		if suits, err := e.try(m, dst, src, content); suits {
			advice.record(known, m, len(src), len(*dst)-start)
			return err
		}
	}
	return nil
}

// trial tries every method, and keeps the smallest frame.
func (e *zstdEncoder) trial(dst *buffer, src []byte, content shape, advice *advice) error {
	var found ratios
	start, kept := len(*dst), 0
	for m := range methods {
		suits, err := e.try(m, dst, src, content)
		if err != nil {
			return err
		}
		if !suits {
			continue
		}
		frame := (*dst)[start+kept:]
		found[m] = float64(len(frame)) / float64(len(src))
		if kept == 0 || len(frame) < kept {
			kept = copy((*dst)[start:], frame)
		}
		*dst = (*dst)[:start+kept]
	}
	advice.learn(found)
	return nil
}
