package postgres

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/retry"
)

// watchEvery is about how long a statement of the application can wait for a copy.
const watchEvery = 100 * time.Millisecond

// errGaveWay ends a snapshot that someone waits for, as CREATE INDEX CONCURRENTLY does.
var errGaveWay = errors.New("a statement waits for the snapshot to end")

const waitersSQL = `
SELECT bool_or(blockers && $1::int[]) AS readers, bool_or($2::int = ANY (blockers)) AS snapshot
FROM pg_locks, pg_blocking_pids(pid) AS blockers WHERE NOT granted AND pid <> ALL ($1::int[])`

// watch gives way to whoever waits for the readers. A migration that waits has every
// later query of its table waiting behind it. The readers then queue up behind the
// migration, and go on where they were if it has left the rows alone.
func (r *readers) watch(ctx context.Context) error {
	// Closing a socket does not wait for whoever is reading it to notice.
	defer r.cutAll()
	for retry.Sleep(ctx, watchEvery) {
		waiting, err := askOne[struct{ Readers, Snapshot bool }](ctx, r.db, waitersSQL, r.pids(), r.from.pid)
		switch {
		case err != nil:
			return err
		case waiting.Snapshot && r.yields.Load():
			_ = r.from.Conn().Close()
			return errGaveWay
		case waiting.Readers:
			r.cutAll()
		}
	}
	return nil
}

// pids returns an array's text.
func (r *readers) pids() string {
	var pids []string
	for _, one := range r.all {
		one.mu.Lock()
		if one.pid != "" {
			pids = append(pids, one.pid)
		}
		one.mu.Unlock()
	}
	return "{" + strings.Join(pids, ",") + "}"
}

func (r *readers) cutAll() {
	for _, one := range r.all {
		one.mu.Lock()
		if one.pid != "" {
			one.pid, one.cut = "", true
			_ = one.conn.Conn().Close()
		}
		one.mu.Unlock()
	}
}

func (one *reader) watchAs(pid string) {
	one.mu.Lock()
	defer one.mu.Unlock()
	one.pid = pid
}

func (one *reader) wasCut() bool {
	one.mu.Lock()
	defer one.mu.Unlock()
	return one.cut
}
