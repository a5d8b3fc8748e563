package kafka

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// pools recycles the memory of fetched records, which is otherwise most of the collector's work.
type pools struct{}

var recordPool, bytePool sync.Pool

func (pools) GetRecords(n int) []kgo.Record {
	if kept, _ := recordPool.Get().(*[]kgo.Record); kept != nil && cap(*kept) >= n {
		return (*kept)[:0]
	}
	return make([]kgo.Record, 0, n+n/8)
}

func (pools) PutRecords(records []kgo.Record) { recordPool.Put(&records) }

func (pools) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	if kept, _ := bytePool.Get().(*[]byte); kept != nil {
		return *kept
	}
	return nil
}

func (pools) PutDecompressBytes(decompressed []byte) { bytePool.Put(&decompressed) }
