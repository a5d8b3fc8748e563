package txn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/google/uuid"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// A claim's file holds a format version, one of these words, and a UUID by which
// its maker knows it.
const (
	toCommit = "1 commit "
	toAbort  = "1 abort "
)

// claim is the file of a shared transaction that is being committed or aborted.
// Whichever creates it first shuts the other out, so that an abort never removes
// the files of a commit that may still land.
type claim struct {
	path string
	// ours is false if an earlier call with the same purpose made the claim.
	ours bool
	// joined is set once a commit has put down its mark beside another's claim.
	joined bool
}

// mark is the file that keeps aborts out for a commit that goes ahead on another's
// claim, which that one gives up if it fails.
func (c *claim) mark() string { return c.path + "-joined" }

func (t *Txn) claim(ctx context.Context, purpose string) (*claim, error) {
	st := t.opened.Env.Store
	c := &claim{path: store.Join(t.state.Target.Layout.Location, table.TxnFolder, t.state.Request.ID)}
	body := purpose + uuid.NewString()
	for {
		err := st.PutIfAbsent(ctx, c.path, []byte(body))
		if !errors.Is(err, fs.ErrExist) {
			c.ours = true
			return c, err
		}
		found, err := st.ReadAll(ctx, c.path)
		c.ours = string(found) == body // A request that is repeated finds its own file.
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return nil, err
		case !strings.HasPrefix(string(found), purpose) && purpose == toCommit:
			return nil, errors.New("the transaction was aborted; begin a new one")
		case !strings.HasPrefix(string(found), purpose):
			return nil, errCommitInDoubt
		case c.ours || c.joined || purpose == toAbort:
			return c, nil
		default:
			// The claim is looked at again, since an abort may take it before the mark is there.
			if err := st.Put(ctx, c.mark(), []byte(body)); err != nil {
				return nil, err
			}
			c.joined = true
		}
	}
}

// checkUnmarked is for an abort that holds the claim.
func (c *claim) checkUnmarked(ctx context.Context, st store.Store) error {
	_, err := st.Stat(ctx, c.mark())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return cmp.Or(err, errCommitInDoubt)
}

var errCommitInDoubt = fmt.Errorf("%w: a commit of this transaction was started, so no file was removed; commit again to settle it",
	format.ErrUnknownOutcome)

// Abort removes the files that the transaction's tasks have written. It removes
// none if the transaction was committed, or may yet be.
func (t *Txn) Abort(ctx context.Context) error {
	t.finishing.Lock()
	defer t.finishing.Unlock()
	if err := t.checkUncommitted(ctx); err != nil {
		return err
	}
	if t.inDoubt {
		return errCommitInDoubt
	}
	held, err := t.claim(ctx, toAbort)
	if err != nil {
		return err
	}
	// A commit may have come and gone before the claim was made. It takes its mark
	// away only after it has landed, so the mark is looked for first.
	marked := held.checkUnmarked(ctx, t.opened.Env.Store)
	if err := cmp.Or(t.checkUncommitted(ctx), marked); err != nil {
		t.opened.Env.Discard(ctx, held.path)
		return err
	}
	paths, err := t.ownFiles(ctx, held.path)
	if err == nil {
		err = t.opened.Env.Delete(ctx, paths...)
	}
	if err != nil && !errors.Is(err, errRenamed) {
		return fmt.Errorf("%w; abort again to remove the rest", err)
	}
	t.opened.Env.Discard(ctx, held.path)
	return err
}

func (t *Txn) checkUncommitted(ctx context.Context) error {
	snapshot, err := t.opened.Table.Latest(ctx)
	if err != nil {
		return err
	}
	since, err := t.state.Request.History(ctx, snapshot)
	if own, found := t.state.Request.Find(snapshot, since); found {
		return fmt.Errorf("the transaction was committed as version %d, so no file was removed", own.Version)
	}
	return t.doubtIfForgotten(err)
}

// ownFiles finds the tasks' files by the transaction's id in their names.
func (t *Txn) ownFiles(ctx context.Context, claimPath string) ([]string, error) {
	var files []store.Info
	layout := t.state.Target.Layout
	folders := []string{layout.Location}
	if _, inside := store.Within(layout.Location, layout.Files.Folder+"/"); !inside {
		folders = append(folders, layout.Files.Folder)
	}
	for _, folder := range folders {
		listed, err := store.ListAll(ctx, t.opened.Env.Store, folder)
		if err != nil {
			return nil, err
		}
		files = append(files, listed...)
	}
	var paths []string
	for _, info := range files {
		if info.Location != claimPath && strings.Contains(store.Base(info.Location), t.state.Request.ID) {
			paths = append(paths, info.Location)
		}
	}
	return paths, t.checkNotRenamed(ctx, files)
}

// errRenamed is a refusal that another abort would meet again.
var errRenamed = errors.New("this transaction may have made it under a name that was changed since, so no file was removed")

// checkNotRenamed is for a transaction that creates its table: that no table of
// its name has the commit does not show that none has.
func (t *Txn) checkNotRenamed(ctx context.Context, files []store.Info) error {
	if t.state.Request.Base != format.NoTable {
		return nil
	}
	snapshot, err := t.opened.Table.Latest(ctx)
	if err != nil {
		return err
	}
	lodger, err := snapshot.Lodger(ctx, t.state.Target.Layout.Location, files)
	if lodger != "" {
		return fmt.Errorf("%s is of another table, and %w", lodger, errRenamed)
	}
	return err
}
