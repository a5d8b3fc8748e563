package commit

import (
	"context"
	"errors"
	"fmt"

	"github.com/lakeweir/lakeweir/internal/base/retry"
	"github.com/lakeweir/lakeweir/internal/table/format"
)

// Expire forgets a table's old versions, though other writers may come first.
func Expire(ctx context.Context, table format.Table, options format.ExpireOptions) (*format.Expiry, error) {
	var expiry *format.Expiry
	err := Persist(ctx, func() (err error) {
		expiry, err = table.Expire(ctx, options)
		return err
	})
	return expiry, err
}

// Persist repeats an attempt that makes no version, and is safe to repeat, while others come first.
func Persist(ctx context.Context, attempt func() error) error {
	lost := func(err error) bool { return errors.Is(err, format.ErrLostRace) }
	worth := func(err error) bool {
		return lost(err) || retry.IsPassing(err) && errors.Is(err, format.ErrUnknownOutcome)
	}
	err := retry.Do(ctx, raceTimeout, worth, attempt)
	if lost(err) {
		err = fmt.Errorf("%w: others came first for %s; try again", ErrConflict, raceTimeout)
	}
	return err
}
