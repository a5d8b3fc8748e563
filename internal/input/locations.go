package input

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/lakeweir/lakeweir/internal/store"
)

// Expand returns the locations of the stored files that names stand for, as Open
// finds them, without reading any.
func Expand(ctx context.Context, st store.Store, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, errors.New("no input is named")
	}
	in := &Input{store: st}
	var locations []string
	for _, name := range names {
		location, err := store.Canonical(name)
		if err != nil {
			return nil, err
		}
		if scheme := store.Scheme(name); name == "-" || scheme == "http" || scheme == "https" {
			return nil, fmt.Errorf("%s is not a file on disk or in a bucket; load it instead", name)
		}
		files, err := in.find(ctx, name, location)
		if err != nil {
			return nil, err
		}
		for _, f := range files {
			locations = append(locations, f.path)
		}
	}
	return locations, nil
}

// IsText reports whether the types in Schema are all guesses from text.
func (in *Input) IsText() bool {
	return !slices.ContainsFunc(in.files, func(f *file) bool { return f.typed != nil })
}
