package source

import (
	"context"
	"io"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/lists"
)

// Step is lent a batch, and lends emit any number of batches in its place. It is
// called concurrently.
type Step func(b Batch, emit func(Batch) error) error

// Map returns a source whose batches have been through a step.
func Map(from Source, step Step) Source { return mapped{from, step} }

type mapped struct {
	Source
	step Step
}

func (m mapped) Next(ctx context.Context) (Split, error) {
	split, err := m.Source.Next(ctx)
	if err != nil {
		return nil, err
	}
	return MapSplit(split, m.step), nil
}

// MapSplit is Map for one split.
func MapSplit(split Split, step Step) Split {
	return SplitFunc(func(ctx context.Context, emit func(Batch) error) error {
		return split.Read(ctx, func(b Batch) error { return step(b, emit) })
	})
}

// Size is that of a Sized.
func (m mapped) Size() int64 {
	if sized, ok := m.Source.(Sized); ok {
		return sized.Size()
	}
	return -1
}

// Of returns a source of the given splits. The size is that of a Sized.
func Of(description string, size int64, splits ...Split) Source {
	return &splitList{description: description, size: size, splits: splits}
}

type splitList struct {
	description string
	size        int64
	splits      []Split
}

func (l *splitList) Describe() string { return l.description }

func (l *splitList) Size() int64 { return l.size }

func (l *splitList) Next(context.Context) (Split, error) {
	if len(l.splits) == 0 {
		return nil, io.EOF
	}
	next := l.splits[0]
	l.splits = l.splits[1:]
	return next, nil
}

// Concat returns the rows of each source in turn.
func Concat(sources ...Source) Source { return &concatenation{sources: sources} }

type concatenation struct {
	sources []Source
	current int
}

func (c *concatenation) Describe() string {
	return strings.Join(lists.Map(c.sources, Source.Describe), ", then ")
}

func (c *concatenation) Next(ctx context.Context) (Split, error) {
	for ; c.current < len(c.sources); c.current++ {
		split, err := c.sources[c.current].Next(ctx)
		if !Ended(err) {
			return split, err
		}
	}
	return nil, io.EOF
}

// Each reads a whole source, in order, on the caller's goroutine.
func Each(ctx context.Context, from Source, emit func(Batch) error) error {
	for {
		split, err := from.Next(ctx)
		if Ended(err) {
			return nil
		}
		if err == nil {
			err = split.Read(ctx, emit)
		}
		if err != nil {
			return err
		}
	}
}
