package parquet_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	reference "github.com/apache/arrow-go/v18/parquet"

	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/testkit/gen"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

func withFooter(footer []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(append([]byte("PAR1"), footer...), uint32(len(footer))), "PAR1"...)
}

func TestBadFilesAreRefusedByName(t *testing.T) {
	s, rows := stringRows([]string{"hello", "world"})
	good := writtenByUs(s, "none", rows)
	_, splitRune := stringRows([]string{"\xc3", "\xa9"})
	// 777 is 0x0309, which is changed to 0x0409.
	decimals := jsonRows(got(schema.Parse("d decimal(3,1)")).Arrow(), `[{"d":"77.7"}]`)
	bare := []reference.WriterProperty{reference.WithStats(false), reference.WithDictionaryDefault(false)}
	inBytes := bytes.Replace(writtenByArrow(decimals, bare...), []byte{3, 9}, []byte{4, 9}, 1)
	inInteger := bytes.Replace(writtenByArrow(decimals, append(bare, reference.WithStoreDecimalAsInteger(true))...), []byte{9, 3}, []byte{9, 4}, 1)
	deep := arrow.PrimitiveTypes.Int32
	for range 101 {
		deep = arrow.StructOf(arrow.Field{Name: "a", Type: deep, Nullable: true})
	}
	oneColumn := func(dt arrow.DataType, rows string) []byte {
		return writtenByArrow(jsonRows(arrow.NewSchema([]arrow.Field{{Name: "c", Type: dt, Nullable: true}}, nil), rows))
	}
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"empty":                   {nil, "too few"},
		"cut short":               {good[:len(good)-1], "cut short"},
		"encrypted":               {append(bytes.Clone(good[:len(good)-1]), 'E'), "encrypted"},
		"a changed page":          {bytes.Replace(good, []byte("\x05\x00\x00\x00hello"), []byte("\x05\x00\x00\x00jello"), 1), `column "s", in or near rows 1 to 2: the file is damaged: the page at byte`},
		"a split rune":            {writtenByArrow(splitRune, reference.WithDictionaryDefault(false)), `"\xc3" is not UTF-8`},
		"a bad dictionary entry":  {writtenByArrow(splitRune), `"\xc3" is not UTF-8`},
		"too many digits":         {inBytes, "103.3 does not fit decimal(3,1)"},
		"too large an integer":    {inInteger, "103.3 does not fit decimal(3,1)"},
		"too late a time":         {oneColumn(arrow.FixedWidthTypes.Timestamp_ms, `[{"c":9223372036854776}]`), "do not fit a timestamp"},
		"no table type":           {oneColumn(&arrow.Decimal256Type{Precision: 50}, `[{"c":"1"}]`), `column "c": no table type holds`},
		"deep nesting":            {oneColumn(deep, `[{"c":null}]`), "nesting is above the limit"},
		"an endless list":         {withFooter([]byte("\x29\xfc\xff\xff\xff\xff\x07")), "ends early"},
		"endlessly nested values": {withFooter(bytes.Repeat([]byte{0x19}, 1000)), "malformed"},
	} {
		f, err := openBytes(c.content)
		if err == nil {
			_, err = readBatches(f, parquet.ReadOptions{})
		}
		if err == nil || !strings.HasPrefix(err.Error(), "test.parquet: ") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", name, err, c.want)
		}
	}
}

// smallFiles have no checksums, which would hide damage from the decoders.
func smallFiles() (files [][]byte) {
	add := func(columns string, properties ...reference.WriterProperty) {
		s := got(schema.Parse(columns))
		rows := plainRows(s, gen.New(uint64(len(files))).Batch(s, 12))
		files = append(files, writtenByArrow(rows, append(properties, reference.WithStats(len(files) == 0))...))
	}
	plain := reference.WithDictionaryDefault(false)
	add("a boolean, b decimal(20,2), c double")
	add("a list<struct<x int, y string>>", reference.WithDataPageVersion(reference.DataPageV2))
	add("a map<int, list<boolean>>, b string", plain)
	add("a long, b int", plain, reference.WithEncoding(reference.Encodings.DeltaBinaryPacked))
	add("a string", plain, reference.WithEncoding(reference.Encodings.DeltaByteArray))
	add("a float", plain, reference.WithEncoding(reference.Encodings.ByteStreamSplit))
	s, keys := stringRows([]string{"a", "b"})
	return append(files, writtenWithKeys(s, keys))
}

// readAnything checks that whatever is read without an error is sound.
func readAnything(t *testing.T, content []byte, dictionaries bool) {
	f, err := openBytes(content)
	if err != nil {
		return
	}
	if s, err := schema.FromArrow(f.Arrow()); err == nil {
		for path := range s.All() {
			f.Stats(parquet.WholeFile, path)
		}
	}
	// A few bytes may honestly hold billions of rows.
	batches, enough := 0, errors.New("enough")
	for group := range f.RowGroups() {
		for column := range f.Arrow().NumFields() {
			_, _ = f.Pages(group, column)
			_, _ = f.MayHold(group, column, []schema.Value{schema.IntValue(1)})
		}
		check := func(rows arrow.RecordBatch) error {
			for _, column := range rows.Columns() {
				if err := array.ValidateFull(column); err != nil {
					t.Errorf("%q gave an unsound array: %v", content, err)
				}
			}
			if batches++; batches > 100 {
				return enough
			}
			return nil
		}
		options := parquet.ReadOptions{BatchRows: 5, Dictionaries: dictionaries}
		_ = f.Read(context.Background(), group, options, check)
		options.Rows = parquet.NewRowSet(min(f.RowGroups()[group].Rows, 64))
		for row := 1; row < int(min(f.RowGroups()[group].Rows, 64)); row += 3 {
			options.Rows.Add(row)
		}
		_ = f.Read(context.Background(), group, options, check)
	}
}

func TestNoChangedByteUpsetsTheReader(t *testing.T) {
	for _, content := range smallFiles() {
		for i := range content {
			for _, change := range []byte{0x01, 0x02, 0x80, 0xFF} {
				content[i] ^= change
				readAnything(t, content, change == 0x02)
				content[i] ^= change
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	for i, content := range smallFiles() {
		f.Add(content, i%2 == 0)
	}
	f.Fuzz(readAnything)
}
