package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/envelope"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Delta has no tags, so ours are files in format.TagsFolder. Each comes with a checkpoint of
// its version, which therefore outlives the log, whoever cleans that.
const (
	tagKind   = "tag"
	tagSuffix = ".tag"
)

var errNoBranches = fmt.Errorf("branches are %w in Delta; check a write before it commits, or use Iceberg", format.ErrUnsupported)

type tag struct {
	Name    string    `json:"name"`
	TableID string    `json:"table_id"`
	Version int64     `json:"version"`
	Time    time.Time `json:"time"`
	// Checkpoint is a name in the same folder.
	Checkpoint string `json:"checkpoint"`
	// Positions are whole, since the log would be needed to tell what a RESTORE has undone.
	Positions []format.Position `json:"positions,omitempty"`
}

func (g *tag) ref() format.Ref { return format.Ref{TableID: g.TableID, Version: g.Version} }

func (t *Table) inTags(name string) string { return store.Join(t.location, format.TagsFolder, name) }

// tagPath takes any name, and tells a table's tags from those of one that was there before.
func (t *Table) tagPath(tableID, name string) string {
	return t.inTags(derivedName("", tableID+" "+name) + tagSuffix)
}

// OnBranch implements format.Table.
func (t *Table) OnBranch(name string) (format.Table, error) {
	if name == format.MainBranch {
		return t, nil
	}
	return nil, errNoBranches
}

// Refs implements format.Table.
func (t *Table) Refs(ctx context.Context) ([]format.NamedRef, error) {
	latest, err := t.latest(ctx)
	if err != nil {
		return nil, err
	}
	tags, err := latest.tags(ctx)
	return lists.Map(tags, func(g *tag) format.NamedRef {
		return format.NamedRef{Name: g.Name, Kind: format.Tag, Ref: g.ref(), Time: g.Time}
	}), err
}

// tags returns the table's present ones, by name.
func (s *snapshot) tags(ctx context.Context) ([]*tag, error) {
	var locations []string
	for info, err := range s.table.store.List(ctx, store.Join(s.table.location, format.TagsFolder), store.ListOptions{}) {
		if err != nil {
			return nil, err
		}
		if strings.HasSuffix(info.Location, tagSuffix) {
			locations = append(locations, info.Location)
		}
	}
	tags, err := parallel.Map(ctx, fetchers, locations, s.table.readTag)
	if err != nil {
		return nil, err
	}
	tags = slices.DeleteFunc(tags, func(g *tag) bool { return g == nil || g.TableID != s.Ref().TableID })
	slices.SortFunc(tags, func(a, b *tag) int { return strings.Compare(a.Name, b.Name) })
	return tags, nil
}

// readTag returns nil if there is none.
func (t *Table) readTag(ctx context.Context, location string) (*tag, error) {
	body, err := t.store.ReadAll(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var found tag
	if err := envelope.Open(tagKind, body, &found); err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	return &found, nil
}

// SetRef implements format.Table.
func (t *Table) SetRef(ctx context.Context, ref format.NamedRef) error {
	if ref.Kind != format.Tag {
		return errNoBranches
	}
	location := t.tagPath(ref.TableID, ref.Name)
	switch taken, err := t.readTag(ctx, location); {
	case err != nil:
		return err
	case taken != nil && taken.Version == ref.Version:
		return t.store.Sync(ctx, location)
	case taken != nil:
		return fmt.Errorf("%w: %q is a tag of another version", format.ErrRefTaken, ref.Name)
	}
	made, err := t.makeTag(ctx, ref)
	if err != nil {
		return err
	}
	body, err := envelope.Seal(tagKind, made)
	if err != nil {
		return err
	}
	// The checkpoint of a tag that loses is an orphan for vacuum: the winner may be this request, repeated.
	switch err := t.store.PutIfAbsent(ctx, location, body); {
	case errors.Is(err, fs.ErrExist):
		return format.ErrLostRace
	case err != nil && !errors.Is(err, store.ErrNoConditionalWrite):
		return fmt.Errorf("%w: %w", format.ErrUnknownOutcome, err)
	default:
		return err
	}
}

// makeTag describes a version, and writes its checkpoint.
func (t *Table) makeTag(ctx context.Context, ref format.NamedRef) (*tag, error) {
	s, err := t.at(ctx, ref.Version)
	if err != nil {
		return nil, err
	}
	// An unknown feature may need more than a checkpoint of ours holds.
	if err := s.protocol.writable(); err != nil {
		return nil, err
	}
	made := &tag{Name: ref.Name, TableID: ref.TableID, Version: ref.Version, Checkpoint: uuid.NewString() + ".checkpoint.parquet"}
	if made.Time, err = s.committed(ctx); err != nil {
		return nil, err
	}
	made.Positions, err = lists.TryMap(s.Apps(), func(app string) (format.Position, error) { return s.Position(ctx, app) })
	if err != nil {
		return nil, err
	}
	body, _, err := s.encodeCheckpoint(ctx, func(string) bool { return false })
	if err != nil {
		return nil, err
	}
	return made, t.store.Put(ctx, t.inTags(made.Checkpoint), body)
}

// committed returns when the snapshot's version was made.
func (s *snapshot) committed(ctx context.Context) (time.Time, error) {
	if s.tag != nil {
		return s.tag.Time, nil
	}
	e, err := s.commitEntry(ctx, s.version)
	if errors.Is(err, errMissing) {
		return s.anchor.Modified.UTC(), nil
	}
	if err != nil {
		return time.Time{}, err
	}
	return time.UnixMilli(e.millis()).UTC(), nil
}

// DropRef implements format.Table.
func (t *Table) DropRef(ctx context.Context, name string, kind format.RefKind) error {
	if kind != format.Tag {
		return errNoBranches
	}
	latest, err := t.latest(ctx)
	if err != nil {
		return err
	}
	location := t.tagPath(latest.Ref().TableID, name)
	found, err := t.readTag(ctx, location)
	if err != nil {
		return err
	}
	if found == nil {
		return format.ErrNoRef
	}
	// The checkpoint stays for vacuum. A reader may have it open, and a crash may bring the tag back.
	return t.store.Delete(ctx, location)
}

// tagged returns a version as a tag keeps it, or nil.
func (t *Table) tagged(ctx context.Context, version int64) (*snapshot, error) {
	latest, err := t.latest(ctx)
	if err != nil {
		return nil, err
	}
	tags, err := latest.tags(ctx)
	if i := slices.IndexFunc(tags, func(g *tag) bool { return g.Version == version }); i >= 0 {
		return t.openTag(ctx, tags[i])
	}
	return nil, err
}

func (t *Table) openTag(ctx context.Context, g *tag) (*snapshot, error) {
	info, err := t.store.Stat(ctx, t.inTags(g.Checkpoint))
	if err != nil {
		return nil, fmt.Errorf("the checkpoint of the tag %q: %w; delete the tag with `lakeweir tag`", g.Name, err)
	}
	part := logFile{Info: info, kind: checkpointFile, version: g.Version, last: g.Version, parts: 1}
	s := &snapshot{table: t, version: g.Version, tag: g, head: newHead()}
	s.checkpoint = &checkpoint{table: t, version: g.Version, parts: []logFile{part}}
	if err := s.checkpoint.readHead(ctx, &s.head); err != nil {
		return nil, err
	}
	return s, s.extend(t.listingOf(nil), nil)
}

func (g *tag) position(app string) format.Position {
	if i := slices.IndexFunc(g.Positions, func(p format.Position) bool { return p.App == app }); i >= 0 {
		return g.Positions[i]
	}
	return format.NoPosition(app)
}

// addTags marks all that tagged versions need.
func (u *usage) addTags(ctx context.Context, s *snapshot) error {
	tags, err := s.tags(ctx)
	if err != nil {
		return err
	}
	for _, g := range tags {
		u.mark(u.table.tagPath(g.TableID, g.Name), true)
		u.mark(u.table.inTags(g.Checkpoint), true)
		kept, err := u.table.openTag(ctx, g)
		if err != nil {
			return err
		}
		if err := u.addWhole(ctx, kept); err != nil {
			return err
		}
	}
	return nil
}

// addWhole marks the live files of a version, and the files of its positions.
func (u *usage) addWhole(ctx context.Context, s *snapshot) error {
	for _, app := range s.Apps() {
		position, err := s.Position(ctx, app)
		if err != nil {
			return err
		}
		for _, name := range position.Files {
			u.mark(store.Join(u.table.location, format.PositionsFolder, name), true)
		}
		if file := s.txns[positionPrefix+app]; file != nil && file.Version != plainPosition {
			u.mark(u.table.positionPath(file.Version), true)
		}
	}
	return s.reconcile(ctx, (*checkpoint).streamed, func(f fileState) error { return u.markFile(f, f.add != nil) })
}
