package delta

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Entry is the name of a table in a catalog. It is safe for concurrent use.
type Entry interface {
	// Store returns the store of the table's files.
	Store() store.Store
	// Load returns what the catalog knows of the table now, or nil if the name is free.
	Load(ctx context.Context) (*Record, error)
	// Reserve says where a new table goes. Given an earlier answer, maybe from another
	// process, it takes that up again.
	Reserve(ctx context.Context, earlier *format.Reservation) (*Record, error)
	// Create gives the name to a table. Only after format.ErrUnknownOutcome may a
	// request that failed still take effect.
	Create(ctx context.Context, reserved *Record, table *Description) error
	// Describe passes on a change to a table that the catalog does not manage.
	Describe(ctx context.Context, record *Record, before, after *Description) error
}

// Record is a catalog's word on a table. It never changes.
type Record struct {
	// Reservation has the table's canonical location, and the catalog's own id for it.
	format.Reservation
	// ReadOnly is nil, or why the catalog lets nothing be written.
	ReadOnly error
	// Managed is nil unless the catalog decides which commit comes next.
	Managed *Managed
}

// Named is the table that a catalog knows, or will know, by a name. It follows the
// name to whichever folder the catalog gives.
type Named struct {
	name  string
	entry Entry
	zone  *time.Location

	mu      sync.Mutex
	current *Table
}

var _ format.Table = (*Named)(nil)

// OpenEntry does no I/O.
func OpenEntry(name string, entry Entry) *Named { return &Named{name: name, entry: entry} }

// ReadIn is Table.ReadIn.
func (n *Named) ReadIn(zone *time.Location) { n.zone = zone }

// Location implements format.Table. It is the table's name until the table has been read.
func (n *Named) Location() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.current == nil {
		return n.name
	}
	return n.current.location
}

// Store implements format.Table.
func (n *Named) Store() store.Store { return n.entry.Store() }

func (n *Named) tableAt(record *Record) *Table {
	t := Open(n.entry.Store(), record.Location).ReadIn(n.zone)
	t.record.Store(record)
	return t
}

// follow returns the table of a record, with all that has been read of it.
func (n *Named) follow(record *Record) *Table {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.current == nil || !n.current.learn(record) {
		n.current = n.tableAt(record)
	}
	return n.current
}

// find returns nil where the name is free.
func (n *Named) find(ctx context.Context) (*Table, error) {
	record, err := n.entry.Load(ctx)
	if record == nil {
		return nil, err
	}
	return n.follow(record), nil
}

func (n *Named) existing(ctx context.Context) (*Table, error) {
	t, err := n.find(ctx)
	if t == nil && err == nil {
		err = fmt.Errorf("there is no table at %s", n.name)
	}
	return t, err
}

// holding returns the table that has taken a commit, mostly without a request.
func (n *Named) holding(ctx context.Context) (*Table, error) {
	n.mu.Lock()
	t := n.current
	n.mu.Unlock()
	if t != nil {
		return t, nil
	}
	return n.existing(ctx)
}

// Latest implements format.Table.
func (n *Named) Latest(ctx context.Context) (format.Snapshot, error) {
	t, err := n.find(ctx)
	switch {
	case err != nil:
		return nil, err
	case t == nil:
		return &vacancy{snapshot: Open(n.Store(), n.name).noTable(), named: n, ctx: context.WithoutCancel(ctx)}, nil
	}
	return t.Latest(ctx)
}

// At implements format.Table.
func (n *Named) At(ctx context.Context, version int64) (format.Snapshot, error) {
	t, err := n.existing(ctx)
	if err != nil {
		return nil, err
	}
	return t.At(ctx, version)
}

// AsOf implements format.Table.
func (n *Named) AsOf(ctx context.Context, moment time.Time) (format.Snapshot, error) {
	t, err := n.existing(ctx)
	if err != nil {
		return nil, err
	}
	return t.AsOf(ctx, moment)
}

// Commit implements format.Table.
func (n *Named) Commit(ctx context.Context, base format.Snapshot, change *format.Change) (format.Commit, error) {
	switch base := base.(type) {
	case *vacancy:
		return n.create(ctx, change)
	case *snapshot:
		return base.table.Commit(ctx, base, change)
	}
	return format.Commit{}, errOtherTable
}

// Confirm implements format.Table.
func (n *Named) Confirm(ctx context.Context, commit format.Ref) error {
	t, err := n.holding(ctx)
	if err != nil {
		return err
	}
	// No Tidy follows a commit that was found again. It stands whether or not these fail.
	_, _ = t.publishRatified(ctx), n.describe(ctx, t)
	return t.Confirm(ctx, commit)
}

// Tidy implements format.Table.
func (n *Named) Tidy(ctx context.Context, commit format.Ref, force bool) (format.Upkeep, error) {
	t, err := n.holding(ctx)
	if err == nil {
		err = t.publishRatified(ctx)
	}
	if err != nil {
		return format.Upkeep{}, err
	}
	upkeep, err := t.Tidy(ctx, commit, force)
	return upkeep, errors.Join(err, n.describe(ctx, t))
}

// describe tells the catalog if we have defined a table anew.
func (n *Named) describe(ctx context.Context, t *Table) error {
	before := t.undescribed.Swap(nil)
	if before == nil {
		return nil
	}
	s, err := t.latest(ctx)
	if err == nil {
		err = n.entry.Describe(ctx, t.record.Load(), before, s.description())
	}
	if err != nil {
		t.undescribed.Store(before)
		return fmt.Errorf("the catalog still lists the former columns and properties of %s: %w", n.name, err)
	}
	return nil
}

// Expire implements format.Table.
func (n *Named) Expire(ctx context.Context, options format.ExpireOptions) (*format.Expiry, error) {
	t, err := n.existing(ctx)
	if err != nil {
		return nil, err
	}
	return t.Expire(ctx, options)
}

// Survey implements format.Table.
func (n *Named) Survey(ctx context.Context, columns []int) (format.Survey, error) {
	t, err := n.existing(ctx)
	if err != nil {
		return nil, err
	}
	return t.Survey(ctx, columns)
}

// Refs implements format.Table.
func (n *Named) Refs(ctx context.Context) ([]format.NamedRef, error) {
	t, err := n.existing(ctx)
	if err != nil {
		return nil, err
	}
	return t.Refs(ctx)
}

// SetRef implements format.Table.
func (n *Named) SetRef(ctx context.Context, ref format.NamedRef) error {
	t, err := n.existing(ctx)
	if err != nil {
		return err
	}
	if m := t.managed(); m != nil && !m.Permits.Vacuum {
		return fmt.Errorf("a tag is %w for this table: only its catalog removes old files, and would remove the tag's too", format.ErrUnsupported)
	}
	if err := t.record.Load().ReadOnly; err != nil {
		return err
	}
	return t.SetRef(ctx, ref)
}

// DropRef implements format.Table.
func (n *Named) DropRef(ctx context.Context, name string, kind format.RefKind) error {
	t, err := n.existing(ctx)
	if err != nil {
		return err
	}
	return t.DropRef(ctx, name, kind)
}

// OnBranch implements format.Table.
func (n *Named) OnBranch(name string) (format.Table, error) {
	if name == format.MainBranch {
		return n, nil
	}
	return nil, errNoBranches
}
