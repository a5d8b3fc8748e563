package property

import (
	"math"

	"github.com/lakeweir/lakeweir/internal/table/format"
)

const (
	keptByFormat = "the format keeps it up itself"
	onlyParquet  = "lakeweir writes only Parquet files"
	otherCodec   = "lakeweir writes no other codec"
)

// shared holds what both formats honour.
var shared = []rule{
	{Constraint + "*", anything},
	{"gc.enabled", boolean},
	{format.AlsoIcebergProperty + " " + format.AlsoDeltaProperty, refused("it goes with the format both")},
}

// ours are checked by those who read them.
var ours = rule{names: "lakeweir.key lakeweir.order-column lakeweir.missing-columns lakeweir.sort-by lakeweir.time-zone " +
	"lakeweir.guessed-columns lakeweir.blank-columns lakeweir.evolve lakeweir.thin-snapshots lakeweir.catalog " +
	"lakeweir.mirror-of lakeweir.postgres lakeweir.derived lakeweir.first-ids lakeweir.token.* lakeweir.position.*"}

// Iceberg holds the properties of Iceberg 1.12.
var Iceberg = &Rules{"Iceberg", []string{"write.", "read.", "commit.", "history.", "encryption.", "schema.name-mapping."}, []rule{
	// Honoured.
	{"write.format.default write.delete.format.default", oneOf("parquet").because(onlyParquet).bindingWriters()},
	{"write.parquet.compression-codec", oneOf("zstd", "snappy", "gzip", "uncompressed", "none").because(otherCodec)},
	{"write.parquet.compression-level history.expire.max-snapshot-age-ms commit.manifest.min-count-to-merge " +
		"write.metadata.metrics.max-inferred-column-defaults write.metadata.previous-versions-max", count},
	{"write.target-file-size-bytes write.parquet.row-group-size-bytes commit.manifest.target-size-bytes " +
		"history.expire.min-snapshots-to-keep history.expire.max-ref-age-ms", positive},
	{"write.data.path write.metadata.path write.object-storage.path write.folder-storage.path schema.name-mapping.default", anything},
	{"write.object-storage.enabled write.object-storage.partitioned-paths " +
		"write.metadata.delete-after-commit.enabled commit.manifest-merge.enabled", boolean},
	{"write.metadata.metrics.default write.metadata.metrics.column.*", metricsMode},
	{"write.metadata.compression-codec", oneOf("none", "gzip")},
	{"write.delete.mode write.update.mode write.merge.mode", oneOf("copy-on-write", "merge-on-read")},
	{"write.delete.isolation-level write.update.isolation-level write.merge.isolation-level", oneOf("serializable", "snapshot")},

	// Harmless.
	{"write.distribution-mode write.delete.distribution-mode write.update.distribution-mode write.merge.distribution-mode",
		oneOf("none", "hash", "range")},
	{"write.delete.granularity", oneOf("file", "partition")},
	{"write.wap.enabled write.upsert.enabled compatibility.snapshot-id-inheritance.enabled identifier-fields.rely", boolean},
	{"write.parquet.page-size-bytes write.parquet.page-row-limit write.parquet.page-version write.parquet.dict-size-bytes " +
		"write.parquet.dict-encoding-enabled.column.* write.parquet.stats-enabled.column.* write.parquet.bloom-filter-* " +
		"write.parquet.row-group-check-* write.parquet.row-group-size-track-uncompressed " +
		"write.parquet.shred-variants write.parquet.variant-inference-buffer-size " +
		"write.delete.parquet.* write.delete.target-file-size-bytes write.manifest.* write.summary.partition-limit " +
		"write.avro.* write.delete.avro.* write.orc.* write.delete.orc.* write.spark.* " +
		"read.* commit.retry.* commit.status-check.* engine.hive.* comment", anything},

	// Refused.
	{"write.location-provider.impl", refused("it names Java code that chooses where files go").bindingWriters()},
	{"encryption.key-id encryption.data-key-length", refused("lakeweir does not encrypt")},
	{"uuid snapshot-count current-snapshot-summary current-snapshot-id current-snapshot-timestamp-ms " +
		"current-schema default-partition-spec default-sort-order", refused(keptByFormat)},
	{format.ZoneProperty, refused("no value in an Iceberg table depends on a time zone")},
}}

// Delta holds the properties of Delta Lake 4.4.
var Delta = &Rules{"Delta", []string{"delta."}, []rule{
	// Honoured.
	{"delta.appendOnly delta.enableChangeDataFeed delta.enableDeletionVectors delta.enableTypeWidening " +
		"delta.enableRowTracking delta.rowTrackingSuspended delta.enableInCommitTimestamps delta.enableExpiredLogCleanup " +
		"delta.checkpoint.writeStatsAsJson delta.checkpoint.writeStatsAsStruct delta.randomizeFilePrefixes " +
		"delta.writePartitionColumnsToParquet delta.enableMaterializePartitionColumnsFeature delta.compatibility.symlinkFormatManifest.enabled", boolean},
	{"delta.columnMapping.mode", oneOf("none", "name", "id")},
	{"delta.checkpointPolicy", oneOf("classic", "v2")},
	{"delta.isolationLevel", oneOf("Serializable", "WriteSerializable")},
	{"delta.parquet.compression.codec", oneOf("snappy", "zstd", "gzip", "none", "uncompressed").because(otherCodec)},
	{"delta.checkpointInterval delta.dataSkippingStringPrefixLength", between(1, math.MaxInt32)},
	{"delta.dataSkippingNumIndexedCols", between(-1, math.MaxInt32)},
	{"delta.minReaderVersion", between(1, 3)},
	{"delta.minWriterVersion", between(1, 7)},
	{"delta.logRetentionDuration delta.deletedFileRetentionDuration", interval},
	{"delta.targetFileSize", size},
	{"delta.dataSkippingStatsColumns delta.feature.*", anything},
	{format.ZoneProperty, zone},

	// Harmless.
	{"delta.autoOptimize delta.autoOptimize.optimizeWrite delta.tuneFileSizesForRewrites delta.enableVariantShredding " +
		"delta.enableFullRetentionRollback delta.ignoreProtocolDefaults", boolean},
	{"delta.checkpointRetentionDuration delta.sampleRetentionDuration delta.dropFeatureTruncateHistory.retentionDuration", interval},
	{"delta.randomPrefixLength", positive},
	{"delta.autoOptimize.autoCompact delta.parquet.format.version", anything},

	// Refused.
	{"delta.universalFormat.enabledFormats", oneOf("iceberg").because("lakeweir does not update Hudi's metadata, " +
		"whose readers would see old rows and then miss files").bindingWriters()},
	{"delta.enableIcebergCompatV1 delta.enableIcebergCompatV2 delta.enableIcebergCompatV3",
		oneOf("false").because("lakeweir does not prepare a table for UniForm")},
	{"delta.universalFormat.* delta.castIcebergTimeType delta.ignoreIcebergBucketPartition", refused("lakeweir does not prepare a table for UniForm")},
	{"delta.setTransactionRetentionDuration", refused("Spark would then forget other writers' tokens, and their repeated writes would double rows")},
	{"delta.enableChangeDataCapture", refused("it is an old name of delta.enableChangeDataFeed")},
	{"delta.coordinatedCommits.* delta.redirectReaderWriter-preview delta.redirectWriterOnly-preview",
		refused("it sends commits to another place than the table's log")},
	{"delta.columnMapping.maxColumnId delta.inCommitTimestampEnablementVersion delta.inCommitTimestampEnablementTimestamp " +
		"delta.rowTracking.materializedRowIdColumnName delta.rowTracking.materializedRowCommitVersionColumnName " +
		"delta.requireCheckpointProtectionBeforeVersion delta.lastUpdateVersion delta.lastCommitTimestamp", refused(keptByFormat)},
}}
