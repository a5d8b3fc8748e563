package delta

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/lakeweir/lakeweir/internal/table/format"
)

// vacancy is a name that is free.
type vacancy struct {
	*snapshot
	named *Named
	// ctx is for Propose, which has to ask the catalog where the table would go.
	ctx context.Context
}

// Propose implements format.Snapshot.
func (v *vacancy) Propose(definition format.Definition) (*format.Layout, error) {
	t, err := v.named.reserve(v.ctx, &definition)
	if err != nil {
		return nil, err
	}
	return t.noTable().Propose(definition)
}

// Reenter gets the credentials of a place that was reserved earlier.
func (n *Named) Reenter(ctx context.Context, reservation *format.Reservation) error {
	_, err := n.entry.Reserve(ctx, reservation)
	return err
}

// reserve returns the place of a new table, and adds to its definition what the catalog asks for.
func (n *Named) reserve(ctx context.Context, d *format.Definition) (*Table, error) {
	reserved, err := n.entry.Reserve(ctx, d.Reservation)
	if err != nil {
		return nil, err
	}
	d.Impose(&reserved.Reservation)
	return n.tableAt(reserved), nil
}

func (n *Named) create(ctx context.Context, change *format.Change) (format.Commit, error) {
	if change.Define == nil {
		return format.Commit{}, fmt.Errorf("there is no table at %s, and the commit does not define one", n.name)
	}
	first := *change
	first.Define = new(*change.Define)
	t, err := n.reserve(ctx, first.Define)
	switch {
	case err != nil:
		return format.Commit{}, err
	case t.managed() != nil:
		return n.createManaged(ctx, t, &first)
	}
	return n.createExternal(ctx, t, &first)
}

// createExternal takes the name before it writes the log. Writers that race then agree
// on the folder, and a crash leaves no rows that the catalog does not know of.
func (n *Named) createExternal(ctx context.Context, reserved *Table, change *format.Change) (format.Commit, error) {
	d, err := reserved.noTable().draft(ctx, change)
	if err != nil {
		return format.Commit{}, err
	}
	occupied, createErr := Exists(ctx, reserved.store, reserved.location)
	if occupied {
		createErr = fmt.Errorf("another table has moved into %s meanwhile; write the rows again", reserved.location)
	}
	if createErr == nil {
		createErr = n.entry.Create(ctx, reserved.record.Load(), d.description())
	}
	t, err := n.find(ctx)
	switch {
	case err != nil:
		return format.Commit{}, err
	case t == nil:
		return format.Commit{}, cmp.Or(createErr, format.ErrLostRace)
	case t.location != reserved.location || t.managed() != nil:
		return format.Commit{}, format.ErrLostRace
	}
	landed, err := t.Commit(ctx, t.noTable(), change)
	if err == nil && createErr == nil {
		t.undescribed.Store(nil)
	}
	return landed, err
}

// createManaged writes the first commit into a folder that is this request's alone. It
// counts once the catalog gives that folder the name.
func (n *Named) createManaged(ctx context.Context, reserved *Table, change *format.Change) (format.Commit, error) {
	// An earlier attempt's commit stays as it is, since its request for the name may be on its way.
	landed, err := reserved.Commit(ctx, reserved.noTable(), change)
	earlier := errors.Is(err, format.ErrLostRace)
	if err != nil && !earlier {
		return format.Commit{}, err
	}
	s, err := reserved.at(ctx, 0)
	if err != nil {
		return format.Commit{}, inDoubt(err)
	}
	if s.tail[0].info.TxnID != change.ID {
		return format.Commit{}, fmt.Errorf("%s holds the first commit of another write", reserved.location)
	}
	createErr := n.entry.Create(ctx, reserved.record.Load(), s.description())
	t, err := n.find(ctx)
	switch {
	case createErr == nil && !earlier:
		return landed, nil
	case t != nil && t.location != reserved.location:
		createErr = format.ErrLostRace
	case t != nil || earlier || err != nil || errors.Is(createErr, format.ErrUnknownOutcome):
		return format.Commit{}, inDoubt(cmp.Or(createErr, err, errors.New("an earlier attempt has made the table")))
	}
	if err := reserved.store.Delete(context.WithoutCancel(ctx), reserved.publishedPath(0)); err != nil {
		return format.Commit{}, inDoubt(errors.Join(createErr, err))
	}
	return format.Commit{}, createErr
}

func inDoubt(err error) error {
	if errors.Is(err, format.ErrUnknownOutcome) {
		return err
	}
	return fmt.Errorf("%w: %w", format.ErrUnknownOutcome, err)
}
