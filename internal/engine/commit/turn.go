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
	// TurnApp's token has the number of the version that claims a turn, and how long that lasts.
	TurnApp = "lakeweir.turn"
	// A turn's writer may die, so it lasts only for a few of its attempts.
	attemptsInATurn           = 4
	shortestTurn, longestTurn = 2 * time.Second, time.Minute
	// largeChange is the number of files from which a change may claim a turn.
	largeChange = 1000
	// MaxClaims keeps the history short beside another engine, which gives no way.
	MaxClaims = 3
)

// needsTurn leaves out a restore and the like, to which any other commit may be a conflict.
// An attempt to publish gets slower with each commit that comes first.
func needsTurn(change *format.Change) bool {
	writes := []format.Operation{
		format.Append, format.Overwrite, format.ReplacePartitions, format.Upsert, format.Delete, format.Update, format.Compact,
	}
	isLarge := len(change.Add)+len(change.Remove)+len(change.Deletes) >= largeChange
	return isLarge && slices.Contains(writes, change.Operation) || change.Operation == format.Publish
}

// ClaimTurn is given how long an attempt takes, and returns the version to set as Opened.Turn.
// It only tries: without a turn, the change takes its chances as before.
func ClaimTurn(ctx context.Context, opened table.Opened, attempt time.Duration) format.Ref {
	lasts := max(attemptsInATurn*attempt, shortestTurn).Round(time.Second)
	return commitTurn(ctx, opened, "makes way for a slow commit", func(at format.Ref) *format.Token {
		return &format.Token{App: TurnApp, N: at.Version + 1, Payload: []byte(lasts.String())}
	})
}

// EndTurn lets the others go on, if the turn was not used.
func EndTurn(ctx context.Context, opened table.Opened) {
	commitTurn(context.WithoutCancel(ctx), opened, "ends a turn that was not used", func(at format.Ref) *format.Token {
		if at != opened.Turn {
			return nil
		}
		return &format.Token{App: TurnApp, N: at.Version}
	})
}

// commitTurn commits nothing but a token, if there is one.
func commitTurn(ctx context.Context, opened table.Opened, message string, tokenAt func(format.Ref) *format.Token) format.Ref {
	request := Request{ID: uuid.NewString(), Operation: format.Compact, Base: opened.Snapshot.Ref(), Message: message}
	opened.Terms = table.Terms{}
	result, _ := Run(ctx, opened, request, func(_ context.Context, attempt Attempt) (*format.Change, error) {
		if token := tokenAt(attempt.Snapshot.Ref()); token != nil {
			return &format.Change{Tokens: []format.Token{*token}}, nil
		}
		return nil, nil
	})
	return result.Ref
}

// awaitTurn returns once the table has moved on from a version by which another writer has claimed a turn.
func (l *loop) awaitTurn(ctx context.Context, snapshot format.Snapshot) (waited bool) {
	claim := snapshot.Ref()
	if claim == l.turn || !slices.Contains(snapshot.Apps(), TurnApp) {
		return false
	}
	token, err := snapshot.Position(ctx, TurnApp)
	if err != nil || token.N != claim.Version {
		return false
	}
	lasts, _ := time.ParseDuration(string(token.Payload)) // What cannot be read is not waited for.
	l.turn = claim                                        // If that writer stays away, the turn is ours.
	ends, cancel := context.WithTimeout(ctx, min(lasts, longestTurn))
	defer cancel()
	for pauses := (retry.Pauses{}); ends.Err() == nil; {
		pauses.Wait(ends, nil)
		if latest, err := l.table.Latest(ctx); err != nil || latest.Ref() != claim {
			break
		}
	}
	return true
}
