package loaded

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/store"
)

// Sum is a hash of a file's content, after the Extent that it covers.
type Sum string

// Extent is how much of a file a Sum covers.
type Extent string

const (
	// Whole is every byte.
	Whole Extent = "xxh3:"
	// Footer is the end of a Parquet file, which describes all its pages. It spares
	// reading a file that is added as it is.
	Footer Extent = "xxh3-end:"

	footerBytes = 64 << 10
)

// SumsAtOnce hides the latency of an object store.
const SumsAtOnce = 8

// Extent returns what the sum covers.
func (s Sum) Extent() Extent {
	if strings.HasPrefix(string(s), string(Footer)) {
		return Footer
	}
	return Whole
}

// SumOf reads a file, and hashes it.
func SumOf(ctx context.Context, st store.Store, location string, extent Extent) (Sum, error) {
	// Each read of an object store is a request, so they must not be small.
	const mostBytes = 2 << 20
	file, err := st.Open(ctx, location)
	if err != nil {
		return "", err
	}
	defer file.Close()
	var offset int64
	if extent == Footer {
		offset = max(file.Size()-footerBytes, 0)
	}
	buffer := budget.Bytes(int(min(file.Size()-offset, mostBytes)))
	defer budget.Free(buffer)
	hash := xxh3.New()
	for ; offset < file.Size(); offset += mostBytes {
		part := buffer[:min(file.Size()-offset, mostBytes)]
		if _, err := io.ReadFull(io.NewSectionReader(file, offset, mostBytes), part); err != nil {
			return "", fmt.Errorf("read %s: %w", location, err)
		}
		if err := ctx.Err(); err != nil {
			return "", err
		}
		_, _ = hash.Write(part) // A hash never fails.
	}
	return Sum(fmt.Sprintf("%s%x", extent, hash.Sum128().Bytes())), nil
}
