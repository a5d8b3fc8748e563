package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// longestMessage is in bytes. Iceberg writes each message again with every later commit.
const longestMessage = 1000

// Terms apply to all work through a handle.
type Terms struct {
	// Branch is read and written in place of main.
	Branch string
	// Message goes into the history with each commit.
	Message string
	// Checks must pass before each commit.
	Checks []Check
}

// Check judges the table as a commit would leave it.
type Check func(ctx context.Context, this Opened) error

// Terms returns the handle's. The caller may change them.
func (h *Handle) Terms() Terms {
	terms := h.terms
	terms.Checks = slices.Clone(terms.Checks)
	return terms
}

// Under returns the same table under other terms. The two share what they have read.
func (h *Handle) Under(terms Terms) *Handle {
	if terms.Branch == format.MainBranch {
		terms.Branch = ""
	}
	open := h.plain
	if open == nil {
		open = h.LatestOrNew
	}
	return &Handle{name: h.name, env: h.env, entry: h.entry, unname: h.unname, terms: terms, plain: open}
}

// Handle returns one whose latest version is the opened one, for good.
func (o Opened) Handle() *Handle {
	return &Handle{name: o.Name, env: o.Env, plain: func(context.Context, string) (Opened, error) { return o, nil }}
}

func (h *Handle) openUnderTerms(ctx context.Context, formatName string) (Opened, error) {
	if message := h.terms.Message; len(message) > longestMessage || !utf8.ValidString(message) {
		return Opened{}, option.Errorf("{message} is at most %d bytes of UTF-8; shorten it", longestMessage)
	}
	opened, err := h.plain(ctx, formatName)
	opened.Terms = h.terms
	if err != nil || h.terms.Branch == "" {
		return opened, err
	}
	if !opened.Exists() {
		// Not ErrNoTable, after which a write would go on to make one.
		return Opened{}, fmt.Errorf("%w: there is no table at %s; make it, and then the branch %q", format.ErrNoRef, h.name, h.terms.Branch)
	}
	if opened.Table, err = opened.Table.OnBranch(h.terms.Branch); err != nil {
		return Opened{}, err
	}
	opened.Snapshot, err = opened.Table.Latest(ctx)
	return opened, err
}

// RefuseBranch is for work on the whole table.
func (t Terms) RefuseBranch(work string) error {
	if t.Branch == "" {
		return nil
	}
	return fmt.Errorf("%s on a branch is %w; use the table itself", work, format.ErrUnsupported)
}

// RefuseAny is for a writer that runs on, and has nobody to tell of a failed check.
func (t Terms) RefuseAny(work string) error {
	if t.Message != "" || len(t.Checks) > 0 {
		return errors.Join(t.RefuseBranch(work), fmt.Errorf("%s with a message or a check is %w", work, format.ErrUnsupported))
	}
	return t.RefuseBranch(work)
}
