package iceberg

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"regexp"
	"sync"

	"github.com/lakeweir/lakeweir/internal/store"
)

var uuidMember = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"table-uuid"\s*:\s*"([^"]+)"`) })

// TableIDOf returns the UUID in a metadata file, or "" if the file is gone, is
// damaged or has none. Most writers put it near the start of what may be megabytes.
func TableIDOf(ctx context.Context, st store.Store, location string) (string, error) {
	const headBytes = 4 << 10
	file, err := st.Open(ctx, location)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer file.Close()
	head, err := io.ReadAll(io.NewSectionReader(file, 0, min(headBytes, file.Size())))
	if found := uuidMember().FindSubmatch(head); found != nil {
		return string(found[1]), nil
	}
	var text []byte
	if err == nil {
		text, err = st.ReadAll(ctx, location)
	}
	if state, damage := parseState(location, text); damage == nil {
		return state.UUID, nil
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return "", err
}
