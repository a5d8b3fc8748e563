package commit

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// NewRequest starts a request from a snapshot. token may be nil.
func NewRequest(ctx context.Context, base format.Snapshot, op format.Operation, token *format.Token) (Request, error) {
	request := Request{ID: uuid.NewString(), Operation: op, Base: base.Ref(), Token: token}
	if err := checkWriter(base.Layout(), op, token); err != nil || token == nil {
		return request, err
	}
	if token.App == "" || !utf8.ValidString(token.App) || token.N < 0 {
		return request, errors.New("a token needs an application's name, in UTF-8, and a number that is not negative")
	}
	was, err := base.Position(ctx, token.App)
	if err == nil && token.N <= was.Undone {
		err = was.Err()
	}
	if err != nil || !was.Found() {
		return request, err
	}
	request.TokenWas = &was.N
	if was.N > token.N {
		err = checkCommitted(ctx, base, *token, was.N)
	}
	return request, err
}

// checkCommitted refuses a token below the last one, if the history shows that it never
// was committed. To call it a replay would drop its rows.
func checkCommitted(ctx context.Context, snapshot format.Snapshot, token format.Token, last int64) error {
	history, err := snapshot.History(ctx)
	if err != nil {
		return err
	}
	for c := range ancestry(history) {
		n := numberIn(c, token.App)
		switch {
		case holds(c, token):
			return nil
		case c.First, n != format.NoToken && n < token.N:
			return passedOver(token, last)
		}
	}
	return nil
}

// ancestry yields a history's commits, latest first, without those that a restore has undone.
func ancestry(history []format.Commit) iter.Seq[format.Commit] {
	return func(yield func(format.Commit) bool) {
		upTo := int64(math.MaxInt64)
		for _, c := range slices.Backward(history) {
			if c.Version > upTo {
				continue
			}
			if !yield(c) {
				return
			}
			if c.Restores != nil {
				upTo = *c.Restores
			}
		}
	}
}

func numberIn(c format.Commit, app string) int64 {
	for _, token := range c.Tokens {
		if token.App == app {
			return token.N
		}
	}
	return format.NoToken
}

// holds looks at all of a commit's tokens: one that publishes a branch may have many of one application.
func holds(c format.Commit, token format.Token) bool {
	return slices.ContainsFunc(c.Tokens, func(t format.Token) bool { return t.App == token.App && t.N == token.N })
}

func passedOver(token format.Token, last int64) error {
	return option.Errorf("%w: %s:%d was never committed, but %[2]s:%[4]d was, and one application writes in order; "+
		"to write these rows now, give {token} another name, as in %[2]s-backfill:%[3]d", ErrConflict, token.App, token.N, last)
}

// Replay reports whether the token was already committed when the request began.
func (r Request) Replay() bool { return r.TokenWas != nil && *r.TokenWas >= r.Token.N }

// History returns the commits after the request's base.
func (r Request) History(ctx context.Context, snapshot format.Snapshot) ([]format.Commit, error) {
	now := snapshot.Ref()
	if now == r.Base {
		return nil, nil
	}
	if r.Base != format.NoTable && (now == format.NoTable || now.TableID != r.Base.TableID) {
		return nil, fmt.Errorf("%w: the table was removed or replaced meanwhile", ErrConflict)
	}
	since, err := snapshot.Since(ctx, r.Base)
	if errors.Is(err, format.ErrHistoryGone) {
		err = fmt.Errorf("%w: the write began at version %d, and %w", ErrConflict, r.Base.Version, err)
	}
	return since, err
}

// Find returns the request's own commit, or the one that has published it, if it is in its
// History or was rolled back.
func (r Request) Find(snapshot format.Snapshot, history []format.Commit) (format.Commit, bool) {
	if i := slices.IndexFunc(history, func(c format.Commit) bool { return c.ID == r.ID || slices.Contains(c.Includes, r.ID) }); i >= 0 {
		return history[i], true
	}
	return snapshot.Recall(r.ID)
}

// checkNotUndone refuses to call a commit done that a rollback or a restore has taken back.
func checkNotUndone(ctx context.Context, snapshot format.Snapshot, own format.Commit) error {
	if own.Ref == snapshot.Ref() {
		return nil
	}
	history, err := snapshot.History(ctx)
	if err != nil {
		return err
	}
	for c := range ancestry(history) {
		if c.ID == own.ID {
			return nil
		}
		if c.First || c.Version < own.Version {
			return fmt.Errorf("%w since this write was committed as version %d, and no longer has its rows; to have them again, begin a new write",
				errUndone, own.Version)
		}
	}
	return nil
}

// tokenTaken reports whether the table has the request's token. since holds the commits
// after the request's base, unless whole is false: a later token then counts too.
func (r Request) tokenTaken(ctx context.Context, snapshot format.Snapshot, since []format.Commit, whole bool) (bool, error) {
	if r.Token == nil {
		return false, nil
	}
	now, err := snapshot.Position(ctx, r.Token.App)
	was := int64(format.NoToken)
	if r.TokenWas != nil {
		was = *r.TokenWas
	}
	committed := func(c format.Commit) bool { return holds(c, *r.Token) }
	switch {
	case err != nil:
		return false, err
	case now.N < was && now.Undone > 0:
		return false, fmt.Errorf("%w: the table has gone back from token %s:%d meanwhile; repeat the write", ErrConflict, r.Token.App, was)
	case r.Replay():
		// Its tasks write nothing, so it stays one even if the token has expired since.
		return true, nil
	case now.N > r.Token.N && whole && !slices.ContainsFunc(since, committed):
		return false, passedOver(*r.Token, now.N)
	case now.N >= r.Token.N:
		return true, nil
	case now.Found() && now.N != was:
		return false, fmt.Errorf("%w: token %s:%d was committed meanwhile; one application must write in order",
			ErrConflict, r.Token.App, now.N)
	default:
		return false, nil
	}
}
