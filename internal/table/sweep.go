package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// A vacuum of a Delta table commits nothing, so it cannot lose a race to a restore or a tag
// that wants the files which it is about to remove. It therefore puts up a notice, and then
// looks for those. They are made first, and then wait for any notice to go before they look
// for their files. Of two that overlap, at least one sees the other.

// ErrRevived means that an old version has come into use since a sweep began.
var ErrRevived = errors.New("a version was restored or tagged meanwhile")

var errSweeping = errors.New("a vacuum is removing files of the table; try again when it has ended")

const (
	sweepSuffix = "-vacuums"
	// A notice is renewed for each batch. One that is older than sweepLasts was left by a kill.
	sweepBatch = 1000
	sweepLasts = time.Minute
)

// Sweep removes the files that no version needed when it began.
type Sweep struct {
	opened Opened
	refs   []format.NamedRef
}

func (o Opened) expiresUnseen() bool { return o.Snapshot.Layout().Lead() == format.Delta }

// BeginSweep comes before the Expire that says which files to remove.
func (o Opened) BeginSweep(ctx context.Context) (s *Sweep, err error) {
	s = &Sweep{opened: o}
	if o.expiresUnseen() {
		s.refs, err = o.Table.Refs(ctx)
	}
	return s, err
}

// Remove stops with ErrRevived if the files may be needed after all.
func (s *Sweep) Remove(ctx context.Context, paths []string) (removed int, _ error) {
	env := s.opened.Env
	if len(paths) == 0 || !s.opened.expiresUnseen() {
		return len(paths), env.Delete(ctx, paths...)
	}
	notice := store.Join(s.opened.Snapshot.Layout().Location, TxnFolder, uuid.NewString()+sweepSuffix)
	defer env.Discard(ctx, notice)
	for batch := range slices.Chunk(paths, sweepBatch) {
		// On a full disk there is no room for the notice, and a vacuum is what makes some.
		if err := env.Store.Put(ctx, notice, nil); err != nil && !errors.Is(err, syscall.ENOSPC) {
			return removed, err
		}
		if err := s.checkNotRevived(ctx); err != nil {
			return removed, err
		}
		if err := env.Delete(ctx, batch...); err != nil {
			return removed, err
		}
		removed += len(batch)
	}
	return removed, nil
}

func (s *Sweep) checkNotRevived(ctx context.Context) error {
	refs, err := s.opened.Table.Refs(ctx)
	if err != nil {
		return err
	}
	latest, err := s.opened.Table.Latest(ctx)
	if err != nil {
		return err
	}
	var since []format.Commit
	if latest.Ref() != s.opened.Snapshot.Ref() {
		since, err = latest.Since(ctx, s.opened.Snapshot.Ref())
	}
	tagged := slices.ContainsFunc(refs, func(now format.NamedRef) bool {
		isOld := now.Version < s.opened.Snapshot.Ref().Version
		return isOld && !slices.ContainsFunc(s.refs, func(was format.NamedRef) bool { return was.Ref == now.Ref })
	})
	restored := slices.ContainsFunc(since, func(c format.Commit) bool { return c.Operation == format.Restore })
	if tagged || restored || errors.Is(err, format.ErrHistoryGone) {
		return ErrRevived
	}
	return err
}

// AwaitSweeps returns once no vacuum is removing files. It reports whether one could have been.
func (o Opened) AwaitSweeps(ctx context.Context) (possible bool, _ error) {
	if !o.expiresUnseen() {
		return false, nil
	}
	sweeping := func(err error) bool { return errors.Is(err, errSweeping) }
	return true, retry.Do(ctx, retry.Patient, sweeping, func() error {
		for info, err := range o.Env.Store.List(ctx, store.Join(o.Snapshot.Layout().Location, TxnFolder), store.ListOptions{}) {
			if err != nil {
				return err
			}
			if strings.HasSuffix(info.Location, sweepSuffix) && time.Since(info.Modified) < sweepLasts {
				return fmt.Errorf("%w, or remove %s if none runs", errSweeping, info.Location)
			}
		}
		return nil
	})
}
