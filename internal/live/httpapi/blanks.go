package httpapi

import (
	"bytes"
	"context"

	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/file/input"
)

// fillBlanks types the fields that get their first value from an event's row.
func (b *batcher) fillBlanks(ctx context.Context, object []byte) error {
	if !project.HasUntyped(b.stream.Layout().Schema) {
		return nil
	}
	options := input.Options{Format: "jsonl", Stdin: bytes.NewReader(object), StdinName: "the row", Budget: b.env.Budget, Threads: 1}
	in, err := input.Open(ctx, b.env.Store, []string{"-"}, options)
	if err != nil {
		return Invalid(err)
	}
	defer in.Close()
	return b.stream.FillBlanks(ctx, in.Schema())
}

// fillBlanks types the fields that get their first values from a body, in any of its rows.
func (u *upload) fillBlanks(ctx context.Context) error {
	if !project.HasUntyped(u.stream.Layout().Schema) {
		return nil
	}
	if err := u.in.Survey(ctx); err != nil {
		return Invalid(err)
	}
	return u.stream.FillBlanks(ctx, u.in.Schema())
}
