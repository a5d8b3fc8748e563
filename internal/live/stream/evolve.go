package stream

import (
	"context"
	"slices"

	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/engine/project"
	"github.com/lakeweir/lakeweir/internal/op/alter"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Evolve gives the table the columns and fields that it lacks, and some guessed ones the
// types that they need, as project.Evolve and project.Refit say.
func (s *Stream) Evolve(ctx context.Context, given schema.Schema, needs map[string]schema.Type) error {
	if len(needs) > 0 {
		return s.refit(ctx, needs)
	}
	s.guesses.RLock()
	defer s.guesses.RUnlock()
	now, err := s.target.look(ctx)
	if err != nil {
		return err
	}
	request, err := commit.NewRequest(ctx, now.Snapshot, format.Alter, nil)
	if err != nil {
		return err
	}
	// Buffered rows follow new columns by themselves, so nothing has to be flushed first.
	_, err = commit.Run(ctx, now.Opened, request, func(_ context.Context, attempt commit.Attempt) (*format.Change, error) {
		layout := attempt.Snapshot.Layout()
		evolved, changed, err := project.Evolve(layout.Schema, declaredAsStored(given, layout.Schema))
		definition := layout.Definition()
		definition.Schema = evolved
		if changed {
			_, err = attempt.Snapshot.Propose(definition)
		}
		if err != nil {
			return nil, invalid(err)
		}
		if !changed {
			return nil, nil
		}
		return &format.Change{Define: &definition}, nil
	})
	if err == nil {
		_, err = s.target.look(ctx)
	}
	return err
}

// declaredAsStored keeps a guess from widening a column: every integer in text is guessed to be a long.
func declaredAsStored(given, stored []schema.Field) schema.Schema {
	held := slices.Clone(given)
	for i, field := range held {
		switch j := schema.Schema(stored).Index(field.Name); {
		case j < 0:
		case field.Type.Nested():
			held[i].Type.Fields = declaredAsStored(field.Type.Fields, stored[j].Type.Fields)
		case field.Guess != schema.Declared:
			held[i].Type = stored[j].Type
		}
	}
	return held
}

// refit leaves the new types guessed, so that a later value can widen them again.
func (s *Stream) refit(ctx context.Context, needs map[string]schema.Type) error {
	s.guesses.Lock()
	defer s.guesses.Unlock()
	now, err := s.target.look(ctx)
	if err != nil {
		return err
	}
	layout := now.shape.layout
	if err := project.CheckRefit(layout, needs); err != nil {
		return invalid(err)
	}
	var edits alter.Edits
	for i, column := range project.Refit(layout.Schema, needs) {
		if !column.Type.Equal(layout.Schema[i].Type) {
			edits.RetypeColumns = append(edits.RetypeColumns, schema.Schema{{Name: column.Name, Type: column.Type}}.String())
			edits.SetProperties = map[string]string{format.GuessedProperty: layout.Properties[format.GuessedProperty]}
		}
	}
	return s.Alter(ctx, edits)
}
