package table

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
)

// Writers of two formats never race for one name, and of two tables in a folder only
// one would ever be read. So a writer that creates a table first puts up a notice, then
// looks for the other format's notices, and then for its table. Of two that overlap, at
// least one sees the other.

// ErrOtherFormat means that a folder has gone to a table of the other format.
var ErrOtherFormat = errors.New("a table of another format was made there")

var errRival = errors.New("another process is making a table of another format in the same folder, or was killed as it did")

const (
	noticeWord = "-creates-"
	// noticeLasts is well beyond one attempt at a commit, and the difference of two clocks.
	noticeLasts = 15 * time.Minute
)

// NoticeOf returns the notice by which a commit keeps the other format out of the
// folder where it creates the table, or "" if a catalog sees to that. It may be
// removed once the commit's outcome is known.
func (o Opened) NoticeOf(commitID, location string) string {
	if o.Name != location {
		return ""
	}
	return store.Join(location, TxnFolder, commitID+noticeWord+o.lead())
}

// Found puts up a notice, and returns nil if the folder is free for one attempt to
// create the table.
func (o Opened) Found(ctx context.Context, notice string) error {
	rivalled := func(err error) bool { return errors.Is(err, errRival) }
	return retry.Do(ctx, retry.Brief, rivalled, func() error {
		if err := o.Env.Store.Put(ctx, notice, nil); err != nil {
			return err
		}
		rival, err := o.rivalNotice(ctx, store.Dir(notice))
		if err == nil {
			err = o.checkNoTwin(ctx)
		}
		if err != nil || rival == "" {
			return err
		}
		o.Env.Discard(ctx, notice)
		return fmt.Errorf("%w; if none is running, remove %s", errRival, rival)
	})
}

func (o Opened) rivalNotice(ctx context.Context, folder string) (string, error) {
	for info, err := range o.Env.Store.List(ctx, folder, store.ListOptions{}) {
		if err != nil {
			return "", err
		}
		_, formatName, isNotice := strings.Cut(store.Base(info.Location), noticeWord)
		if isNotice && formatName != o.lead() && time.Since(info.Modified) < noticeLasts {
			return info.Location, nil
		}
	}
	return "", nil
}

func (o Opened) checkNoTwin(ctx context.Context) error {
	ours, other := iceberg.Exists, delta.Exists
	if o.lead() == format.Delta {
		ours, other = other, ours
	}
	found, err := other(ctx, o.Env.Store, o.Name)
	if !found {
		return err
	}
	// A rival of our own format may have made the table of both.
	if found, err = ours(ctx, o.Env.Store, o.Name); found || err != nil {
		return err
	}
	return fmt.Errorf("%s: %w", o.Name, ErrOtherFormat)
}
