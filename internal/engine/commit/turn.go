package commit

import (
	"context"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// An attempt at a large change, or a slow statement, takes so long that small writers would
// always come first. So it claims a turn, by a commit of nothing, which is as quick as theirs. They
// find that in the version that they read anyway, and wait for the next. No row depends on it.
const (
	// turnApp's token has the number of the version that claims a turn.
	turnApp = "lakeweir.turn"
	// turnLasts bounds the wait for a writer that may have died.
	turnLasts = time.Minute
	// largeChange is the number of files from which a change may claim a turn.
	largeChange = 1000
	// MaxClaims keeps the history short beside another engine, which gives no way.
	MaxClaims = 3
)

// needsTurn leaves out a restore and the like, to which any other commit may be a conflict.
func needsTurn(change *format.Change) bool {
	writes := []format.Operation{
		format.Append, format.Overwrite, format.ReplacePartitions, format.Upsert, format.Delete, format.Update, format.Compact,
	}
	return len(change.Add)+len(change.Remove)+len(change.Deletes) >= largeChange && slices.Contains(writes, change.Operation)
}

// ClaimTurn returns the version to set as Opened.Turn. It only tries: without a turn, the
// change takes its chances as before.
func ClaimTurn(ctx context.Context, opened table.Opened) format.Ref {
	return commitTurn(ctx, opened, "makes way for a slow commit", func(at format.Ref) int64 { return at.Version + 1 })
}

// EndTurn lets the others go on, if the turn was not used.
func EndTurn(ctx context.Context, opened table.Opened) {
	commitTurn(context.WithoutCancel(ctx), opened, "ends a turn that was not used", func(at format.Ref) int64 {
		if at != opened.Turn {
			return format.NoToken
		}
		return at.Version
	})
}

// commitTurn commits nothing but the token's number, unless that is NoToken.
func commitTurn(ctx context.Context, opened table.Opened, message string, number func(at format.Ref) int64) format.Ref {
	request := Request{ID: uuid.NewString(), Operation: format.Compact, Base: opened.Snapshot.Ref(), Message: message}
	opened.Terms = table.Terms{}
	result, _ := Run(ctx, opened, request, func(_ context.Context, attempt Attempt) (*format.Change, error) {
		if n := number(attempt.Snapshot.Ref()); n != format.NoToken {
			return &format.Change{Tokens: []format.Token{{App: turnApp, N: n}}}, nil
		}
		return nil, nil
	})
	return result.Ref
}

// awaitTurn returns once the table has moved on from a version by which another writer has claimed a turn.
func (l *loop) awaitTurn(ctx context.Context, snapshot format.Snapshot) (waited bool) {
	claim := snapshot.Ref()
	if claim == l.turn || !slices.Contains(snapshot.Apps(), turnApp) {
		return false
	}
	if token, err := snapshot.Position(ctx, turnApp); err != nil || token.N != claim.Version {
		return false
	}
	l.turn = claim // If that writer stays away, the turn is ours.
	var pauses retry.Pauses
	for ctx.Err() == nil && pauses.Elapsed() < turnLasts {
		pauses.Wait(ctx, nil)
		if latest, err := l.table.Latest(ctx); err != nil || latest.Ref() != claim {
			break
		}
	}
	return true
}
