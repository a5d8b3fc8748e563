package unity

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/catalog/rest"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/property"
)

var errPlacesIceberg = option.Errorf("Unity Catalog chooses the place of an Iceberg table itself; leave {warehouse} out")

func (e *entry) Reserve(ctx context.Context, earlier *format.Reservation) (*delta.Record, error) {
	if err := e.checkCanCreate(ctx); err != nil {
		return nil, err
	}
	switch {
	case earlier != nil && earlier.ID != "":
		return e.resumeStaged(ctx, *earlier)
	case earlier != nil:
		return e.external(ctx, earlier.Location)
	case e.catalog.warehouse == "":
		return e.stage(ctx)
	}
	wanted, err := store.Canonical(store.Join(e.catalog.warehouse, e.name.Namespace[0], e.name.Namespace[1], e.name.Table))
	if err != nil {
		return nil, err
	}
	return catalog.ReserveDelta(ctx, e, wanted, e.external)
}

func (e *entry) checkCanCreate(ctx context.Context) error {
	speaks, err := e.catalog.speaksDelta(ctx, e.name.Namespace[0])
	if err == nil && !speaks {
		return fmt.Errorf("making %s is %w, since this server lacks Unity Catalog's Delta API; make the table with another engine",
			e.name, format.ErrUnsupported)
	}
	return err
}

// external returns the record of a folder that is no table's yet.
func (e *entry) external(ctx context.Context, folder string) (*delta.Record, error) {
	record := &delta.Record{Reservation: format.Reservation{Location: folder}}
	return record, e.keys.open(ctx, record, "path", e.pathKeys(folder))
}

// stage has the catalog choose the place of a managed table, which is a new one each time.
func (e *entry) stage(ctx context.Context) (*delta.Record, error) {
	if err := e.catalog.createSchema(ctx, e.name.Namespace); err != nil {
		return nil, err
	}
	var answer struct {
		ID         string `json:"table-id"`
		Location   string
		Protocol   protocol           `json:"required-protocol"`
		Properties map[string]*string `json:"required-properties"`
	}
	err := e.catalog.client.Do(ctx, http.MethodPost, e.schemaURL()+"/staging-tables", object{"name": e.name.Table}, &answer)
	switch status, _ := rest.Refusal(err); {
	case status == http.StatusConflict:
		return e.joinRival(ctx, err)
	case status == http.StatusBadRequest && strings.Contains(strings.ToLower(err.Error()), "managed"):
		return nil, option.Errorf("%w; for an external table, give a folder with {warehouse}", err)
	case err != nil:
		return nil, err
	}
	reservation := format.Reservation{ID: answer.ID, Properties: map[string]string{}}
	for _, feature := range slices.Concat(answer.Protocol.ReaderFeatures, answer.Protocol.WriterFeatures) {
		reservation.Properties[featurePrefix+feature] = "supported"
	}
	for key, value := range answer.Properties {
		// One without a value is the format's to fill in.
		if value != nil {
			reservation.Properties[key] = *value
		}
	}
	reservation.Location, err = locationOf(answer.Location)
	if err != nil {
		return nil, err
	}
	return e.resumeStaged(ctx, reservation)
}

// joinRival returns the table that another writer has just made, to which our commit will lose.
func (e *entry) joinRival(ctx context.Context, conflict error) (*delta.Record, error) {
	made, err := e.Load(ctx)
	if made == nil && err == nil {
		return nil, conflict
	}
	return made, err
}

func (e *entry) resumeStaged(ctx context.Context, reservation format.Reservation) (*delta.Record, error) {
	record := &delta.Record{Reservation: reservation, Managed: &delta.Managed{Manager: e}}
	address := e.catalog.api + "/delta/v1/staging-tables/" + url.PathEscape(reservation.ID) + "/credentials"
	return record, e.keys.open(ctx, record, "staged", func(ctx context.Context) ([]credential, error) { return e.keysAt(ctx, address) })
}

func (e *entry) Create(ctx context.Context, reserved *delta.Record, table *delta.Description) error {
	columns, err := columnsOf(table)
	if err != nil {
		return err
	}
	properties, _ := property.Difference(nil, table.Properties)
	request := object{
		"name": e.name.Table, "location": uriOf(reserved.Location), "table-type": managedType, "columns": columns,
		"partition-columns": append([]string{}, table.PartitionBy...), "protocol": protocol(table.Protocol),
		"properties": properties, "last-commit-timestamp-ms": table.Millis,
	}
	if table.Comment != "" {
		request["comment"] = table.Comment
	}
	if len(table.Domains) > 0 {
		request["domain-metadata"] = domainsOf(table.Domains)
	}
	if reserved.Managed == nil {
		request["table-type"] = externalType
		if err := e.catalog.createSchema(ctx, e.name.Namespace); err != nil {
			return err
		}
	}
	endTurn := e.catalog.takeTurn(ctx)
	defer endTurn()
	return e.catalog.client.Once(ctx, http.MethodPost, e.schemaURL()+"/tables", request, nil)
}

// createSchema looks first, since one may be allowed to make tables and no schemas.
func (c *Catalog) createSchema(ctx context.Context, namespace []string) error {
	look := func() error {
		return c.client.Get(ctx, c.api+"/schemas/"+url.PathEscape(strings.Join(namespace, ".")), nil)
	}
	if !isNotFound(look()) {
		return nil // what is wrong shows when the table is made
	}
	endTurn := c.takeTurn(ctx)
	defer endTurn()
	err := c.client.Do(ctx, http.MethodPost, c.api+"/schemas", object{"catalog_name": namespace[0], "name": namespace[1]}, nil)
	if err != nil && look() == nil {
		return nil // another writer has made it
	}
	return err
}

// takeTurn keeps this machine's requests for new names apart, as far as it can. The open
// server gives a name to all who ask at the same moment, and then fails at each use of it.
func (c *Catalog) takeTurn(ctx context.Context) (end func()) {
	file := store.Join(filepath.ToSlash(os.TempDir()), fmt.Sprintf("lakeweir-unity-%d-%08x.lock", os.Getuid(), crc32.ChecksumIEEE([]byte(c.api))))
	held := func(err error) bool { return errors.Is(err, store.ErrLocked) }
	err := retry.Do(ctx, retry.Brief, held, func() (err error) {
		end, err = store.Local().Lock(file)
		return err
	})
	if err != nil {
		return func() {}
	}
	return end
}
