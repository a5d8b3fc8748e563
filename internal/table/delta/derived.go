package delta

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	// vectorFolder has a derived side's deletion vectors. Iceberg's removal of orphans
	// passes over a name that starts with an underscore.
	vectorFolder = "_vectors"
	// derivedRetention keeps a vacuum that ignores the protocol from taking Iceberg's metadata for
	// old rubbish. The feature vacuumProtocolCheck would shut deltalake out as a reader too.
	derivedRetention = "interval 5200 weeks"
)

// Derived implements format.Derived for a table that Iceberg leads. It is never
// partitioned: Iceberg's files hold every column, and their statistics prune as well.
type Derived struct{ table *Table }

// OpenDerived returns the Delta side of the Iceberg table in a folder.
func OpenDerived(st store.Store, location string) *Derived { return &Derived{Open(st, location)} }

// IsDerived reports whether a snapshot is of the Delta side of an Iceberg table.
func IsDerived(s format.Snapshot) bool {
	existing, ours := s.(*snapshot)
	return ours && existing.exists() && existing.protocol.supports(derivedFromIceberg)
}

// Look implements format.Derived.
func (d *Derived) Look(ctx context.Context) (format.View, error) {
	base, err := d.table.latest(ctx)
	if err != nil {
		return nil, err
	}
	v := &view{base: base, shown: format.Shown{Ref: format.NoTable}}
	if !base.exists() {
		return v, nil
	}
	last, err := base.commitEntry(ctx, base.version)
	if err != nil {
		return nil, err
	}
	if last.info.Own == nil || last.info.Own.Shows == nil {
		return nil, d.table.foreign("another engine has written " + last.Location)
	}
	v.shown, err = format.ParseShown(last.info.Own.Shows)
	return v, err
}

func (t *Table) foreign(what string) error {
	return fmt.Errorf("%s, but %w; copy any rows that only Delta shows, then remove %s, which is derived again", what, format.ErrForeignSide, t.inLog())
}

// Accepts implements format.Derived.
func (d *Derived) Accepts(lead *format.Layout) error {
	if lead.Schema.MaxID() > maxColumnID {
		return fmt.Errorf("field ids above %d are %w in Delta", maxColumnID, format.ErrUnsupported)
	}
	return nil
}

// Expire implements format.Derived.
func (d *Derived) Expire(ctx context.Context, options format.ExpireOptions) (*format.Expiry, error) {
	if exists, err := Exists(ctx, d.table.store, d.table.location); !exists {
		return &format.Expiry{Leftover: isLeftover}, err
	}
	return d.table.Expire(ctx, options)
}

// Forget implements format.Derived.
func (d *Derived) Forget(ctx context.Context, publishAfresh func() error) error {
	if err := publishAfresh(); err != nil {
		return err
	}
	s, err := d.table.latest(ctx)
	if err != nil {
		return err
	}
	if err := s.writeCheckpoint(ctx, nil); err != nil {
		return err
	}
	return s.forgetBefore(ctx, s.version)
}

// forgetBefore removes the log before the last checkpoint that is not after a version.
func (s *snapshot) forgetBefore(ctx context.Context, version int64) error {
	log, err := s.table.list(ctx, 0)
	if err != nil {
		return err
	}
	first := log.checkpointFor(version)
	if first == nil {
		return nil
	}
	earlier := slices.DeleteFunc(slices.Clone(log.files), func(f logFile) bool { return f.version >= first.version })
	return s.removeFromLog(ctx, earlier, forever)
}

// IsOfDerivedSide reports whether a path, relative to an Iceberg table's folder, is a vector of its Delta side.
func IsOfDerivedSide(relative string) bool { return strings.HasPrefix(relative, vectorFolder+"/") }

// Remove implements format.Derived.
func (d *Derived) Remove(ctx context.Context) error {
	for _, folder := range []string{logFolder, vectorFolder} {
		files, err := store.ListAll(ctx, d.table.store, store.Join(d.table.location, folder))
		if err != nil {
			return err
		}
		for _, file := range slices.Backward(files) {
			if err := d.table.store.Delete(ctx, file.Location); err != nil {
				return err
			}
		}
	}
	return nil
}

// view implements format.View.
type view struct {
	base  *snapshot
	shown format.Shown
}

func (v *view) Shown() format.Shown { return v.shown }

func (v *view) Files(ctx context.Context) ([]format.LiveFile, error) {
	files, err := v.base.Files(ctx, format.FileQuery{})
	return files, v.lostIfOutlived(ctx, err)
}

func (v *view) lostIfOutlived(ctx context.Context, err error) error {
	if v.base.outlived(ctx, err) {
		return format.ErrLostRace
	}
	return err
}

// Continues holds unless a field is now stored under another name, or in another type.
func (v *view) Continues(lead format.Snapshot) bool {
	if v.shown.TableID != lead.Ref().TableID || !v.base.exists() {
		return false
	}
	was := map[int]schema.Field{}
	for _, f := range v.base.shape.fields.All() {
		was[leadID(v.base.shape.notes[f.ID])] = f
	}
	continues := true
	structFields(schema.StructOf(lead.Layout().Schema...), func(f schema.Field) {
		old, had := was[f.ID]
		same := old.StoredName() == f.StoredName() && (f.Type.Nested() || format.ReadsInBoth(old.Type, f.Type))
		continues = continues && (!had || same)
	})
	return continues
}

// noteLeadID is a field's id on the leading side.
const noteLeadID = "lakeweir.iceberg-id"

func leadID(notes object) int {
	id, _ := wholeNumber(notes[noteLeadID])
	return int(id)
}

func (v *view) Publish(ctx context.Context, p *format.Publication) error {
	return v.lostIfOutlived(ctx, v.publish(ctx, p))
}

func (v *view) publish(ctx context.Context, p *format.Publication) error {
	base, t := v.base, v.base.table
	if base.exists() && v.shown.TableID != p.Lead.Ref().TableID {
		return t.foreign(t.inLog() + " shows another Iceberg table, which has or had this folder")
	}
	d := &draft{base: base, change: &p.Change, version: base.version + 1, adds: map[string]*add{}, beside: map[string][]byte{}}
	d.vectors.folder = vectorFolder
	if err := d.derive(ctx, p); err != nil {
		return err
	}
	d.change.Add = d.shape.ownFiles(p.Add)
	steps := []func(context.Context) error{d.removeFiles, d.addFiles, d.deleteRows}
	if p.Afresh && base.exists() {
		steps = append(steps, d.removeTheRest)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	d.info = d.commitInfo()
	d.info.Own.Shows, _ = marshal(format.ShownOf(p.Lead)) // It has only numbers and strings.
	body, err := d.encode()
	if err == nil {
		err = t.appendToLog(ctx, d, body)
	}
	if err != nil {
		return err
	}
	// The version is shown whatever becomes of these, and the next checkpoint makes up for them.
	if upkeep, _ := t.Tidy(ctx, format.Ref{Version: d.version}, false); upkeep.CheckpointWritten && d.version > format.KeptDerived {
		_ = base.forgetBefore(ctx, d.version-format.KeptDerived)
	}
	return nil
}

// removeTheRest removes each file of the base that the commit has not added again as it was.
func (d *draft) removeTheRest(ctx context.Context) error {
	live, err := d.base.live(ctx)
	for _, f := range live {
		if again := d.adds[f.location]; again == nil || again.Vector.id() != f.add.Vector.id() {
			_, removeErr := d.remove(ctx, f.location)
			err = errors.Join(err, removeErr)
		}
	}
	return err
}

// derive gives the draft the leading side's columns, and the least protocol that they and its files need.
func (d *draft) derive(ctx context.Context, p *format.Publication) (err error) {
	if err := d.chooseTime(ctx, false, false); err != nil {
		return err
	}
	needs := (&protocol{MinReaderVersion: 1, MinWriterVersion: listingWriter}).with(derivedFromIceberg)
	m := metadata{ID: derivedName("", "table "+p.ID), CreatedTime: d.now, Format: fileFormat{"parquet", map[string]string{}}, PartitionColumns: []string{}}
	if d.base.exists() {
		needs, m = d.base.protocol, *d.base.metadata
	}
	m.Configuration = properties{propFileRetention: derivedRetention}
	c := derivedColumns(p.Lead.Layout().Schema, needs.supports(columnMapping))
	if c.mapped {
		last := c.fields.MaxID()
		if d.base.exists() {
			last = max(last, int(d.base.shape.properties.number(propMaxColumnID, 0)))
		}
		m.Configuration[propMappingMode], m.Configuration[propMaxColumnID] = "name", strconv.Itoa(last)
		needs = needs.withListed(columnMapping)
	}
	if len(p.Deletes) > 0 || needs.supports(deletionVectors) {
		m.Configuration[propVectors] = "true"
		needs = needs.with(deletionVectors)
	}
	for _, f := range c.fields.All() {
		if f.Type.Kind == schema.Timestamp {
			needs = needs.with(timestampNtz)
		}
	}
	if format.HasVariant(c.fields) {
		needs = needs.with(variantType)
	}
	if p.Shredded {
		needs = needs.with(variantShredding)
	}
	if m.SchemaString, err = c.encode(); err != nil {
		return err
	}
	if needs != d.base.protocol {
		d.actions = append(d.actions, action{Protocol: needs})
	}
	if !reflect.DeepEqual(&m, d.base.metadata) {
		d.actions = append(d.actions, action{Metadata: &m})
	}
	d.shape, err = newShape(d.base.table.location, needs, &m, nil)
	return err
}

// derivedColumns maps columns only once a name calls for it.
func derivedColumns(fields schema.Schema, mapped bool) columns {
	c := columns{fields: fields, notes: map[int]object{}, mapped: mapped}
	for _, f := range fields.All() {
		c.mapped = c.mapped || f.Stored != "" || strings.ContainsAny(f.Name, unmappedNever)
	}
	structFields(schema.StructOf(fields...), func(f schema.Field) {
		notes := c.note(f.ID)
		notes[noteLeadID] = f.ID
		if f.Doc != "" {
			notes[noteComment] = f.Doc
		}
		if c.mapped {
			notes[noteID], notes[notePhysicalName] = f.ID, f.StoredName()
		}
	})
	return c
}

// ownFiles describes the leading side's files in the terms of a derived shape.
func (s *shape) ownFiles(files []format.DataFile) []format.DataFile {
	files = slices.Clone(files)
	for i := range files {
		lead, stats := files[i].Stats.Map(), make(map[int]schema.Stats, len(s.layout.Files.Stats))
		for _, id := range s.layout.Files.Stats {
			if known, found := lead[leadID(s.notes[id])]; found {
				stats[id] = known
			}
		}
		files[i].Stats, files[i].Partition, files[i].OrderID = schema.Pack(stats), nil, 0
	}
	return files
}
