package test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/testkit/lake"
)

func TestVerifyNamesEachFault(t *testing.T) {
	lake.Each(t, func(start *lake.Lake) {
		options := lakeweir.WriteOptions{Compression: "none", Definition: lakeweir.Definition{PartitionBy: "p"}}
		start.Load(options, "id,p,s", "1,a,first", "2,b,other")
		start.WantSound()
		files := start.Files()
		path := files[0].Path
		original, err := start.Store.ReadAll(start.Context(), path)
		start.Check(err)
		neighbour, err := start.Store.ReadAll(start.Context(), files[1].Path)
		start.Check(err)
		flipped := bytes.Replace(bytes.Replace(original, []byte("first"), []byte("fIrst"), 1), []byte("other"), []byte("oTher"), 1)

		for name, c := range map[string]struct {
			content []byte
			deep    bool
			phrase  string
		}{
			"missing":      {nil, false, "exist"},
			"cut short":    {original[:len(original)-1], false, "bytes"},
			"flipped":      {flipped, true, "checksum"},
			"another file": {neighbour, true, map[lakeweir.Format]string{lakeweir.Iceberg: "partition", lakeweir.Delta: "bounds"}[start.Kind.Format]},
		} {
			l := start.Clone()
			if l.Check(l.Store.Delete(l.Context(), path)); c.content != nil {
				l.Check(l.Store.Put(l.Context(), path, c.content))
			}
			found, err := l.Snapshot().Verify(l.Context(), lakeweir.VerifyOptions{Deep: c.deep})
			if faults := strings.Join(found.Faults, "\n"); err != nil || !strings.Contains(faults, path) || !strings.Contains(faults, c.phrase) {
				l.Errorf("%s: got %q, %v", name, faults, err)
			}
		}
	})
}

func TestADamagedBloomFilterDoublesNoKey(t *testing.T) {
	lake.Each(t, func(l *lake.Lake) {
		l.Load(keyedBy("id"), "id,v", "a,1", "b,1", "c,1")
		path := l.Files()[0].Path
		content, err := l.Store.ReadAll(l.Context(), path)
		l.Check(err)
		content = bytes.Clone(content)
		end := bytes.Index(content, []byte("LWF1"))
		clear(content[end-32 : end])
		l.Check(l.Store.Delete(l.Context(), path))
		l.Check(l.Store.Put(l.Context(), path, content))

		found, err := l.Snapshot().Verify(l.Context(), lakeweir.VerifyOptions{Deep: true})
		if err != nil || len(found.Faults) != 1 || !strings.Contains(found.Faults[0], "bloom filter") {
			l.Errorf("got %q, %v", found.Faults, err)
		}
		l.Append("id,v", "b,2")
		l.Want("a,1", "b,2", "c,1")
	})
}
