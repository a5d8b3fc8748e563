package iceberg

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// A commit records its tokens in its snapshot's summary, which a rollback takes back
// with it, and in the table's properties, which outlive every snapshot.
const (
	// An application's name follows tokenPrefix in the key of its number, and
	// positionPrefix in that of the whole position, where there is more to it.
	tokenPrefix    = "lakeweir.token."
	positionPrefix = "lakeweir.position."
	// summaryCarried lists the positions that a commit left as they were, so that its
	// snapshot alone knows them all. Beyond maxCarried they would swell the metadata.
	summaryCarried = "lakeweir.positions"
	maxCarried     = 64
	// summaryPassed lists the tokens that a commit holds below its applications' positions.
	summaryPassed = "lakeweir.passed-tokens"
)

func isPositionKey(key string) bool {
	return strings.HasPrefix(key, tokenPrefix) || strings.HasPrefix(key, positionPrefix)
}

// versioned is part of the JSON that we keep in summaries and properties. Version 1 leaves the field out.
type versioned struct {
	Version int `json:"version,omitempty"`
}

var errLaterRelease = errors.New("it was written by a later release of lakeweir; upgrade")

func (v versioned) check() error {
	if v.Version > 1 {
		return errLaterRelease
	}
	return nil
}

type storedPosition struct {
	versioned
	format.Position
}

// positions is by application.
type positions map[string]format.Position

// positionsIn reads the table's properties, or a summary.
func positionsIn(entries map[string]string) (positions, error) {
	found := positions{}
	for key, text := range entries {
		app, isToken := strings.CutPrefix(key, tokenPrefix)
		if !isToken {
			continue
		}
		n, err := strconv.ParseInt(text, 10, 64)
		var whole storedPosition
		if more, has := entries[positionPrefix+app]; has && err == nil {
			err = json.Unmarshal([]byte(more), &whole)
		}
		if err := cmp.Or(whole.check(), err); err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		// An earlier release moves the number alone.
		if whole.App != app || whole.N != n {
			whole.Position = format.Position{Token: format.Token{App: app, N: n}}
		}
		found[app] = whole.Position
	}
	return found, nil
}

func putPosition(entries map[string]string, p format.Position) {
	entries[tokenPrefix+p.App] = strconv.FormatInt(p.N, 10)
	if !p.Plain() {
		entries[positionPrefix+p.App] = string(metadata.Marshal(p))
	}
}

// addOlder takes from a summary the positions that are not yet known, and reports
// whether it has every one.
func (known positions) addOlder(summary map[string]string) (complete bool, err error) {
	own, err := positionsIn(summary)
	var carried []storedPosition
	text, complete := summary[summaryCarried]
	if complete && err == nil {
		err = json.Unmarshal([]byte(text), &carried)
	}
	all := make([]format.Position, len(carried))
	for i, p := range carried {
		all[i], err = p.Position, cmp.Or(p.check(), err)
	}
	for _, p := range slices.AppendSeq(all, maps.Values(own)) {
		if _, isKnown := known[p.App]; !isKnown {
			known[p.App] = p
		}
	}
	return complete, err
}

func (known positions) sorted() []format.Position {
	return slices.SortedFunc(maps.Values(known), func(a, b format.Position) int { return strings.Compare(a.App, b.App) })
}

func tokensOf(s *metadata.Snapshot) (tokens []format.Token) {
	own, _ := positionsIn(s.Summary) // a history is of use without them
	_ = json.Unmarshal([]byte(s.Summary[summaryPassed]), &tokens)
	for _, p := range own.sorted() {
		tokens = append(tokens, format.Token{App: p.App, N: p.N})
	}
	return tokens
}

// Apps looks beyond the properties, which know nothing of a branch's tokens.
func (s *snapshot) Apps() []string {
	t := &trace{snapshot: s, known: positions{}, oldest: s.head}
	if s.head != nil {
		_ = t.walk(s.state.Table) // Position tells what is damaged
	}
	for key := range s.state.Properties {
		if app, isToken := strings.CutPrefix(key, tokenPrefix); isToken {
			t.known[app] = format.Position{}
		}
	}
	return slices.Sorted(maps.Keys(t.known))
}

func (s *snapshot) Position(ctx context.Context, app string) (format.Position, error) {
	all, err := s.positions(ctx)
	if p, found := all[app]; found {
		return p, nil
	}
	return format.NoPosition(app), err
}

// positions returns those of all applications that have ever written to the table.
func (s *snapshot) positions(ctx context.Context) (positions, error) {
	if cached := s.traced.Load(); cached != nil {
		return *cached, nil
	}
	latest, err := positionsIn(s.state.Properties)
	if err != nil {
		return nil, err
	}
	t := &trace{snapshot: s, latest: latest, known: positions{}}
	if err := t.run(ctx); err != nil {
		return nil, err
	}
	for app, last := range latest {
		p, found := t.known[app]
		switch {
		case found:
		case t.complete:
			p = format.NoPosition(app)
		case s.headID() != s.state.Current || t.wasRolledBack(last):
			p = format.LostPosition(app, last.N)
		default:
			p = last
		}
		if s.headID() == s.state.Current {
			p = p.After(last.N)
		}
		t.known[app] = p
	}
	s.traced.Store(&t.known)
	return t.known, nil
}

// trace is a search of a snapshot's ancestors for its positions.
type trace struct {
	*snapshot
	// latest holds what was last committed to main, on whatever line.
	latest, known positions
	// complete is set if an application that is not known has no token.
	complete bool
	// oldest is the last ancestor that was seen, and tables the metadata that was read.
	oldest *metadata.Snapshot
	tables []*metadata.Table
}

// run goes on in earlier metadata files where the ancestors have expired.
func (t *trace) run(ctx context.Context) error {
	t.oldest, t.complete = t.head, t.head == nil
	for table := t.state.Table; table != nil && !t.complete; {
		from := t.oldest
		if err := t.walk(table); err != nil {
			return t.state.damaged(err)
		}
		if t.complete || t.knowsAll() || table != t.state.Table && t.oldest.ID == from.ID {
			return nil
		}
		var err error
		if table, err = t.earlier(ctx, table); err != nil {
			return err
		}
	}
	return nil
}

func (t *trace) knowsAll() bool {
	for app := range t.latest {
		if _, known := t.known[app]; !known {
			return false
		}
	}
	return true
}

func (t *trace) walk(table *metadata.Table) error {
	t.tables = append(t.tables, table)
	for ancestor, err := range table.Ancestors(t.oldest.ID) {
		if err == nil {
			err = t.addPicked(table, ancestor)
		}
		if err == nil {
			t.complete, err = t.known.addOlder(ancestor.Summary)
		}
		if err != nil {
			return err
		}
		t.oldest, t.complete = ancestor, t.complete || isFirst(ancestor)
		if t.complete {
			break
		}
	}
	return nil
}

// addPicked takes the tokens of a snapshot whose rows another engine has cherry-picked.
func (t *trace) addPicked(table *metadata.Table, pick *metadata.Snapshot) error {
	id, _ := pick.Count("source-snapshot-id")
	source, err := table.Snapshot(metadata.SnapshotID(id))
	if source == nil {
		return err
	}
	own := maps.Clone(source.Summary)
	delete(own, summaryCarried)
	_, err = t.known.addOlder(own)
	return err
}

// earlier returns the first metadata that had the oldest ancestor, or nil if it is gone.
func (t *trace) earlier(ctx context.Context, table *metadata.Table) (*metadata.Table, error) {
	file, err := table.FirstFileSince(t.oldest.Time)
	if err != nil || file == "" {
		return nil, err
	}
	state, err := ReadState(ctx, t.table.Store(), t.paths.resolve(file))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return state.Table, nil
}

// wasRolledBack reports whether a token that no ancestor has is in a snapshot as recent as they.
func (t *trace) wasRolledBack(last format.Position) bool {
	return slices.ContainsFunc(t.tables, func(table *metadata.Table) bool {
		found := table.SnapshotWith(tokenPrefix+last.App, strconv.FormatInt(last.N, 10))
		return found != nil && found.Time >= t.oldest.Time && found.Sequence >= t.oldest.Sequence
	})
}

// isFirst reports whether nothing came before a snapshot. Some writers erase the link to
// an expired parent, but what such a snapshot has kept or removed gives it away.
func isFirst(s *metadata.Snapshot) bool {
	total, counted := s.Count(totalDataFiles)
	added, _ := s.Count(addedDataFiles)
	return s.Parent == nil && (s.Sequence == 1 || counted && total == added && s.Summary[deletedDataFiles] == "")
}

// recordPositions puts the change's tokens in the summary, with the positions that stay.
// It also brings the properties back in line, if the table has been rolled back.
func (a *attempt) recordPositions(ctx context.Context) error {
	staying, err := a.startingPositions(ctx)
	if err != nil {
		return err
	}
	summary, moved := a.snapshot.Summary, positions{}
	var passed []format.Token
	for _, token := range slices.SortedStableFunc(slices.Values(a.change.Tokens), func(x, y format.Token) int { return cmp.Compare(x.N, y.N) }) {
		if lower, found := moved[token.App]; found {
			passed = append(passed, format.Token{App: lower.App, N: lower.N})
		}
		moved[token.App] = format.Position{Token: token}
	}
	if passed != nil {
		summary[summaryPassed] = string(metadata.Marshal(passed))
	}
	for app, p := range moved {
		delete(staying, app)
		putPosition(summary, p)
		a.setPosition(p)
	}
	for _, p := range staying {
		a.setPosition(p)
	}
	// Only along main's own line do the properties stand in for what is not carried.
	if len(staying) <= maxCarried || a.table.branch != "" || a.change.Takes != nil {
		summary[summaryCarried] = string(metadata.Marshal(append([]format.Position{}, staying.sorted()...)))
	}
	return nil
}

func (a *attempt) setPosition(p format.Position) {
	if a.table.branch != "" {
		return
	}
	wanted := map[string]string{}
	putPosition(wanted, p)
	for _, key := range []string{tokenPrefix + p.App, positionPrefix + p.App} {
		switch {
		case wanted[key] == a.next.Properties[key]:
		case wanted[key] == "":
			a.update.RemoveProperties = append(a.update.RemoveProperties, key)
		default:
			a.update.SetProperties[key] = wanted[key]
		}
	}
}

// addPositions adds the files that the tokens of a summary, or of the properties, name.
func (r *reach) addPositions(s *snapshot, entries map[string]string) error {
	all := positions{}
	if _, err := all.addOlder(entries); err != nil {
		return s.state.damaged(err)
	}
	for _, p := range all {
		for _, name := range p.Files {
			r.add(store.Join(s.paths.folder, format.PositionsFolder, name))
		}
	}
	return nil
}
