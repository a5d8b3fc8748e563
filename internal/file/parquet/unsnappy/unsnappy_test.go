package unsnappy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/s2"
	"pgregory.net/rapid"

	"github.com/lakeweir/lakeweir/internal/testkit/property"
)

// sample mixes random bytes with copies of every length, from near and far.
func sample(random *rand.Rand, size, longest int) []byte {
	var b []byte
	for len(b) < size {
		offset := random.IntN(1 << random.IntN(18))
		for range 1 + random.IntN(longest) {
			if offset == 0 || offset > len(b) {
				b = append(b, byte(random.Uint32()))
			} else {
				b = append(b, b[len(b)-offset])
			}
		}
	}
	return b
}

var neighbour = s2.EncodeSnappy(nil, sample(rand.New(rand.NewPCG(3, 4)), 20_000, 20))

// agree checks that whatever Decode accepts, the library reads alike, and that
// nothing is written around dst.
func agree(t rapid.TB, src []byte) error {
	const margin = 128
	size, _ := binary.Uvarint(src)
	size %= 1 << 20
	room := bytes.Repeat([]byte{0xA5}, int(size)+2*margin)
	dst := room[margin:][:size]
	err := Decode(dst, src)
	for _, other := range [][]byte{src, neighbour} {
		size, _ := binary.Uvarint(other)
		a, b := Block{Dst: make([]byte, len(dst)), Src: src}, Block{Dst: make([]byte, size%(1<<20)), Src: other}
		errOfB, errOfA := DecodeBoth(b, a)
		if !errors.Is(errOfA, err) || err == nil && (!bytes.Equal(a.Dst, dst) || errOfB != nil) {
			t.Fatalf("beside another block: %v, %v; alone: %v", errOfA, errOfB, err)
		}
		if errOfB == nil && !isContentOf(b.Dst, other) {
			t.Fatal("the other block is wrong")
		}
	}
	if bytes.Count(room[:margin], []byte{0xA5})+bytes.Count(room[margin+size:], []byte{0xA5}) != 2*margin {
		t.Fatal("bytes outside dst changed")
	}
	if err == nil && !isContentOf(dst, src) {
		t.Fatal("the library reads something else")
	}
	return err
}

func isContentOf(dst, src []byte) bool {
	want, err := s2.Decode(nil, src)
	return err == nil && bytes.Equal(dst, want)
}

func TestDecodesAsTheLibraryDoes(t *testing.T) {
	property.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		src := s2.EncodeSnappyBetter(nil, sample(random, random.IntN(1<<random.IntN(19)), 1<<random.IntN(9)))
		if err := agree(t, src); err != nil {
			t.Fatal(err)
		}
		if agree(t, src[:len(src)-1]) == nil {
			t.Fatal("a block that was cut short was accepted")
		}
		for range 5 {
			src[random.IntN(len(src))] = byte(random.Uint32())
			_ = agree(t, src)
		}
	})
}

func FuzzDecode(f *testing.F) {
	for _, longest := range []int{6, 100} {
		f.Add(s2.EncodeSnappy(nil, sample(rand.New(rand.NewPCG(1, 2)), 1000, longest)))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		if size, _ := binary.Uvarint(src); size < 1<<20 {
			_ = agree(t, src)
		}
	})
}
