package delta

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/envelope"
	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// A token is a txn action. Each application of ours has a second one under this prefix,
// since nothing else outlives the log without a change of protocol. Its version names
// the file with the whole position, or is plainPosition if the number is all.
const (
	positionPrefix = "lakeweir.position."
	plainPosition  = 0
	positionKind   = "position"
)

// txnLife, a thousand years in milliseconds, is added to the time of a txn action. Under
// delta.setTransactionRetentionDuration other engines drop one that is old or has no time,
// and a write that is repeated would double its rows.
const txnLife = 1000 * 365 * 24 * 60 * 60 * 1000

func (t *Table) positionPath(id int64) string {
	return store.Join(t.location, format.PositionsFolder, fmt.Sprintf("%019d.position", id))
}

// Apps implements format.Snapshot.
func (s *snapshot) Apps() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.txns)), func(app string) bool { return strings.HasPrefix(app, positionPrefix) })
}

// tracedPosition spares the next search the commits up to its version.
type tracedPosition struct {
	format.Position
	at  format.Ref
	txn txn
}

// Position implements format.Snapshot. A RESTORE leaves txn actions as they were, so
// the log is searched for one that came after the application's last commit.
func (s *snapshot) Position(ctx context.Context, app string) (format.Position, error) {
	if s.tag != nil {
		return s.tag.position(app), nil
	}
	last := s.txns[app]
	if last == nil {
		return format.NoPosition(app), nil
	}
	cached, _ := s.table.traced.Load(app)
	known, isKnown := cached.(tracedPosition)
	if !isKnown || known.txn != *last || known.at.TableID != s.metadata.ID || known.at.Version > s.version {
		known.at, isKnown = format.NoTable, false
	}
	ours := s.txns[positionPrefix+app] != nil
	restore, err := s.lastRestore(ctx, known.at.Version, func(e *entry) bool { return ours && e.settles() || e.hasTxn(app) })
	switch {
	case err != nil:
	case restore != nil:
		known.Position, err = s.restoredPosition(ctx, restore, last)
	case !isKnown:
		known.Position, err = s.recordedPosition(ctx, last)
	}
	if err == nil {
		s.table.traced.Store(app, tracedPosition{known.Position, s.Ref(), *last})
	}
	return known.Position, err
}

func (e *entry) hasTxn(app string) bool {
	return slices.ContainsFunc(e.others, func(a action) bool { return a.Txn != nil && a.Txn.AppID == app })
}

func (e *entry) settles() bool { return e.info.Own != nil && e.info.Own.Settles }

func (e *entry) tokens() (tokens []format.Token) {
	if e.settles() {
		return e.info.Own.Tokens
	}
	for _, a := range e.others {
		if a.Txn != nil {
			tokens = append(tokens, format.Token{App: a.Txn.AppID, N: a.Txn.Version})
		}
	}
	return tokens
}

func (s *snapshot) recordedPosition(ctx context.Context, last *txn) (format.Position, error) {
	plain := format.Position{Token: format.Token{App: last.AppID, N: last.Version}}
	file := s.txns[positionPrefix+last.AppID]
	if file == nil || file.Version == plainPosition {
		return plain, nil
	}
	whole, err := s.table.readPosition(ctx, file.Version)
	// An earlier release moves the number alone.
	if err == nil && whole.N != plain.N {
		return plain, nil
	}
	return whole, err
}

func (t *Table) readPosition(ctx context.Context, id int64) (p format.Position, err error) {
	body, err := t.store.ReadAll(ctx, t.positionPath(id))
	if err != nil {
		return p, err
	}
	if err := envelope.Open(positionKind, body, &p); err != nil {
		return p, damaged(t.positionPath(id), err)
	}
	return p, nil
}

func (s *snapshot) restoredPosition(ctx context.Context, restore *entry, last *txn) (p format.Position, err error) {
	target, err := s.restored(ctx, restore)
	if err == nil {
		p, err = target.Position(ctx, last.AppID)
	}
	if errors.Is(err, format.ErrHistoryGone) || errors.Is(err, fs.ErrNotExist) {
		return format.LostPosition(last.AppID, last.Version), nil
	}
	return p.After(last.Version), err
}

// addTokens also puts right the tokens that a RESTORE has undone, while the log still shows that.
func (d *draft) addTokens(ctx context.Context) error {
	if d.restored != nil {
		return d.restorePositions(ctx)
	}
	moved := map[string]format.Position{}
	for _, token := range d.change.Tokens {
		if other, seen := moved[token.App]; !seen || token.N > other.N {
			moved[token.App] = format.Position{Token: token}
		}
	}
	staying := slices.DeleteFunc(d.base.Apps(), func(app string) bool {
		_, moves := moved[app]
		return moves || d.base.txns[positionPrefix+app] == nil
	})
	if len(staying) > 0 {
		restore, err := d.base.lastRestore(ctx, format.NoTable.Version, (*entry).settles)
		for i := 0; err == nil && restore != nil && i < len(staying); i++ {
			moved[staying[i]], err = d.base.Position(ctx, staying[i])
		}
		if err != nil {
			return err
		}
	}
	for _, app := range slices.Sorted(maps.Keys(moved)) {
		if err := d.addPosition(moved[app]); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) addPosition(p format.Position) (err error) {
	d.actions = append(d.actions, action{Txn: &txn{AppID: p.App, Version: p.N, LastUpdated: d.now + txnLife}})
	file := &txn{AppID: positionPrefix + p.App, Version: plainPosition, LastUpdated: d.now + txnLife}
	if !p.Plain() {
		file.Version = 1 + rand.Int64N(math.MaxInt64)
		d.beside[d.base.table.positionPath(file.Version)], err = envelope.Seal(positionKind, p)
	}
	if before := d.base.txns[file.AppID]; before == nil || before.Version != file.Version {
		d.actions = append(d.actions, action{Txn: file})
	}
	return err
}

// addPositions marks the files of the positions that kept versions have. first is the oldest of those.
func (u *usage) addPositions(ctx context.Context, s *snapshot, first int64) error {
	if !slices.ContainsFunc(s.Apps(), func(app string) bool { return s.txns[positionPrefix+app] != nil }) {
		return nil
	}
	oldest, err := s.table.at(ctx, first)
	if err == nil {
		u.notePositions(slices.Collect(maps.Values(oldest.txns))...)
	}
	// A version that has been restored lends its positions until our next commit.
	for from := s; from != nil && (err == nil || errors.Is(err, format.ErrHistoryGone)); {
		u.notePositions(slices.Collect(maps.Values(from.txns))...)
		var restore *entry
		restore, err = from.lastRestore(ctx, format.NoTable.Version, (*entry).settles)
		if restore == nil {
			break
		}
		from, err = from.restored(ctx, restore)
	}
	if err != nil && !errors.Is(err, format.ErrHistoryGone) {
		return err
	}
	ids := slices.Collect(maps.Keys(u.positions))
	found := make([]format.Position, len(ids))
	err = parallel.Times(ctx, fetchers, len(ids), func(ctx context.Context, i int) (err error) {
		if found[i], err = s.table.readPosition(ctx, ids[i]); errors.Is(err, fs.ErrNotExist) {
			return nil // a vacuum with a shorter retention came first
		}
		return err
	})
	for i, id := range ids {
		u.mark(s.table.positionPath(id), true)
		for _, name := range found[i].Files {
			u.mark(store.Join(s.table.location, format.PositionsFolder, name), true)
		}
	}
	return err
}

func (u *usage) notePositions(txns ...*txn) {
	for _, t := range txns {
		if t != nil && strings.HasPrefix(t.AppID, positionPrefix) && t.Version != plainPosition {
			u.positions[t.Version] = true
		}
	}
}
