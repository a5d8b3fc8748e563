package lake

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/parquet/file"
)

// Holding returns the table's files that have one of the texts in their name or, once
// decompressed, in their bytes. It uses none of the product's readers.
func (l *Lake) Holding(texts ...string) []string {
	return slices.DeleteFunc(l.Stored(""), func(location string) bool {
		body, err := l.Store.ReadAll(l.Context(), location)
		if err != nil {
			return true
		}
		plain := slices.Concat([]byte(location), body, decompressed(location, body))
		return !slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(plain, []byte(text)) })
	})
}

// WantNowhere checks that no file of the table has any of the texts.
func (l *Lake) WantNowhere(texts ...string) {
	l.Helper()
	if holding := l.Holding(texts...); len(holding) > 0 {
		l.Errorf("one of %q is in %q", texts, holding)
	}
}

func decompressed(location string, body []byte) []byte {
	switch {
	case path.Ext(location) == ".parquet":
		return pagesOf(body)
	case path.Ext(location) == ".avro":
		return blocksOf(body)
	case bytes.HasPrefix(body, []byte("lw1.")):
		sealed, _ := base64.RawURLEncoding.DecodeString(strings.SplitN(string(body), ".", 3)[2])
		return inflated(sealed)
	default:
		return nil
	}
}

// pagesOf includes dictionaries, whose entries no row need use.
func pagesOf(body []byte) (plain []byte) {
	reader, err := file.NewParquetReader(bytes.NewReader(body))
	if err != nil {
		return nil
	}
	for group := range reader.NumRowGroups() {
		for column := range reader.RowGroup(group).NumColumns() {
			pages, err := reader.RowGroup(group).GetColumnPageReader(column)
			for err == nil && pages.Next() {
				plain = append(plain, pages.Page().Data()...)
			}
		}
	}
	return plain
}

// blocksOf finds an Avro file's blocks by the marker that ends each, and their start by trial.
func blocksOf(body []byte) (plain []byte) {
	const markerSize, mostHeaderBytes = 16, 8
	if len(body) < markerSize {
		return nil
	}
	for _, block := range bytes.Split(body, body[len(body)-markerSize:])[1:] {
		for start := 2; start < min(len(block), mostHeaderBytes); start++ {
			plain = append(plain, inflated(block[start:])...)
		}
	}
	return plain
}

func inflated(deflated []byte) []byte {
	plain, _ := io.ReadAll(flate.NewReader(bytes.NewReader(deflated))) // a part is of use too
	return plain
}
