package lakeweir

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Snapshot is a table at one version. It never changes, and is safe for
// concurrent use. It can be read until a vacuum expires that version.
type Snapshot struct{ opened table.Opened }

// Snapshot returns the table's current version.
func (t *Table) Snapshot(ctx context.Context) (*Snapshot, error) {
	return snapshotOf(t.handle().Latest(ctx))
}

// SnapshotAt returns an earlier version. An Iceberg snapshot id serves too.
func (t *Table) SnapshotAt(ctx context.Context, version int64) (*Snapshot, error) {
	return snapshotOf(t.handle().At(ctx, version))
}

// SnapshotAsOf returns the version that was current at a moment.
func (t *Table) SnapshotAsOf(ctx context.Context, moment time.Time) (*Snapshot, error) {
	return snapshotOf(t.handle().AsOf(ctx, moment))
}

func snapshotOf(opened table.Opened, err error) (*Snapshot, error) {
	if err != nil {
		return nil, err
	}
	return &Snapshot{opened: opened}, nil
}

// Version returns Delta's version, or Iceberg's sequence number.
func (s *Snapshot) Version() int64 { return s.opened.Snapshot.Ref().Version }

// SnapshotID returns Iceberg's snapshot id, or 0.
func (s *Snapshot) SnapshotID() int64 { return s.opened.Snapshot.Ref().SnapshotID }

// Location returns the table's folder.
func (s *Snapshot) Location() string { return s.opened.Snapshot.Layout().Location }

// Protocol says, for people, which version and features of its format the table uses.
func (s *Snapshot) Protocol() string { return s.opened.Snapshot.Layout().Protocol }

// Retention returns how long a vacuum keeps old versions, unless it is told otherwise.
func (s *Snapshot) Retention() time.Duration { return s.opened.Snapshot.Layout().Retention }

// Schema returns the table's columns.
func (s *Snapshot) Schema() *arrow.Schema { return s.opened.Snapshot.Layout().Schema.Arrow() }

// Definition describes the table.
func (s *Snapshot) Definition() Definition {
	layout := s.opened.Snapshot.Layout()
	d := layout.Definition()
	return Definition{
		Format: Format(layout.Format), FormatVersion: d.FormatVersion, Schema: layout.DeclaredSchema().Arrow(),
		PartitionBy: d.PartitionBy, SortBy: d.SortBy, Key: d.Key, Properties: maps.Clone(layout.Properties),
	}
}

// Token returns the number of the last [Token] that an application committed.
// After a rollback or a restore, that is the number which the earlier version had.
func (s *Snapshot) Token(ctx context.Context, app string) (n int64, found bool, err error) {
	position, err := format.PositionOf(ctx, s.opened.Snapshot, app)
	return max(position.N, 0), position.Found(), err
}

// Tokens returns the last [Token] of each application, in the order of their names.
func (s *Snapshot) Tokens(ctx context.Context) (tokens []Token, err error) {
	for _, app := range s.opened.Snapshot.Apps() {
		position, err := s.opened.Snapshot.Position(ctx, app)
		if err != nil {
			return nil, err
		}
		if position.Found() {
			tokens = append(tokens, Token{App: app, N: position.N})
		}
	}
	return tokens, nil
}

// Commit is one version in a table's history. Counts that another writer did not
// record are 0. Its JSON is what the command line prints.
type Commit struct {
	Version    int64     `json:"version"`
	SnapshotID int64     `json:"snapshot_id,omitempty,string"`
	Time       time.Time `json:"time"`
	// Operation is create, alter, append, overwrite, replace-partitions, upsert,
	// delete, update, compact, restore or publish, or another writer's own word.
	Operation string `json:"operation"`
	// Engine and EngineOperation are the writer's names for itself and its work.
	Engine          string `json:"engine,omitempty"`
	EngineOperation string `json:"engine_operation,omitempty"`
	// Token is the one that the commit set, as APP:N. Several are parted by spaces.
	Token string `json:"token,omitempty"`
	// Message is the one given to [Table.WithMessage].
	Message string `json:"message,omitempty"`
	// Inputs names the first files that the write read, and MoreInputs counts the others.
	Inputs     []string `json:"inputs,omitempty"`
	MoreInputs int64    `json:"more_inputs,omitempty"`
	// RestoredVersion is the one that a restore brought back, if that is known.
	RestoredVersion *int64 `json:"restored_version,omitempty"`

	RowsAdded    int64 `json:"rows_added"`
	RowsDeleted  int64 `json:"rows_deleted"`
	FilesAdded   int64 `json:"files_added"`
	FilesRemoved int64 `json:"files_removed"`
	BytesAdded   int64 `json:"bytes_added"`
}

// History returns the commits that lead to this version and have not expired,
// oldest first.
func (s *Snapshot) History(ctx context.Context) ([]Commit, error) {
	history, err := s.opened.Snapshot.History(ctx)
	if err != nil {
		return nil, err
	}
	commits := make([]Commit, len(history))
	for i, c := range history {
		var tokens []string
		for _, token := range c.Tokens {
			tokens = append(tokens, fmt.Sprintf("%s:%d", token.App, token.N))
		}
		commits[i] = Commit{
			Version: c.Version, SnapshotID: c.SnapshotID, Time: c.Time.UTC(),
			Operation: string(c.Operation), Engine: c.Engine, EngineOperation: c.Label, Token: strings.Join(tokens, " "),
			RowsAdded: c.RowsAdded, RowsDeleted: c.RowsDeleted,
			FilesAdded: c.FilesAdded, FilesRemoved: c.FilesRemoved, BytesAdded: c.BytesAdded,
			Message: c.Message, Inputs: c.Inputs, MoreInputs: int64(c.MoreInputs),
		}
		if c.Restores != nil && *c.Restores >= 0 {
			commits[i].RestoredVersion = c.Restores
		}
	}
	return commits, nil
}
