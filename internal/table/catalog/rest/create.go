package rest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"

	"github.com/lakeweir/lakeweir/internal/table/iceberg"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// reservation is the catalog's answer to the draft of a new table.
type reservation struct {
	// request asked for it, with the definition that draftOf spells as draft.
	request object
	draft   []byte
	*iceberg.State
	// created is set where the catalog could not stage the table, and has made it empty.
	created bool
	// foreign is set where another writer has made the table first.
	foreign bool
}

func draftOf(update *metadata.Update) []byte {
	return metadata.Marshal([]any{update.FormatVersion, update.Schema, update.Spec, update.Order})
}

func (e *entry) reservation() *reservation {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.reserved
}

func (e *entry) reserve(r *reservation) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.reserved = r
}

// Reserve also gives the draft the ids and the properties that the catalog has chosen.
func (e *entry) Reserve(ctx context.Context, draft *metadata.Update) (location, uuid string, err error) {
	if err := e.catalog.config.imposeOn(draft); err != nil {
		return "", "", err
	}
	r := e.reservation()
	if r == nil || !r.created && !bytes.Equal(r.draft, draftOf(draft)) {
		r, err = e.stage(ctx, draft)
		if err != nil {
			return "", "", err
		}
		e.reserve(r)
	}
	draft.Renumber(r.Table)
	if !r.foreign {
		draft.SetProperties = draft.Properties(r.Properties)
		delete(draft.SetProperties, formatVersion)
	}
	return r.Location, r.UUID, nil
}

// stage asks where a new table would go, and for the credentials to write there.
func (e *entry) stage(ctx context.Context, draft *metadata.Update) (*reservation, error) {
	// Some servers stage a table whose namespace is missing, and then cannot commit it.
	if err := e.catalog.createNamespace(ctx, e.name.Namespace); err != nil {
		return nil, err
	}
	properties := maps.Clone(draft.SetProperties)
	properties[formatVersion] = strconv.Itoa(draft.FormatVersion)
	r := &reservation{draft: draftOf(draft), request: object{
		"name": e.name.Table, "schema": draft.Schema, "partition-spec": draft.Spec, "write-order": draft.Order,
		"properties": properties, "stage-create": true,
	}}
	answer, err := e.create(ctx, r.request)
	if isUnsupported(err) {
		r.request["stage-create"] = false
		answer, err = e.create(ctx, r.request)
	}
	if statusOf(err) == http.StatusConflict {
		// Another writer has just made the table, or our own request has, whose reply
		// was lost. Our commit will lose, and then join it.
		r.State, _ = e.fetch(ctx)
		r.foreign = r.State != nil
	}
	if r.foreign {
		return r, nil
	}
	if err != nil {
		return nil, err
	}
	e.adopt(answer)
	r.State, err = e.stateOf(answer)
	if err != nil || answer.File == "" {
		return r, err
	}
	// Some servers name a file for a staged table too, and some ignore the wish to stage.
	visible, err := e.fetch(ctx)
	if visible != nil && visible.UUID == r.UUID && visible.Current == metadata.NoSnapshot {
		r.State, r.created = visible, true
	}
	return r, err
}

func (e *entry) create(ctx context.Context, body object) (*tableAnswer, error) {
	answer := new(tableAnswer)
	return answer, e.catalog.post(ctx, e.catalog.tablesURL(e.name.Namespace), body, answer)
}

// askAgain gets new credentials. A table that is only staged cannot be loaded, so it is
// staged once more, in the same place.
func (e *entry) askAgain(ctx context.Context) error {
	state, err := e.fetch(ctx)
	r := e.reservation()
	if err != nil || state != nil || r == nil || r.created || r.foreign {
		return err
	}
	again := maps.Clone(r.request)
	again["location"] = r.Location
	answer, err := e.create(ctx, again)
	if isUnsupported(err) || statusOf(err) == http.StatusForbidden {
		// Some servers let nobody choose a location, and give the same again.
		answer, err = e.create(ctx, r.request)
	}
	if statusOf(err) == http.StatusConflict {
		_, err = e.fetch(ctx)
		return err
	}
	if err != nil {
		return err
	}
	staged, err := e.stateOf(answer)
	if err == nil && staged.Location != r.Location {
		return errors.New("the catalog gives none for the place of a table that it has only staged; create the table first, and then load it")
	}
	e.adopt(answer)
	return err
}

// complete returns the commit that turns a reservation into the table that an
// update creates, or false if the catalog has made another table than that.
func (r *reservation) complete(update *metadata.Update) (*iceberg.State, *metadata.Update, bool) {
	if !r.created {
		return nil, update, true
	}
	made, err := r.Schema(r.SchemaID).Columns()
	same := func(a, b any) bool { return bytes.Equal(metadata.Marshal(a), metadata.Marshal(b)) }
	fits := err == nil && r.FormatVersion <= update.FormatVersion &&
		same(metadata.NewSchema(r.SchemaID, made, update.Schema.Identifiers), update.Schema) &&
		same(r.Spec(r.SpecID), update.Spec)
	rest := &metadata.Update{Time: update.Time, SetProperties: update.SetProperties, Snapshot: update.Snapshot}
	if r.FormatVersion < update.FormatVersion {
		rest.FormatVersion = update.FormatVersion
	}
	if !same(r.Order(r.OrderID), update.Order) {
		rest.Order = update.Order
	}
	return r.State, rest, fits
}

// checkIDs finds a catalog that has renumbered fields only as it took their commit.
func (e *entry) checkIDs(update *metadata.Update, state *iceberg.State) error {
	// A commit without files is right under any ids.
	if update.Snapshot == nil || !hasFiles(update.Snapshot) || !update.NumberedOtherwise(state.Table) {
		return nil
	}
	return fmt.Errorf("the catalog has given the columns of %s other ids than this commit's files have, so their rows would be misread; "+
		"replace those rows, and with this catalog create or alter a table before loading it", e.name)
}

func hasFiles(snapshot *metadata.Snapshot) bool {
	added, _ := snapshot.Count("added-data-files")
	return added > 0
}
