package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// entry implements iceberg.Pointer for one table of the catalog.
type entry struct {
	catalog *Catalog
	name    catalog.Name
	url     string
	vendor  *catalog.Vendor
	store   store.Store

	mu sync.Mutex
	// config is the table's own, as the catalog last gave it.
	config   settings
	reserved *reservation
	// signer is nil unless the catalog signs the requests for the table's files.
	signer *signer
	// misnumbered is what checkIDs has found.
	misnumbered error
}

type tableAnswer struct {
	File        string            `json:"metadata-location"`
	Metadata    json.RawMessage   `json:"metadata"`
	Config      map[string]string `json:"config"`
	Credentials []credential      `json:"storage-credentials"`
	Signing     *signingConfig    `json:"remote-signing-config"`
}

func (e *entry) Store() store.Store { return e.store }

func (e *entry) stateOf(answer *tableAnswer) (*iceberg.State, error) {
	table, err := metadata.Parse(answer.Metadata)
	if err != nil {
		return nil, fmt.Errorf("catalog: the metadata of %s: %w", e.name, err)
	}
	return &iceberg.State{Table: table, File: answer.File}, nil
}

// adopt takes the settings and credentials that came with a table.
func (e *entry) adopt(answer *tableAnswer) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.config, e.signer = merged(answer.Config, e.catalog.chosen), e.signerOf(answer)
	var sign store.Signer
	if e.signer != nil {
		sign = e.sign
	}
	e.vendor.Offer(e.catalog.grantsOf(e.name, answer, sign))
}

// fetch returns nil if there is no table.
func (e *entry) fetch(ctx context.Context) (*iceberg.State, error) {
	var answer tableAnswer
	if err := e.catalog.get(ctx, e.url, nil, &answer); statusOf(err) == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if answer.Config["scan-planning-mode"] == "server" {
		return nil, fmt.Errorf("%s: scan planning by the catalog (scan-planning-mode) is %w", e.name, format.ErrUnsupported)
	}
	e.adopt(&answer)
	return e.stateOf(&answer)
}

func sameState(a, b *iceberg.State) bool {
	return a != nil && b != nil && a.File == b.File && a.UUID == b.UUID && a.LastUpdated == b.LastUpdated && a.Current == b.Current
}

func (e *entry) Load(ctx context.Context, known *iceberg.State) (*iceberg.State, error) {
	state, err := iceberg.LoadRegistered(ctx, e.store, e.fetch)
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.misnumbered != nil:
		return nil, e.misnumbered
	case state == nil:
		return nil, err
	case e.reserved != nil && e.reserved.created && sameState(state, e.reserved.State):
		// The empty table that stands in for a staged one is not there yet.
		return nil, nil
	}
	e.reserved = nil
	if sameState(state, known) && state.ReadOnly() == nil && known.ReadOnly() == nil {
		return known, nil
	}
	return state, nil
}

func (e *entry) Swap(ctx context.Context, base *iceberg.State, update *metadata.Update) (*iceberg.State, error) {
	iceberg.MarkManaged(base, update, e.name.String()+" at "+e.catalog.address)
	if r := e.reservation(); base == nil && r != nil {
		var fits bool
		base, update, fits = r.complete(update)
		if !fits {
			e.reserve(nil)
			return nil, format.ErrLostRace
		}
	}
	var before *metadata.Table
	if base != nil {
		before = base.Table
	}
	e.mu.Lock()
	commit := request{method: http.MethodPost, url: e.url, once: true, config: e.config, body: object{
		"identifier":   identifier{e.name.Namespace, e.name.Table},
		"requirements": requirementsFor(before, update), "updates": actionsFor(before, update),
	}}
	e.mu.Unlock()
	var answer tableAnswer
	if err := e.catalog.client.do(ctx, commit, &answer); err != nil {
		return nil, e.judge(ctx, base, err)
	}
	state, err := e.accept(update, &answer)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", format.ErrUnknownOutcome, err)
	}
	return state, nil
}

// accept reads the answer to a commit that has succeeded.
func (e *entry) accept(update *metadata.Update, answer *tableAnswer) (*iceberg.State, error) {
	state, err := e.stateOf(answer)
	if err != nil {
		return nil, err
	}
	if update.Snapshot != nil && !state.HasSnapshot(update.Snapshot.ID) {
		return nil, errors.New("catalog: it accepted the commit, but its answer lacks the snapshot")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.reserved, e.misnumbered = nil, e.checkIDs(update, state)
	return state, e.misnumbered
}

// judge says what a failed commit means.
func (e *entry) judge(ctx context.Context, base *iceberg.State, err error) error {
	switch status := statusOf(err); {
	case mayHaveRun(err):
		return fmt.Errorf("%w: %w", format.ErrUnknownOutcome, err)
	case status == http.StatusConflict:
		return fmt.Errorf("%w: %w", format.ErrLostRace, err)
	case status == http.StatusBadRequest && base != nil:
		// No requirement covers the sequence number, which a commit to another branch takes.
		if now, _ := e.fetch(ctx); now != nil && !sameState(now, base) {
			return fmt.Errorf("%w: %w", format.ErrLostRace, err)
		}
	}
	return err
}

// The catalog looks after its metadata files.
func (e *entry) Confirm(context.Context, *iceberg.State) error    { return nil }
func (e *entry) Tidy(context.Context, *iceberg.State, bool) error { return nil }
