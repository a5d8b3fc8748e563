package iceberg

import (
	"context"
	"fmt"

	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// StateOf returns the metadata that a snapshot is in, or nil if it is of another format.
func StateOf(of format.Snapshot) *State {
	if s, isIceberg := of.(*snapshot); isIceberg {
		return s.state
	}
	return nil
}

// ToRegister is StateOf for a catalog that takes only Iceberg tables.
func ToRegister(of format.Snapshot) (*State, error) {
	if state := StateOf(of); state != nil {
		return state, nil
	}
	return nil, fmt.Errorf("a %s table in this kind of catalog is %w; use Glue or Unity Catalog", of.Layout().Format, format.ErrUnsupported)
}

// CheckRegistrable refuses an Iceberg table that was moved and, unless it is forced, a
// metadata file that has a later one beside it.
func CheckRegistrable(ctx context.Context, of format.Snapshot, force bool) error {
	s, isIceberg := of.(*snapshot)
	if !isIceberg {
		return nil
	}
	if s.paths.moved() {
		return s.errMoved()
	}
	number := func(file string) int { return max(versionOf(file), catalogVersionOf(file)) }
	// A catalog's files come after those of the folder that it took over.
	isLater := func(a, b string) bool {
		if inFolder := versionOf(a) > 0; inFolder != (versionOf(b) > 0) {
			return !inFolder
		}
		return number(a) > number(b)
	}
	latest := s.state.File
	for info, err := range s.table.Store().List(ctx, store.Dir(s.state.File), store.ListOptions{}) {
		if err != nil {
			return err
		}
		if force || !IsMetadataFile(info.Location) || isUncommitted(info.Location) || !isLater(info.Location, latest) {
			continue
		}
		id, err := tableIDOf(ctx, s.table.Store(), info.Location)
		if err != nil {
			return err
		}
		if id == s.state.UUID {
			latest = info.Location
		}
	}
	if latest != s.state.File {
		return option.Errorf("%s is later, and its commits would be lost; register that file or, if it was never committed, add {force}", latest)
	}
	return nil
}
