package stream

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/engine/commit"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// The table holds the flushed position as the token of one of these applications.
const (
	// TokenApp has positions that a sender gives. A write that commits this token
	// while no stream is open sets where the next one resumes.
	TokenApp    = commit.SourceApp
	assignedApp = "lakeweir.stream.assigned"
)

// position is a place in a table's history of events. The zero position is its start.
type position struct {
	lsn int64
	// assigned says that the stream chose it, and not the sender.
	assigned bool
	// payload tells it from another stream's of the same number.
	payload string
}

func (t *target) token(p position) *format.Token {
	switch {
	case t.app != "":
		return &format.Token{App: t.app, N: p.lsn, Payload: []byte(p.payload)}
	case p.assigned:
		return &format.Token{App: assignedApp, N: p.lsn}
	default:
		return &format.Token{App: TokenApp, N: p.lsn}
	}
}

// target is the table that a stream writes.
type target struct {
	table.Env
	handle *table.Handle
	id     string
	app    string

	// freshening is a lock, of freshUntil too, that can be waited for with a context.
	freshening chan struct{}
	freshUntil time.Time

	mu sync.Mutex
	// shape is that of the latest version that was seen. Events are checked against it.
	shape   *shape
	version int64
}

// sight is the table at one version.
type sight struct {
	table.Opened
	at    position
	shape *shape
}

// look opens the table's current version.
func (t *target) look(ctx context.Context) (sight, error) {
	opened, err := t.handle.Latest(ctx)
	if errors.Is(err, table.ErrNoTable) || err == nil && opened.Snapshot.Ref().TableID != t.id {
		err = unfit("%s was removed or replaced under its stream", t.handle.Name())
	}
	if err != nil {
		return sight{}, err
	}
	at, err := t.positionIn(ctx, opened)
	if err != nil {
		return sight{}, err
	}
	sh, err := t.shapeOf(opened.Snapshot)
	return sight{opened, at, sh}, err
}

const (
	// distantFreshness is how long a look at a bucket lasts. One for each request would cost it a round trip.
	distantFreshness = time.Second
	// A store that is slow or away must not keep rows out of the log for long, or often.
	freshenPatience = 2 * time.Second
	freshenPause    = 5
)

// freshen looks at the table, unless a look has begun since the call did.
func (t *target) freshen(ctx context.Context) {
	asked := time.Now()
	select {
	case t.freshening <- struct{}{}:
		defer func() { <-t.freshening }()
	case <-ctx.Done():
		return
	}
	if asked.Before(t.freshUntil) {
		return
	}
	began, looked := time.Now(), make(chan error, 1)
	brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), freshenPatience)
	defer cancel()
	go func() {
		_, err := t.look(brief)
		looked <- err
	}()
	var err error
	select {
	case err = <-looked:
	case <-brief.Done():
		err = brief.Err()
	}
	switch {
	case err != nil: // It is for a flush to report.
		t.freshUntil = time.Now().Add(freshenPause * time.Since(began))
	case store.Scheme(t.lastShape().layout.Location) != "":
		t.freshUntil = began.Add(distantFreshness)
	default:
		t.freshUntil = began
	}
}

func (t *target) positionIn(ctx context.Context, opened table.Opened) (position, error) {
	if t.app != "" {
		// One that is lost has no number, and so has gone back.
		held, err := opened.Snapshot.Position(ctx, t.app)
		return position{lsn: max(held.N, 0), payload: string(held.Payload)}, err
	}
	given, givenErr := opened.Snapshot.Position(ctx, TokenApp)
	assigned, assignedErr := opened.Snapshot.Position(ctx, assignedApp)
	switch {
	case givenErr != nil || assignedErr != nil:
		return position{}, errors.Join(givenErr, assignedErr)
	case given.Lost:
		return position{}, option.Errorf("%s: %w from position %d, to one that it no longer knows; "+
			"load a copy of the source with {mode overwrite} and a {token} above %s:%[3]d", opened.Name, ErrWentBack, given.Undone, TokenApp)
	case given.N > 0 && assigned.N > 0:
		return position{}, unfit("%s has tokens of both %s and %s: %w", opened.Name, TokenApp, assignedApp, ErrMixedPositions)
	default:
		return position{lsn: max(given.N, assigned.N, 0), assigned: assigned.N > 0}, nil
	}
}

// moved returns the error of a table that is not at the position where its stream left it.
func (t *target) moved(ctx context.Context, from position, now sight) error {
	remedy := fmt.Sprint("send again what follows ", now.at.lsn)
	if from.assigned || now.at.assigned {
		remedy = "the next stream goes on from there, with the rows that were not yet flushed"
	}
	if now.at.lsn < from.lsn {
		return fmt.Errorf("%w from position %d to %d; %s", ErrWentBack, from.lsn, now.at.lsn, remedy)
	}
	history, err := now.Snapshot.History(ctx)
	if err != nil {
		return err
	}
	app := t.token(now.at).App
	for _, c := range slices.Backward(history) {
		if c.Operation == format.Restore {
			return fmt.Errorf("%w to a version at position %d, from %d; %s", ErrWentBack, now.at.lsn, from.lsn, remedy)
		}
		if slices.ContainsFunc(c.Tokens, func(token format.Token) bool { return token.App == app }) {
			break
		}
	}
	return fmt.Errorf("%w: the table's position went from %d to %d without this stream", ErrFenced, from.lsn, now.at.lsn)
}

func (t *target) shapeOf(snapshot format.Snapshot) (sh *shape, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	sh = t.shape
	if layout := snapshot.Layout(); sh == nil || sh.layout != layout && !reflect.DeepEqual(sh.layout, layout) {
		sh, err = newShape(layout)
	}
	if version := snapshot.Ref().Version; err == nil && version >= t.version {
		t.shape, t.version = sh, version
	}
	return sh, err
}

func (t *target) lastShape() *shape {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.shape
}

func (t *target) warn(message string, err error) {
	t.Log.Warn(message, "table", t.handle.Name(), "error", err)
}
