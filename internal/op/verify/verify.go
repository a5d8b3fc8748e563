// Package verify checks a table's metadata against its files. It changes nothing.
package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/file/parquet"
	"github.com/lakeweir/lakeweir/internal/op/keyed"
	"github.com/lakeweir/lakeweir/internal/table"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// Report is what a check has found.
type Report struct {
	// Faults name a file each, where one is to blame.
	Faults      []string
	Files, Rows int64
}

// Snapshot checks a version. With deep it reads every row too. What cannot be read
// is a fault; the error is for a check that could not be made.
func Snapshot(ctx context.Context, opened table.Opened, deep bool) (Report, error) {
	c := &checker{env: opened.Env, layout: opened.Snapshot.Layout(), deep: deep, rowIDs: dv.Of()}
	faults, err := opened.Snapshot.Check(ctx)
	c.report.Faults = faults
	c.fault("", err)
	c.fault("", opened.CheckDerived(ctx))
	files, err := opened.Snapshot.Files(ctx, format.FileQuery{Stats: deep})
	c.fault("", err)
	if c.scanner, err = scan.New(c.env.Store, c.layout, scan.Options{Lineage: true, Budget: c.env.Budget}); err != nil {
		return Report{}, err
	}
	var group errgroup.Group
	group.SetLimit(footersAtOnce)
	if deep {
		group.SetLimit(c.env.Threads)
	}
	for i := 0; i < len(files) && ctx.Err() == nil; i++ {
		group.Go(func() error {
			c.fault(files[i].Path, c.checkFile(ctx, files[i]))
			return nil
		})
	}
	_ = group.Wait() // Its errors are the faults.
	if deep && len(c.layout.Key) > 0 && len(c.report.Faults) == 0 {
		c.fault("", keyed.CheckUnique(ctx, c.env, c.layout, files))
	}
	slices.Sort(c.report.Faults)
	c.report.Faults, c.report.Files = slices.Compact(c.report.Faults), int64(len(files))
	return c.report, ctx.Err()
}

const footersAtOnce = 16

type checker struct {
	env     table.Env
	layout  *format.Layout
	scanner *scan.Scanner
	deep    bool
	// sized holds the delete files whose size has been checked.
	sized sync.Map

	mu     sync.Mutex
	report Report
	rowIDs *dv.Set
}

func (c *checker) fault(path string, err error) {
	if err == nil {
		return
	}
	text := err.Error()
	if !strings.Contains(text, path) {
		text = path + ": " + text
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.report.Faults = append(c.report.Faults, text)
}

func (c *checker) checkFile(ctx context.Context, file format.LiveFile) error {
	rows, err := c.checkFooter(ctx, file)
	if err != nil {
		return err
	}
	if err := c.checkDeletes(ctx, file, rows); err != nil {
		return err
	}
	var live int64
	if c.deep {
		live, err = c.checkRows(ctx, file)
	} else {
		live, err = c.scanner.Count(ctx, []format.LiveFile{file}, 1)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.report.Rows += live
	return err
}

func (c *checker) checkFooter(ctx context.Context, file format.LiveFile) (rows int64, err error) {
	stored, err := c.env.Store.Open(ctx, file.Path)
	if err != nil {
		return 0, err
	}
	defer stored.Close()
	c.fault(file.Path, checkSize(stored.Size(), file.Size))
	footer, err := parquet.Open(stored, file.Path)
	if err != nil {
		return 0, err
	}
	if file.Rows != schema.Unknown && footer.Rows() != file.Rows {
		return 0, fmt.Errorf("it has %d rows, but the table records %d", footer.Rows(), file.Rows)
	}
	if c.deep {
		c.fault(file.Path, footer.CheckIndexes())
	}
	return footer.Rows(), nil
}

func checkSize(actual, recorded int64) error {
	if recorded != schema.Unknown && actual != recorded {
		return fmt.Errorf("it has %d bytes, but the table records %d", actual, recorded)
	}
	return nil
}

func (c *checker) checkDeletes(ctx context.Context, file format.LiveFile, rows int64) error {
	if len(file.Deletes) == 0 {
		return nil
	}
	for _, deletes := range file.Deletes {
		if _, seen := c.sized.LoadOrStore(deletes.Path, true); !seen && deletes.Path != "" {
			info, err := c.env.Store.Stat(ctx, deletes.Path)
			if err != nil {
				return err
			}
			c.fault(deletes.Path, checkSize(info.Size, deletes.Size))
		}
	}
	deleted, err := c.scanner.Deleted(ctx, file)
	only := file.Deletes[0]
	switch {
	case err != nil:
		return err
	case !deleted.IsEmpty() && deleted.Maximum() >= uint64(rows):
		return fmt.Errorf("position %d is deleted, but it has only %d rows", deleted.Maximum(), rows)
	case only.Kind == format.Vector && len(file.Deletes) == 1 && deleted.GetCardinality() != uint64(only.Rows):
		return fmt.Errorf("its deletion vector has %d rows, but the table records %d", deleted.GetCardinality(), only.Rows)
	default:
		return nil
	}
}
