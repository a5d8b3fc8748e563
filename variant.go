package lakeweir

import "github.com/lakeweir/lakeweir/internal/value/variant"

// VariantJSON spells a value of a variant column as JSON.
//
// In rows that are read, such a column is binary, with the Arrow extension name
// lakeweir.variant. Each value is a variant's metadata followed by its bytes, in Parquet's
// encoding. A write takes that form, JSON as text, Arrow's arrow.parquet.variant, or
// values of any other type.
func VariantJSON(value []byte) ([]byte, error) {
	if err := variant.Check(value); err != nil {
		return nil, err
	}
	return variant.Open(value).AppendJSON(nil, variant.Quote), nil
}
