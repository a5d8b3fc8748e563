package json

import (
	"bytes"
	"testing"
)

func TestAPlainRunEndsAtEachSpecialByteInEachPlace(t *testing.T) {
	const length = 50
	for b := range 256 {
		for at := range length {
			data, want := bytes.Repeat([]byte("a"), length), length
			data[at] = byte(b)
			if b == '"' || b == '\\' || b < ' ' {
				want = at
			}
			if got := plainRun(data, 0); got != want {
				t.Fatalf("with byte %d at %d the run ends at %d", b, at, got)
			}
		}
	}
}
