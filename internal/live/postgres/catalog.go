package postgres

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/lakeweir/lakeweir/internal/live/postgres/pgrows"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

//go:embed describe.sql
var describeSQL string

// shape is what a mirror remembers of its source. It is stored in the table.
type shape struct {
	OID uint32 `json:"oid"`
	// Membership identifies the table's entry in the publication, and Terms what else
	// its being published rests on. Under others, changes may have gone by unsent.
	Membership uint32 `json:"membership"`
	Terms      string `json:"terms,omitempty"`
	// Narrowed is set if the entry has a row filter or a column list.
	Narrowed bool `json:"narrowed,omitempty"`
	// Numbered is the highest number that a column has ever had.
	Numbered int   `json:"numbered"`
	Key      []int `json:"key,omitempty"`
	// KeyID identifies what keeps the key unique. Between two, it need not have been.
	KeyID   uint32   `json:"key_id,omitempty"`
	Columns []column `json:"columns"`
	// Hidden are the columns that are sent, and excluded. They have a number and a name.
	Hidden []column `json:"hidden,omitempty"`
	Parts  []part   `json:"parts"`
}

type column struct {
	Number  int         `json:"number"`
	Name    string      `json:"name"`
	TypeOID uint32      `json:"type_oid,omitempty"`
	Type    pgrows.Type `json:"type,omitzero"`
	// Version changes with any alteration of the column.
	Version   string `json:"version,omitempty"`
	Generated string `json:"generated,omitempty"`
	// Filled is set if rows older than the column have its default. Filling is its text.
	Filled  bool    `json:"filled,omitempty"`
	Filling *string `json:"filling,omitempty"`
	// Labels stands for those of an enum, each with its identity.
	Labels []string `json:"labels,omitempty"`
	// Inner stands for the composite types and enums within the type, and Locale is
	// set if there is money in it. The same stored value has another text under others.
	Inner  string `json:"inner,omitempty"`
	Locale string `json:"locale,omitempty"`
	AsText bool   `json:"as_text,omitempty"`
}

func (c column) target() schema.Type {
	if c.AsText {
		return schema.Of(schema.String)
	}
	return c.Type.Natural()
}

// part holds rows: a plain table, or a leaf of a partitioned one.
type part struct {
	OID uint32 `json:"oid"`
	// File changes when the rows are truncated or rewritten.
	File uint32 `json:"file"`
	// Attached is the transaction that made it a partition.
	Attached string `json:"attached"`
}

func (s *shape) column(number int) (column, bool) { return numbered(s.Columns, number) }

func numbered(columns []column, number int) (column, bool) {
	i := slices.IndexFunc(columns, func(c column) bool { return c.Number == number })
	if i < 0 {
		return column{}, false
	}
	return columns[i], true
}

// sent returns the columns that the server sends.
func (s *shape) sent() []column { return slices.Concat(s.Columns, s.Hidden) }

func (s *shape) hasPart(oid uint32) bool {
	return slices.ContainsFunc(s.Parts, func(p part) bool { return p.OID == oid })
}

// description is what the catalog says of a table now. OID is 0 if there is none.
type description struct {
	shape
	Kind, Identity                      string
	Owned, Readable, Secured, Inherited bool
	Details                             []partDetails `json:"parts"`
	Lineage                             lineage
	Placed                              string
	// Enums has the labels of the columns that have some, by their numbers.
	Enums map[int][]string

	// omitted are the columns that the server does not send.
	omitted []column
	// withheld are those of them that nobody chose to leave out, by a column list.
	withheld []column
	// filtered is set if it sends only some rows.
	filtered bool
	// unnamed is set if the table is published along with its schema or its parent.
	unnamed bool
	// ours is set if it is for us to publish the table.
	ours bool
	// lapse is why the table has no changes that can be followed, and denial is why
	// this user cannot follow them.
	lapse, denial error
}

type partDetails struct {
	part
	Name, Identity   string
	Logged, Readable bool
	BornAttached     bool `json:"born_attached"`
}

func (d *description) partitioned() bool { return d.Kind == "p" }

// signature changes with all that the mirror's definition depends on.
func (d *description) signature() string {
	text := fmt.Sprint(d.OID, d.Key)
	for _, c := range d.Columns {
		text += fmt.Sprintf(" %q %s", c.Name, c.target())
	}
	return text
}

// catalog is the part of a database that a session needs.
type catalog interface {
	describe(ctx context.Context, names ...Name) ([]*description, error)
	// broughtRows reports whether a partition may have had rows before it was attached.
	broughtRows(ctx context.Context, p partDetails) (bool, error)
	// unchecked reports whether the server's text may be in any encoding.
	unchecked() bool
}

func (db *database) describe(ctx context.Context, names ...Name) (tables []*description, err error) {
	err = db.transact(ctx, func(conn *pgconn.PgConn) (err error) {
		tables, err = db.describeOn(ctx, conn, names...)
		return err
	})
	return tables, err
}

// describeOn needs a transaction with our settings.
func (db *database) describeOn(ctx context.Context, conn *pgconn.PgConn, names ...Name) ([]*description, error) {
	list, err := json.Marshal(append([]Name{}, names...))
	if err != nil {
		return nil, err
	}
	p, err := db.readPublication(ctx, conn)
	if err != nil {
		return nil, err
	}
	tables, err := query[*description](ctx, conn, strings.Replace(describeSQL, ":lineage", lineageSQL, 1), string(list))
	if err != nil {
		return nil, fmt.Errorf("read the source's catalog: %w", err)
	}
	for i, d := range tables {
		d.complete(p, !db.given)
		d.lapse, d.denial = db.checkTable(names[i], d, p)
	}
	return tables, nil
}

// complete adds what follows from the publication.
func (d *description) complete(p *publication, ours bool) {
	for _, details := range d.Details {
		d.Parts = append(d.Parts, details.part)
	}
	e := p.entryOf(d.Lineage, d.partitioned())
	d.Membership, d.Terms, d.filtered = e.OID, p.Version, e.Filtered
	d.Narrowed, d.ours = e.Filtered || e.Columns != nil, ours
	d.unnamed = e.OID != p.Tables[d.OID].OID
	if d.unnamed && !p.All {
		d.Terms += " " + d.Placed
	}
	all := d.Columns
	d.Columns = nil
	for _, c := range all {
		if p.sends(e, c) {
			d.Columns = append(d.Columns, c)
		} else {
			d.omitted = append(d.omitted, c)
		}
	}
	if e.Columns == nil {
		d.withheld = d.omitted
	}
}

// broughtRows takes any doubt for a yes, since a copy is always right. It reads a range
// at a time, and so neither waits long for its lock nor holds it long.
func (db *database) broughtRows(ctx context.Context, p partDetails) (bool, error) {
	if _, err := strconv.ParseUint(p.Attached, 10, 32); err != nil || !p.BornAttached {
		return true, err
	}
	for first := int64(0); ; first += rangePages {
		row, err := db.run(ctx, fmt.Sprintf("SET LOCAL lock_timeout = '5s'; SELECT "+
			"EXISTS (SELECT FROM %s AND age(xmin) >= age('%s'::xid)), pg_relation_size(%d) / current_setting('block_size')::int > %d",
			pageRange(p.Name, first), p.Attached, p.OID, first+rangePages))
		switch {
		case codeOf(err) != "":
			return true, nil
		case err != nil:
			return true, err
		case string(row[0]) == "t":
			return true, nil
		case string(row[1]) != "t":
			return false, nil
		}
	}
}
