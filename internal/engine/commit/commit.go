// Package commit publishes a change as one version of a table. It is the only
// caller of format.Table.Commit.
//
// A change becomes visible whole or not at all, and at most once. After an
// error that matches format.ErrUnknownOutcome the table may refer to the
// change's files, now or later. After any other error this call has published
// nothing. Judge says which files must stay.
package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// ErrConflict means that another writer did something that the change cannot be
// reconciled with.
var ErrConflict = errors.New("conflict with another writer")

// errUndone is the conflict of a request that was committed before the table went back.
var errUndone = fmt.Errorf("%w: the table has gone back", ErrConflict)

// ErrPartlyDone means that a job failed after some of its commits, which stand.
var ErrPartlyDone = errors.New("partly done")

const (
	// Every lost race is another writer's progress, so patience is cheap.
	raceTimeout    = retry.Patient
	attemptTimeout = 5 * time.Minute
	// grace is how long an attempt goes on after its caller has cancelled.
	grace = 30 * time.Second
	// maxFailures bounds the lasting errors that are retried while an outcome is unknown.
	maxFailures = 5
)

// Request is what stays the same in every attempt.
type Request struct {
	ID        string           `json:"id"`
	Operation format.Operation `json:"operation"`
	Engine    string           `json:"engine,omitempty"`
	Label     string           `json:"label,omitempty"`
	// Message gives way to that of the table's terms.
	Message string `json:"message,omitempty"`
	// Base is the version that the work began from.
	Base  format.Ref    `json:"base"`
	Token *format.Token `json:"token,omitempty"`
	// TokenWas is the token's number at Base, if it had one.
	TokenWas *int64 `json:"token_was,omitempty"`
	// JustRead, if set, is the snapshot of Base. The first attempt is made on it without
	// another look, since it can only lose its race if the table has moved on.
	JustRead format.Snapshot `json:"-"`
}

// Attempt is the table as one attempt finds it.
type Attempt struct {
	Snapshot format.Snapshot
	// Since holds the commits of others after the request's base.
	Since []format.Commit
}

// Prepare returns the change to make to the attempt's snapshot, or nil if there
// is nothing to do. The fields that a Request has are filled in afterwards. It
// is called again after each lost race, and should keep what it can reuse.
type Prepare func(ctx context.Context, attempt Attempt) (*format.Change, error)

// Outcome says how a request came to be done.
type Outcome int

const (
	// Published means that the last change that Prepare returned was committed.
	Published Outcome = iota
	// Recovered means that a reply was lost, and then the request's id was found
	// in the table. Any change that Prepare returned may be the one that landed.
	Recovered
	// Repeated means that the request was done before this call, or may have been.
	Repeated
	// Superseded means that another request committed the token. This one never will.
	Superseded
	// Unneeded means that Prepare found nothing to do.
	Unneeded
)

// Result is a request that is done.
type Result struct {
	// Commit is the request's own. Where it has none, only Ref is set, to the
	// table's current version.
	format.Commit
	Outcome Outcome
	format.Upkeep
	// UpkeepErr is a failure after the commit, which stands.
	UpkeepErr error
}

// Behind returns an error that matches ErrPartlyDone if the table's derived side lacks the commit.
func (r Result) Behind() error {
	if !errors.Is(r.UpkeepErr, format.ErrBehind) {
		return nil
	}
	// The cause is only quoted, so that nobody takes it for a failure of the commit.
	return fmt.Errorf("%w: version %d is committed, so do not repeat it, but %s", ErrPartlyDone, r.Version, r.UpkeepErr.Error())
}

// AlreadyCommitted reports whether the work was a replay.
func (r Result) AlreadyCommitted() bool { return r.Outcome == Repeated || r.Outcome == Superseded }

// Run commits a request under the table's terms, retrying until it is done or cannot be. It
// outlasts a service that is away for as long as it outlasts other writers.
func Run(ctx context.Context, opened table.Opened, request Request, prepare Prepare) (Result, error) {
	l := &loop{opened: opened, table: opened.Table, request: request, prepare: prepare, deadline: time.Now().Add(raceTimeout), turn: opened.Turn}
	var pauses retry.Pauses
	for round := 0; ; round++ {
		roundStarted, claims := time.Now(), l.claims
		result, err := l.round(ctx)
		switch {
		case err == nil:
			return result, nil
		case errors.Is(err, format.ErrLostRace) && time.Now().Before(l.deadline):
		case retry.IsPassing(err) && !l.unprepared && ctx.Err() == nil && time.Now().Before(l.deadline):
			pauses.Wait(ctx, err)
			continue
		case retry.IsPassing(err) && l.inDoubt:
			return Result{}, unknownOutcome(err)
		case l.inDoubt && l.failures < maxFailures:
			l.failures++
		case l.inDoubt:
			return Result{}, unknownOutcome(err)
		case errors.Is(err, format.ErrLostRace):
			return Result{}, fmt.Errorf("%w: others came first for %s; try again", ErrConflict, raceTimeout)
		default:
			return Result{}, err
		}
		// A pause would use up a turn that was just claimed.
		if l.claims == claims {
			retry.Yield(ctx, time.Since(roundStarted), round)
		}
	}
}

// Rehearse does all of Run's first attempt but its commit. The result has the table's present
// version, and the counts of the change.
func Rehearse(ctx context.Context, opened table.Opened, request Request, prepare Prepare) (Result, error) {
	l := &loop{opened: opened, request: request, prepare: prepare}
	result := Result{Commit: format.Commit{Ref: opened.Snapshot.Ref()}, Outcome: Unneeded}
	change, err := l.changeFor(ctx, Attempt{Snapshot: opened.Snapshot})
	if err == nil && change != nil {
		result.Counts = change.Counts()
	}
	return result, err
}

func unknownOutcome(cause error) error {
	if !errors.Is(cause, format.ErrUnknownOutcome) {
		// The cause is only quoted, so that nobody takes it for a plain failure.
		cause = fmt.Errorf("%w: %s", format.ErrUnknownOutcome, cause.Error())
	}
	return fmt.Errorf("%w; no file was removed; look at the table's history, or repeat the write with its token", cause)
}

type loop struct {
	opened   table.Opened
	table    format.Table
	request  Request
	prepare  Prepare
	deadline time.Time
	// sentOn is the version on which the last attempt was made, if there was one.
	sentOn *format.Ref
	// inDoubt is set from an attempt until we have seen who took its version.
	inDoubt  bool
	failures int
	// unprepared is set if the last round failed in the job, which may not bear a repeat.
	unprepared bool
	// passed is the last run of the checks, if there was one.
	passed *review
	// turn is a version that claims a turn, for which this writer need not wait.
	turn   format.Ref
	claims int
}

func (l *loop) round(ctx context.Context) (Result, error) {
	// Cancelling between an attempt and its answer would only leave the outcome unknown.
	steady, cancel := steadyContext(ctx)
	defer cancel()
	l.unprepared = false
	lostBefore := l.sentOn != nil
	attempt, done, err := l.look(steady)
	if err != nil {
		return Result{}, err
	}
	if done != nil {
		return l.confirm(steady, *done)
	}
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	if l.awaitTurn(ctx, attempt.Snapshot) {
		return l.round(ctx)
	}
	// Only here, between a look and the next attempt, is it certain that all were lost.
	if l.sentOn != nil && !l.inDoubt && time.Now().After(l.deadline) {
		return Result{}, format.ErrLostRace
	}
	began := time.Now()
	change, err := l.changeFor(ctx, attempt)
	l.unprepared = err != nil
	if err != nil {
		return Result{}, err
	}
	if change == nil && l.inDoubt {
		return Result{}, format.ErrUnknownOutcome
	}
	if change == nil {
		return Result{Commit: format.Commit{Ref: attempt.Snapshot.Ref()}, Outcome: Unneeded}, nil
	}
	result, err := l.send(ctx, attempt.Snapshot, change)
	if errors.Is(err, format.ErrLostRace) && lostBefore && l.claims < MaxClaims && needsTurn(change) {
		l.turn, l.claims = ClaimTurn(ctx, l.opened, time.Since(began)), l.claims+1
	}
	return result, err
}

func steadyContext(ctx context.Context) (context.Context, context.CancelFunc) {
	steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptTimeout)
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-steady.Done():
		case <-time.After(grace):
			cancel()
		}
	})
	return steady, func() {
		stop()
		cancel()
	}
}

// look reads the table, and returns a result if the request turns out to be done.
func (l *loop) look(ctx context.Context) (Attempt, *Result, error) {
	snapshot, err := l.latest(ctx)
	if err != nil {
		return Attempt{}, nil, err
	}
	since, historyErr := l.request.History(ctx, snapshot)
	if own, found := l.request.Find(snapshot, since); found {
		if l.sentOn == nil {
			return Attempt{}, &Result{Commit: own, Outcome: Repeated}, checkNotUndone(ctx, snapshot, own)
		}
		return Attempt{}, &Result{Commit: own, Outcome: Recovered}, nil
	}
	if historyErr != nil && !errors.Is(historyErr, format.ErrHistoryGone) {
		return Attempt{}, nil, historyErr
	}
	if historyErr == nil && l.sentOn != nil && snapshot.Ref() != *l.sentOn {
		l.inDoubt = false
	}
	taken, err := l.request.tokenTaken(ctx, snapshot, since, historyErr == nil)
	switch {
	case err != nil:
		return Attempt{}, nil, err
	case taken && historyErr != nil:
		return Attempt{}, &Result{Commit: format.Commit{Ref: snapshot.Ref()}, Outcome: Repeated}, nil
	case taken:
		return Attempt{}, &Result{Commit: format.Commit{Ref: snapshot.Ref()}, Outcome: Superseded}, nil
	}
	return Attempt{Snapshot: snapshot, Since: since}, nil, historyErr
}

func (l *loop) latest(ctx context.Context) (format.Snapshot, error) {
	if snapshot := l.request.JustRead; snapshot != nil {
		l.request.JustRead = nil
		return snapshot, nil
	}
	return l.table.Latest(ctx)
}

// confirm makes sure of a commit that was found, whose writer may have failed
// between publishing and syncing it.
func (l *loop) confirm(ctx context.Context, found Result) (Result, error) {
	err := l.table.Confirm(ctx, found.Ref)
	if errors.Is(err, format.ErrBehind) {
		found.UpkeepErr, err = err, nil
	}
	l.inDoubt = err != nil
	return found, err
}

func (l *loop) changeFor(ctx context.Context, attempt Attempt) (*format.Change, error) {
	if err := attempt.Snapshot.Writable(); err != nil {
		return nil, err
	}
	change, err := l.prepare(ctx, attempt)
	if err != nil || change == nil && l.request.Token == nil {
		return nil, err
	}
	if change == nil {
		change = &format.Change{}
	}
	r := l.request
	change.ID, change.Operation, change.Engine, change.Label = r.ID, r.Operation, r.Engine, r.Label
	change.Message = cmp.Or(l.opened.Terms.Message, r.Message)
	if r.Token != nil {
		change.Tokens = append([]format.Token{*r.Token}, change.Tokens...)
	}
	if change.Operation != format.Compact && len(change.Remove)+len(change.Deletes) > 0 {
		if err := AllowRemoval(attempt.Snapshot.Layout()); err != nil {
			return nil, err
		}
	}
	return change, l.check(ctx, attempt, change)
}

// AllowRemoval returns an error if rows may not be removed from the table.
func AllowRemoval(layout *format.Layout) error {
	if layout != nil && layout.AppendOnly {
		return fmt.Errorf("%w: the table is append-only (appendOnly), so no row can be replaced or deleted",
			format.ErrUnsupported)
	}
	return nil
}

func (l *loop) send(ctx context.Context, base format.Snapshot, change *format.Change) (Result, error) {
	steady, cancel := steadyContext(ctx)
	defer cancel()
	landed, err := l.table.Commit(steady, base, change)
	if errors.Is(err, format.ErrLostRace) || errors.Is(err, format.ErrUnknownOutcome) {
		// Even a lost race may have been lost to a repeat of this very request.
		l.sentOn, l.inDoubt = new(base.Ref()), l.inDoubt || !errors.Is(err, format.ErrBeaten)
	}
	if err != nil {
		return Result{}, err
	}
	result := Result{Commit: landed, Outcome: Published}
	result.Upkeep, result.UpkeepErr = l.table.Tidy(ctx, landed.Ref, false)
	return result, nil
}
