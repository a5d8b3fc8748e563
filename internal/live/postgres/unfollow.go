package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/live/follow"
	"github.com/lakeweir/lakeweir/internal/live/root"
	"github.com/lakeweir/lakeweir/internal/op/alter"
	"github.com/lakeweir/lakeweir/internal/table"
)

// Removal is explained by postgres.DropOptions.
type Removal struct {
	Env       table.Env
	Root      string
	Namespace table.Namespace
	Slot      string
	DryRun    bool
}

// Remove drops a slot and its publication.
func Remove(ctx context.Context, url string, r Removal) (Slot, error) {
	config, err := parseURL(url)
	if err != nil {
		return Slot{}, err
	}
	return r.run(ctx, config)
}

// remover is a Removal with its connections.
type remover struct {
	Removal
	db     *database
	sender *sender
	slots  slots
}

func (r Removal) run(ctx context.Context, config *pgconn.Config) (Slot, error) {
	db, err := openDatabase(ctx, config)
	if err != nil {
		return Slot{}, err
	}
	defer db.close()
	s, err := db.connectSender(ctx)
	if err != nil {
		return Slot{}, err
	}
	defer s.close()
	all, err := db.slots(ctx)
	if err != nil {
		return Slot{}, err
	}
	remover := &remover{Removal: r, db: db, sender: s, slots: all}
	switch hasRoot := r.Root != "" || r.Namespace != nil; {
	case hasRoot && r.Slot != "":
		return Slot{}, option.Errorf("give a folder or {slot}, not both")
	case hasRoot:
		return remover.removeRoot(ctx)
	case r.Slot != "":
		return remover.removeSlot(ctx)
	default:
		return Slot{}, remover.withIdle(option.Errorf("give the folder that is followed into or, if that is gone, {slot NAME}"))
	}
}

func (r *remover) withIdle(err error) error {
	return errors.Join(append([]error{err}, r.slots.idle("")...)...)
}

func (r *remover) removeSlot(ctx context.Context) (Slot, error) {
	if !isOurSlot(r.Slot) {
		return Slot{}, r.withIdle(fmt.Errorf("%q is no slot of ours, whose names begin with %s; drop it with pg_drop_replication_slot", r.Slot, slotPrefix))
	}
	r.db.publication = r.Slot
	p, err := r.db.currentPublication(ctx)
	slot := r.slots.named(r.Slot)
	switch {
	case err != nil:
		return Slot{}, err
	case slot.Name == "" && p.OID == 0:
		return Slot{}, r.withIdle(fmt.Errorf("the server has no slot %s", r.Slot))
	case slot.Name != "" && !slot.Here:
		return Slot{}, fmt.Errorf("the slot %s is of the database %s; give that one's URL", r.Slot, slot.Database)
	}
	if err := r.sender.lock(ctx, r.Slot); err != nil {
		return Slot{}, err
	}
	return r.drop(ctx, r.Slot)
}

func (r *remover) drop(ctx context.Context, name string) (Slot, error) {
	if err := r.sender.checkAbandoned(ctx); err != nil {
		return Slot{}, err
	}
	slot := r.slots.named(name).Slot
	slot.Name = name
	if r.DryRun {
		return slot, nil
	}
	return slot, r.db.dropSlot(ctx, r.sender, name)
}

func (r *remover) removeRoot(ctx context.Context) (Slot, error) {
	folder, err := follow.Place{Env: r.Env, Folder: r.Root, Namespace: r.Namespace}.OwnFolder(ctx)
	if err != nil {
		return Slot{}, err
	}
	// No stream is opened, so any state folder will do.
	tables, err := root.New(r.Env, folder, "unused", r.Namespace)
	if err != nil {
		return Slot{}, err
	}
	mark, err := claimBookmark(ctx, r.Env.Store, tables.Folder, r.sender)
	if err != nil {
		return Slot{}, err
	}
	source, err := r.db.server(ctx)
	switch {
	case err != nil:
		return Slot{}, err
	case !mark.saved:
		return Slot{}, r.withIdle(fmt.Errorf("nothing is followed into %s", tables.Folder))
	case !mark.isOf(source) && !r.slots.named(mark.Slot).Here:
		return Slot{}, errors.New("the folder follows another server or database than this one; check the URL")
	case mark.Namespace != "" && mark.Namespace != nameOf(r.Namespace):
		return Slot{}, option.Errorf("%s is followed with {namespace %s}, whose tables would stay closed to other writers; "+
			"give that, or drop only the slot with {slot %s} in place of the folder", tables.Folder, mark.Namespace, mark.Slot)
	}
	slot, err := r.drop(ctx, mark.Slot)
	if err != nil || r.DryRun {
		return slot, err
	}
	for _, name := range mark.mirrors() {
		if err := release(ctx, tables, name); err != nil {
			return slot, fmt.Errorf("the slot is dropped, but %s is not yet open to other writers; run this again: %w", name, err)
		}
	}
	return slot, r.Env.Store.Delete(ctx, mark.location)
}

// release opens a mirror to other writers.
func release(ctx context.Context, tables *root.Root, text string) error {
	name, err := ParseName(text)
	if err != nil {
		return err
	}
	handle, err := tables.Table(ctx, name.folder())
	if err != nil {
		return err
	}
	opened, err := handle.LatestOrNew(ctx, "")
	if err != nil || !opened.Exists() {
		return err
	}
	_, err = alter.Table(ctx, opened, alter.Edits{UnsetProperties: []string{commit.MirrorProperty}})
	return err
}
