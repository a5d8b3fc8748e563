// Package parquet encodes and decodes Parquet files, straight from and to Arrow
// buffers.
//
// A Writer writes what every engine reads: version 1 data pages in the plain
// and dictionary encodings, three-level lists and maps, page checksums, page
// indexes and bloom filters. Its statistics are exact. It keeps one row group in memory, already
// compressed, until the caller flushes it. A Writer is not safe for concurrent
// use, and after an error it writes nothing more.
//
// A File reads what other engines write, and can leave pages for a Writer to copy: see Copying.
// It is safe for concurrent use.
package parquet
