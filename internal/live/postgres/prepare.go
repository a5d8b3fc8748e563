package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/table"
)

// findings is the server as an attempt begins.
type findings struct {
	server
	slots       slots
	slot        slotState
	publication *publication
	history     history
	afresh      bool
}

// prepare checks everything, and finds out which tables the slot can bring up to date.
// If it is to be a new slot, the bookmark is left without a position.
func (a *attempt) prepare(ctx context.Context) error {
	found, err := a.claim(ctx)
	if err != nil {
		return err
	}
	if !found.afresh {
		if err := cmp.Or(a.checkSameChoice(), a.mark.checkSource(found.server, found.slot, found.publication)); err != nil {
			return err
		}
	}
	tables, err := a.survey(ctx, found)
	if err != nil {
		return err
	}
	if !found.afresh {
		if err := cmp.Or(a.crossFailover(a.mark, found.history), a.mark.checkPosition(found.server, found.slot)); err != nil {
			return err
		}
	}
	if !a.connected {
		if err := a.checkStart(ctx, found, tables); err != nil {
			return err
		}
		found.slots.warnOfIdle(a.Env.Log, a.mark.Slot)
	}
	if found.afresh && found.FreeSlots <= 0 && !found.slot.Here {
		return noSlot(found.slots, a.mark.Slot)
	}
	a.connected = true
	if found.afresh {
		return a.startAfresh(ctx, found, tables)
	}
	return a.resume(ctx, found)
}

// claim connects for replication, and keeps other processes from the root's slot.
func (a *attempt) claim(ctx context.Context) (found findings, err error) {
	if found.server, err = a.db.server(ctx); err != nil {
		return found, err
	}
	if a.mark, err = readBookmark(ctx, a.Env.Store, a.root.Folder); err != nil {
		return found, err
	}
	a.useBookmark()
	if found.publication, err = a.db.currentPublication(ctx); err != nil {
		return found, err
	}
	if err := found.check(found.publication.OID == 0 && !a.db.given); err != nil {
		return found, errors.Join(err, a.describeFaults(ctx))
	}
	if a.sender, err = a.db.connectSender(ctx); err != nil {
		return found, err
	}
	if a.mark, err = claimBookmark(ctx, a.Env.Store, a.root.Folder, a.sender); err != nil {
		return found, err
	}
	a.useBookmark()
	if found.server, found.slots, err = a.observe(ctx); err != nil {
		return found, err
	}
	if found.history, err = a.sender.history(ctx); err != nil {
		return found, err
	}
	if found.publication, err = a.db.currentPublication(ctx); err != nil {
		return found, err
	}
	found.slot, found.afresh = found.slots.named(a.mark.Slot), a.mark.Confirmed == 0 || a.CopyAgain
	return found, a.db.checkGiven(found.publication)
}

func (a *attempt) useBookmark() {
	a.db.publication, a.db.given = cmp.Or(a.selection.publication, a.mark.Slot), a.selection.publication != ""
}

// describeFaults adds what is wrong with the named tables to a first refusal.
func (a *attempt) describeFaults(ctx context.Context) error {
	if a.connected {
		return nil
	}
	tables, err := a.db.describe(ctx, a.selection.named...)
	all := []error{err}
	for _, d := range tables {
		all = append(all, d.lapse, d.denial)
	}
	return errors.Join(all...)
}

func nameOf(namespace table.Namespace) string {
	if namespace == nil {
		return ""
	}
	return namespace.Name()
}

// checkSameChoice refuses options under which the slot was not made.
func (a *attempt) checkSameChoice() error {
	switch was := a.mark; {
	case was.Publication != a.selection.publication && was.Publication == "":
		return option.Errorf("%s is followed with a publication of ours; leave out {publication}, or run once with {copy-again}", a.root.Folder)
	case was.Publication != a.selection.publication:
		return option.Errorf("%s is followed with {publication %s}; give that, or run once with {copy-again}", a.root.Folder, quote(was.Publication))
	case was.Namespace != "" && was.Namespace != nameOf(a.Namespace):
		return option.Errorf("%s is followed with {namespace %s}; give that, or run once with {copy-again}", a.root.Folder, was.Namespace)
	default:
		return nil
	}
}

// survey marks the tables that the slot cannot bring up to date, and describes them all.
func (a *attempt) survey(ctx context.Context, found findings) ([]*description, error) {
	if a.mark.Version == 1 {
		a.mark.Tables = map[string]int64{}
		for _, e := range found.publication.Tables {
			if name, err := ParseName(e.Name); err == nil {
				a.mark.Tables[name.String()] = 0
			}
		}
	}
	names := slices.Concat(a.selection.named, a.selection.described)
	for _, text := range slices.Sorted(maps.Keys(a.mark.Tables)) {
		name, err := ParseName(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.mark.location, err)
		}
		names = append(names, name)
	}
	if err := a.enlist(ctx, names); err != nil {
		return nil, err
	}
	tables, err := a.review(ctx)
	if err != nil {
		return nil, err
	}
	return tables, follow.Each(a.mirrors, func(m *mirror) error { return m.survey(ctx, a.mark, found.afresh) })
}

// resume records the tables that go on, as of the server's timeline.
func (a *attempt) resume(ctx context.Context, found findings) error {
	if err := a.sender.askForFailover(ctx, a.mark.Slot, found.slot); err != nil {
		return err
	}
	tables := map[string]int64{}
	for _, m := range a.mirrors {
		if m.stale == "" {
			tables[m.name.String()] = m.needed
		}
	}
	a.mark.Namespace = nameOf(a.Namespace)
	return a.mark.save(ctx, a.mark.Confirmed, tables)
}

// startAfresh leaves a publication and no slot.
func (a *attempt) startAfresh(ctx context.Context, found findings, tables []*description) error {
	mark, p := a.mark, found.publication
	if mark.saved && !mark.isOf(found.server) && !found.slot.Here {
		a.Env.Log.Warn(option.Errorf("if the former database is still there, run unfollow {slot %s} on it, or its log will grow", mark.Slot).Error())
		// The databases of one server share their slots' names.
		mark.Slot = newSlotName()
		if err := a.sender.lock(ctx, mark.Slot); err != nil {
			return err
		}
		a.useBookmark()
		if !a.db.given {
			p = &publication{}
		}
	}
	mark.System, mark.Database, mark.Namespace = found.System, found.Database, nameOf(a.Namespace)
	mark.Epoch, mark.Timeline = randomName(), found.history.current()
	mark.Publication, mark.PublicationOID = a.selection.publication, p.OID
	if err := mark.save(ctx, 0, nil); err != nil {
		return err
	}
	a.CopyAgain, a.unproven = false, true
	a.judge(ctx, tables)
	if a.db.given {
		return a.db.dropSlot(ctx, a.sender, mark.Slot)
	}
	if err := a.sender.dropSlot(ctx, mark.Slot); err != nil {
		return err
	}
	a.madePublication = a.madePublication || p.OID == 0
	return a.db.preparePublication(ctx, p)
}
