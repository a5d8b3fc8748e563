package encode

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"pgregory.net/rapid"

	"github.com/lakeweir/lakeweir/internal/testkit/property"
)

func TestIndicesOfEveryWidthDecode(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for width := 1; width <= 28; width++ {
		for range 30 {
			var want []int32
			for range 1 + random.IntN(6) {
				run, v := random.IntN(2) == 0, random.Int32N(1<<width)
				for range 1 + random.IntN(90) {
					if want = append(want, v); !run {
						v = random.Int32N(1 << width)
					}
				}
			}
			var encoded buffer
			appendHybrid(&encoded, view[uint32](bytesOf(want)), width, packIndices)
			got, err := (&rle.Encoding{BitWidth: width}).DecodeInt32(nil, encoded)
			if err != nil || !slices.Equal(got[:len(want)], want) {
				t.Fatalf("width %d: got %v (%v), want %v", width, got, err, want)
			}
		}
	}
}

func TestLevelsOfEveryWidthDecode(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for width := 1; width <= 8; width++ {
		want := make([]byte, 203)
		for i := range 100 {
			want[i], want[len(want)-1-i/2] = byte(random.IntN(1<<width)), byte(random.IntN(1<<width))
		}
		var encoded buffer
		appendHybrid(&encoded, want, width, packLevels)
		got, err := (&rle.Encoding{BitWidth: width}).DecodeLevels(nil, encoded)
		if err != nil || !bytes.Equal(got[:len(want)], want) {
			t.Fatalf("width %d: got %v (%v), want %v", width, got, err, want)
		}
	}
}

// requireSnappy decodes without the extensions that S2 allows.
func requireSnappy(t failer, compressed, want []byte) {
	t.Helper()
	got, err := snappy.DecodeStrict(nil, compressed)
	if err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%d bytes do not come back from snappy: %v", len(want), err)
	}
}

func TestNarrowLongsDecompress(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		varying, longs := rapid.IntRange(2, 4).Draw(t, "varying"), rapid.SampledFrom([]int{1, 2, 5, 129, 130, 1500, 16386, 16387, 40_000}).Draw(t, "longs")
		page := make([]byte, rapid.SampledFrom([]int{0, 7, 53, 400, 140_000}).Draw(t, "levels"))
		high, spread := random.Uint64()<<(8*varying), rapid.Uint64Range(1, 1<<(8*varying)).Draw(t, "spread")
		for range longs {
			page = le.AppendUint64(page, high|random.Uint64N(spread))
		}
		var direct, chosen buffer
		snappyOfLongs(&direct, page, longs, varying)
		requireSnappy(t, direct, page)
		compressSnappy(&chosen, page, shape{longs: longs})
		requireSnappy(t, chosen, page)
	})
}

func TestLongsThatRepeatGoToTheGeneralCompressor(t *testing.T) {
	var page []byte
	for i := range uint64(20_000) {
		page = le.AppendUint64(page, i/8*31)
	}
	var general, chosen buffer
	snappyOfBytes(&general, page)
	if compressSnappy(&chosen, page, shape{longs: len(page) / 8}); len(chosen) != len(general) {
		t.Errorf("got %d bytes, want %d", len(chosen), len(general))
	}
}
