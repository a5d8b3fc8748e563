// Package lakeweir writes, reads and maintains Apache Iceberg and Delta Lake
// tables, with no JVM and no server.
//
// [Open] names a table. [Table.Load] and [Table.Write] put rows in it, in one
// commit. [Table.Snapshot] reads it. [Table.Begin] spreads a write over many
// processes. Rows are Arrow record batches, and the same calls serve both formats.
//
// A write becomes visible whole or not at all, and is on disk when it returns.
// After an error the table is as it was, unless the error matches
// [ErrUnknownOutcome]. A write that carries a [Token] can be repeated safely in
// every case.
//
// Local folders need nothing more. Import cloud/s3, cloud/gcs or cloud/azure for
// a bucket, and catalog for an Iceberg catalog; a program links only those that
// it imports.
package lakeweir
