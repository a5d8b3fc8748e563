package gunzip

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/lakeweir/lakeweir/internal/testkit/property"
)

// sample has letters of very different frequencies, and repeats of every length and distance.
func sample(random *rand.Rand, size int) []byte {
	var text []byte
	spread := 1 + 40*random.Float64()
	for len(text) < size {
		for range random.IntN(1 << random.IntN(8)) {
			text = append(text, byte(random.ExpFloat64()*spread))
		}
		distance := 1 + random.IntN(1<<random.IntN(16))
		for n := random.IntN(1 << random.IntN(10)); n > 0 && distance <= len(text); n-- {
			text = append(text, text[len(text)-distance])
		}
	}
	return text[:size]
}

func zipped(text []byte, level int, header gzip.Header) []byte {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, level)
	w.Header = header
	_, _ = w.Write(text)
	_ = w.Close()
	return out.Bytes()
}

func unzipped(from io.Reader) ([]byte, error) {
	r := NewReader(from)
	defer r.Close()
	return io.ReadAll(bufio.NewReaderSize(r, 64<<10))
}

func TestMembersOfEveryKindComeBack(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		var stream, want []byte
		for range rapid.IntRange(1, 3).Draw(t, "members") {
			text := sample(random, rapid.SampledFrom([]int{0, 1, 40, 3000, 70_000, 700_000}).Draw(t, "size"))
			header := rapid.SampledFrom([]gzip.Header{{}, {Name: "a.csv", Comment: "rows"}, {Extra: make([]byte, 5000)}}).Draw(t, "header")
			stream, want = append(stream, zipped(text, rapid.IntRange(-2, 6).Draw(t, "level"), header)...), append(want, text...)
		}
		var from io.Reader = bytes.NewReader(stream)
		if rapid.Bool().Draw(t, "slowly") {
			from = iotest.DataErrReader(iotest.OneByteReader(from))
		}
		got, err := unzipped(from)
		if err != nil || !bytes.Equal(got, want) {
			t.Fatalf("got %d bytes of %d: %v", len(got), len(want), err)
		}
	})
}

func TestAStreamThatIsCutAnywhereSaysSo(t *testing.T) {
	text := sample(rand.New(rand.NewPCG(1, 2)), 3000)
	for _, level := range []int{gzip.NoCompression, gzip.DefaultCompression} {
		stream := zipped(text, level, gzip.Header{Name: "a"})
		for size := range stream {
			got, err := unzipped(bytes.NewReader(stream[:size]))
			if !errors.Is(err, io.ErrUnexpectedEOF) || !bytes.HasPrefix(text, got) {
				t.Fatalf("level %d, %d bytes of %d: %v", level, size, len(stream), err)
			}
		}
	}
}

func TestAFailedReadIsNoEnd(t *testing.T) {
	stream := zipped([]byte("a,b\n"), 1, gzip.Header{})
	_, err := unzipped(io.MultiReader(bytes.NewReader(stream), iotest.ErrReader(io.ErrClosedPipe)))
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func requireAsLibrary(t *testing.T, stream []byte) {
	t.Helper()
	var want []byte
	library, wantErr := gzip.NewReader(bytes.NewReader(stream))
	if wantErr == nil {
		want, wantErr = io.ReadAll(library)
	}
	got, err := unzipped(bytes.NewReader(stream))
	// The library also refuses a name of more than 512 bytes.
	if err == nil && errors.Is(wantErr, gzip.ErrHeader) && len(stream) > 512 && stream[3]&(hasName|hasComment) != 0 {
		return
	}
	if shared := min(len(got), len(want)); (err == nil) != (wantErr == nil) || !bytes.Equal(got[:shared], want[:shared]) || err == nil && len(got) != len(want) {
		t.Fatalf("got %d bytes (%v), and the library %d (%v)", len(got), err, len(want), wantErr)
	}
}

func TestDamageIsJudgedAsTheLibraryDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		stream := zipped(sample(random, 1<<random.IntN(14)), gzip.DefaultCompression, gzip.Header{})
		requireAsLibrary(t, append(bytes.Clone(stream), make([]byte, random.IntN(20))...))
		for range 100 {
			damaged := bytes.Clone(stream)
			damaged[random.IntN(min(len(damaged), 1<<random.IntN(14)))] ^= 1 << random.IntN(8)
			requireAsLibrary(t, damaged)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, size := range []int{0, 50, 2000} {
		f.Add(zipped(sample(rand.New(rand.NewPCG(1, 2)), size), gzip.DefaultCompression, gzip.Header{}))
	}
	f.Fuzz(requireAsLibrary)
}
