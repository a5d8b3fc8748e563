package glue

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/catalog"
	"github.com/lakeweir/lakeweir/internal/table/delta"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/table/iceberg/metadata"
)

// providerParameter is how Spark and Trino know a Delta table. Athena goes by typeParameter.
const providerParameter = "spark.sql.sources.provider"

func (r record) isDelta() bool {
	return !r.isIceberg() && (strings.EqualFold(r.Parameters[typeParameter], "delta") || strings.EqualFold(r.Parameters[providerParameter], "delta"))
}

// folder prefers the path that Spark reads, since Spark leaves a placeholder as the location.
func (r record) folder() string {
	var location string
	var serde struct{ Parameters map[string]string }
	// Either may be missing.
	_, _ = json.Unmarshal(r.StorageDescriptor["Location"], &location), json.Unmarshal(r.StorageDescriptor["SerdeInfo"], &serde)
	return cmp.Or(serde.Parameters["path"], location)
}

// deltaEntry implements delta.Entry. Glue has only the table's folder, where its commits are made.
type deltaEntry struct{ place }

func (e deltaEntry) Load(ctx context.Context) (*delta.Record, error) {
	found, err := e.get(ctx)
	switch {
	case err != nil || found == nil:
		return nil, err
	case !found.isDelta() || found.folder() == "":
		return nil, e.notOf("Delta")
	}
	return recordAt(ctx, found.folder())
}

func recordAt(_ context.Context, folder string) (*delta.Record, error) {
	location, err := store.Canonical(folder)
	if err != nil {
		return nil, err
	}
	return &delta.Record{Reservation: format.Reservation{Location: location}}, nil
}

func (e deltaEntry) Reserve(ctx context.Context, earlier *format.Reservation) (*delta.Record, error) {
	if earlier != nil {
		return recordAt(ctx, earlier.Location)
	}
	wanted, err := e.usualFolder(ctx)
	if err != nil {
		return nil, err
	}
	return catalog.ReserveDelta(ctx, e, wanted, recordAt)
}

// Create spells the table as Spark does, with Athena's parameter and the true columns.
func (e deltaEntry) Create(ctx context.Context, reserved *delta.Record, table *delta.Description) error {
	if err := e.createDatabase(ctx); err != nil {
		return err
	}
	location := reserved.Location
	if store.Scheme(location) == "" {
		location = "file:" + location
	}
	made := record{
		Name: e.table, TableType: "EXTERNAL_TABLE", Description: fitted(table.Comment, maxDescription),
		Parameters: map[string]string{
			"EXTERNAL": "TRUE", typeParameter: "DELTA", providerParameter: "delta", "spark.sql.partitionProvider": "catalog",
			"spark.sql.sources.schema": `{"type":"struct","fields":[]}`,
		},
		StorageDescriptor: map[string]json.RawMessage{
			"Location":     metadata.Marshal(location),
			"InputFormat":  metadata.Marshal("org.apache.hadoop.mapred.SequenceFileInputFormat"),
			"OutputFormat": metadata.Marshal("org.apache.hadoop.hive.ql.io.HiveSequenceFileOutputFormat"),
			"SerdeInfo": metadata.Marshal(object{
				"SerializationLibrary": "org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe",
				"Parameters":           object{"path": location, "serialization.format": "1"},
			}),
		},
	}
	mayHaveRun, err := e.catalog.callOnce(ctx, "CreateTable", object{"DatabaseName": e.database, "TableInput": made.withColumnsOf(table).input()})
	switch {
	case err != nil && mayHaveRun:
		return fmt.Errorf("%w: %w", format.ErrUnknownOutcome, err)
	case kindOf(err) == modified:
		return fmt.Errorf("%w: %w", format.ErrLostRace, err)
	}
	return err
}

// Describe keeps Glue's columns true, for people and for Lake Formation's rights.
func (e deltaEntry) Describe(ctx context.Context, _ *delta.Record, before, after *delta.Description) error {
	if reflect.DeepEqual(record{}.withColumnsOf(before), record{}.withColumnsOf(after)) {
		return nil
	}
	overtaken := func(err error) bool { return kindOf(err) == modified }
	return retry.Do(ctx, retry.Brief, overtaken, func() error {
		found, err := e.get(ctx)
		if found == nil || !found.isDelta() {
			return err
		}
		return e.catalog.call(ctx, "UpdateTable", object{
			"DatabaseName": e.database, "VersionId": found.VersionID, "SkipArchive": true, "TableInput": found.withColumnsOf(after).input(),
		}, nil)
	})
}

// withColumnsOf leaves out those that another engine has listed as partition keys.
func (r record) withColumnsOf(table *delta.Description) record {
	var before, keys, columns []column
	// A new table has neither.
	_, _ = json.Unmarshal(r.StorageDescriptor["Columns"], &before), json.Unmarshal(r.PartitionKeys, &keys)
	for _, f := range table.Columns {
		if !slices.ContainsFunc(keys, named(f.Name)) {
			columns = append(columns, columnOf(f, before))
		}
	}
	storage := map[string]json.RawMessage{}
	maps.Copy(storage, r.StorageDescriptor)
	storage["Columns"] = metadata.Marshal(columns)
	r.StorageDescriptor = storage
	return r
}
