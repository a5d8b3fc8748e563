package both

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakeweir/lakeweir/internal/table/format"
)

// admit makes sure that the derived side is ours and current, and can follow the change.
func (t *Table) admit(ctx context.Context, base format.Snapshot, change *format.Change) (err error) {
	before, after := base.Layout(), base.Layout()
	if t.staysPlain(before, change) {
		return nil
	}
	if change.Define != nil {
		after, err = base.Propose(*change.Define)
	} else if change.Operation == format.Restore {
		after, err = base.Revert(ctx, change.Takes.Ref)
	}
	if err != nil {
		return err
	}
	if err := checkSymlinks(after); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.note(after)
	side := t.sideOf(after)
	if side == nil {
		return nil
	}
	if endsBoth(change) {
		_, err := side.Look(ctx)
		return err
	}
	converts := t.sideOf(before) == nil
	if converts {
		err = t.checkVacant(ctx, side, base.Ref(), after)
	} else {
		err = t.show(ctx, base)
	}
	// What cannot be shown must not stop the change that takes it away.
	mayMend := errors.Is(err, format.ErrUnsupported) && (len(change.Remove) > 0 || change.Takes != nil || change.Operation == format.Alter)
	if err != nil && !mayMend {
		return err
	}
	if err := accepts(side, after); err != nil {
		return err
	}
	arriving, err := t.arriving(ctx, base, change, converts || mayUncover(before, after))
	if err != nil {
		return err
	}
	t.remember(change)
	_, _, err = t.describe(ctx, after, slices.Concat(change.Add, dataFiles(arriving)))
	return cmp.Or(checkDeletes(arriving), err)
}

// staysPlain reports whether nothing is derived from the table, before a change or after.
func (t *Table) staysPlain(before *format.Layout, change *format.Change) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.note(before)
	d := change.Define
	return t.plain && (d == nil || d.Format != format.Both && d.Properties[symlinkProperty] == "")
}

// checkVacant makes sure that the place of a new derived side is nobody else's.
func (t *Table) checkVacant(ctx context.Context, side format.Derived, lead format.Ref, layout *format.Layout) error {
	view, err := side.Look(ctx)
	if err != nil {
		return err
	}
	shown := view.Shown()
	if shown.Ref == format.NoTable || shown.TableID == lead.TableID {
		return nil
	}
	// A rival may just have made the table, which the commit then finds out.
	latest, err := t.Latest(ctx)
	if err != nil || latest.Ref() != lead {
		return err
	}
	return fmt.Errorf("%s has the derived side of another table; if that table was dropped, remove its files", layout.Location)
}

// mayUncover reports whether a new field could have the name of a dropped one that is still in files.
func mayUncover(before, after *format.Layout) bool {
	return before != nil && after.Files.ForgottenFields && len(format.Evolution(before.Schema, after.Schema).Added) > 0
}

// arriving returns the files of earlier commits that the derived side gets with a change, or all.
func (t *Table) arriving(ctx context.Context, base format.Snapshot, change *format.Change, all bool) (files []format.LiveFile, err error) {
	if change.Takes != nil {
		if base, err = t.At(ctx, change.Takes.Number()); err != nil {
			return nil, err
		}
	} else if !all || base.Layout() == nil {
		return nil, nil
	}
	files, err = base.Files(ctx, format.FileQuery{})
	removed := byPath(change.Remove)
	return slices.DeleteFunc(files, func(f format.LiveFile) bool { return removed[f.Path] != nil }), err
}

// remember keeps what our writer knows of a change's files, which spares reading their footers.
func (t *Table) remember(change *format.Change) {
	clear(t.written)
	for _, file := range change.Add {
		if !change.Adopted && file.Stats != "" && len(file.RowGroups) > 0 {
			t.written[file.Path] = file
		}
	}
}

func accepts(side format.Derived, layout *format.Layout) error {
	return cmp.Or(format.CheckBoth(nil, layout.Schema, false), side.Accepts(layout))
}
