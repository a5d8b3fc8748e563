package encode

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/zstd"
	"pgregory.net/rapid"

	"github.com/lakeweir/lakeweir/internal/testkit/property"
)

func requireZstd(t failer, decoder *zstd.Decoder, frame, want []byte) {
	t.Helper()
	got, err := decoder.DecodeAll(frame, nil)
	if err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%d bytes do not come back from zstd: %v", len(want), err)
	}
}

// textPage appends strings of one length, made of so many letters.
func textPage(page []byte, random *rand.Rand, count, length, letters int) ([]byte, shape) {
	for range count {
		page = le.AppendUint32(page, uint32(length))
		for range length {
			page = append(page, byte(random.IntN(letters)))
		}
	}
	return page, shape{plain: true, texts: count, textBytes: count * (lengthBytes + length)}
}

func TestEveryMethodDecompresses(t *testing.T) {
	decoder, err := zstd.NewReader(nil)
	check(t, err)
	defer decoder.Close()
	e := &zstdEncoder{library: newZstdLibrary()}
	property.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		count := rapid.SampledFrom([]int{256, 1025, 1031, 3278, 16386, 16387}).Draw(t, "count") + rapid.IntRange(0, 9).Draw(t, "more")
		page := make([]byte, rapid.SampledFrom([]int{0, 7, 53, 140_000}).Draw(t, "levels"))
		content := shape{plain: true, longs: count}
		if rapid.Bool().Draw(t, "text") {
			page, content = textPage(page, random, count, rapid.IntRange(4, 127).Draw(t, "length"), rapid.SampledFrom([]int{1, 16, 256}).Draw(t, "letters"))
		} else {
			varying := rapid.IntRange(1, 5).Draw(t, "varying")
			high, spread := random.Uint64()<<(8*varying), rapid.Uint64Range(2, 1<<(8*varying)).Draw(t, "spread")
			for range count {
				page = le.AppendUint64(page, high|random.Uint64N(spread))
			}
		}
		for m := range byUsualSearch {
			var frame buffer
			suits, err := e.try(m, &frame, page, content)
			check(t, err)
			if suits {
				requireZstd(t, decoder, frame, page)
			} else if m != byLiterals {
				t.Fatalf("method %d does not take the page", m)
			}
		}
	})
}

func TestSkewedLiteralsAndOnesThatASampleMissesDecompress(t *testing.T) {
	decoder, err := zstd.NewReader(nil)
	check(t, err)
	defer decoder.Close()
	var w frameWriter
	property.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		page := make([]byte, 1+random.IntN(1<<rapid.IntRange(1, 18).Draw(t, "size")))
		spread, letters := 30*random.Float64(), rapid.SampledFrom([]int{1, 2, 17, 256}).Draw(t, "letters")
		for i := range page {
			page[i] = byte(int(random.ExpFloat64()*spread) % letters)
		}
		for range rapid.IntRange(0, 2).Draw(t, "strays") {
			page[random.IntN(len(page))] = byte(random.IntN(256))
		}
		var frame buffer
		w.ofLiterals(&frame, page)
		requireZstd(t, decoder, frame, page)
	})
}

func TestStringsWhoseLengthsOnlyAverageOutAreNoRecords(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	page, _ := textPage(nil, random, 1000, 9, 16)
	page, _ = textPage(page, random, 1000, 11, 16)
	if found := recordsIn(page, shape{texts: 2000, textBytes: len(page)}); found.count > 0 {
		t.Errorf("found %+v", found)
	}
}

func TestATrialPassesOverAShortPage(t *testing.T) {
	const long, short = 512 << 10, 8 << 10
	var a advice
	for range leastTrialGap + 1 {
		a.next(long)
	}
	if _, due := a.next(short); due {
		t.Error("the end of a row group is tried")
	}
	if _, due := a.next(long); !due {
		t.Error("the page after it is not")
	}
}

func TestAdviceFollowsTheData(t *testing.T) {
	decoder, err := zstd.NewReader(nil)
	check(t, err)
	defer decoder.Close()
	columns := []*column{{}}
	new(Experience).advise(columns)
	sizeAfter := func(pages int, page []byte, content shape) int {
		var frame buffer
		for range pages {
			frame = frame[:0]
			check(t, compressZstd(&frame, page, content, 0, columns[0].codec.advice))
			requireZstd(t, decoder, frame, page)
		}
		return len(frame)
	}
	random := rand.New(rand.NewPCG(1, 2))
	page, content := textPage(nil, random, 1024, 32, 16)
	if size := sizeAfter(3, page, content); size > 1024*17 {
		t.Errorf("1,024 strings of 128 random bits take %d bytes", size)
	}
	repeated := bytes.Repeat(page[:len(page)/32], 32)
	if size := sizeAfter(leastTrialGap+2, repeated, content); size > 2000 {
		t.Errorf("32 strings that repeat still take %d bytes", size)
	}
}
