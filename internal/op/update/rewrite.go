package update

import (
	"context"

	"github.com/lakeweir/lakeweir/internal/base/parallel"
	"github.com/lakeweir/lakeweir/internal/engine/pipeline"
	"github.com/lakeweir/lakeweir/internal/engine/scan"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/schema"
	"github.com/lakeweir/lakeweir/internal/value/source"
)

// memoryPerRewrite is what a job needs in order to write row groups of a useful size.
const memoryPerRewrite = 128 << 20

// rewrite copies the surviving rows of each file in a job of its own, so that a
// later attempt repeats only those files that another writer has changed.
func (d *draft) rewrite(ctx context.Context, cuts []*cut) error {
	if len(cuts) == 0 {
		return nil
	}
	jobs := d.jobsFor(len(cuts))
	made, err := parallel.Map(ctx, jobs, cuts, func(ctx context.Context, c *cut) (*product, error) {
		survivors, err := Without(c.file, c.deleted)
		if err != nil {
			return nil, err
		}
		survivors.Stats = ""
		return d.made.obtain(d.Layout, survivors, func(p *product) error {
			return d.copyRows(ctx, survivors, d.env.Threads/jobs, p)
		})
	})
	if err != nil {
		return err
	}
	for _, p := range made {
		d.change.Add = append(d.change.Add, p.files...)
	}
	return nil
}

// jobsFor returns how many of some files are rewritten at a time.
func (e *Editor) jobsFor(files int) int {
	return max(min(files, e.env.Threads, int(e.env.Budget.Limit()/memoryPerRewrite)), 1)
}

// Job returns a job that writes rows as the editor's options say.
func (e *Editor) Job(layout *format.Layout, rows source.Source) pipeline.Job {
	return pipeline.Job{
		Source: rows, Layout: layout, Store: e.env.Store, Budget: e.env.Budget, Threads: e.env.Threads,
		Compression: e.options.Compression, TargetSize: e.options.TargetSize, FilePrefix: e.options.FilePrefix,
	}
}

// job is for rows that the table has taken already.
func (d *draft) job(rows source.Source) pipeline.Job {
	job := d.Job(d.Layout, rows)
	job.Projected = true
	return job
}

// lineageOf returns the columns that keep a row's identity in another file, if there are any.
func lineageOf(layout *format.Layout) schema.Schema {
	if layout.Lineage == nil {
		return nil
	}
	return schema.Schema{layout.Lineage.RowID, layout.Lineage.Version}
}

func (d *draft) copyRows(ctx context.Context, file format.LiveFile, threads int, p *product) error {
	job := d.job(nil)
	if err := readForRewrite(&job, d.Layout, file, threads); err != nil {
		return err
	}
	ctx, closeFile := context.WithCancel(ctx)
	defer closeFile()
	written, err := pipeline.Run(ctx, job)
	p.files = written.Files
	return err
}

// readForRewrite makes a file's live rows the source of a job, which copies the pages that it can.
func readForRewrite(job *pipeline.Job, from *format.Layout, file format.LiveFile, threads int) error {
	job.Threads, job.Extra = pipeline.CopyThreads(file.Size, threads), lineageOf(from)
	scanner, err := scan.New(job.Store, from, scan.Options{Lineage: true, Dictionaries: true, Copy: job.CopyingFrom(file), Budget: job.Budget})
	if err == nil {
		job.Source = scanner.Source([]format.LiveFile{file})
	}
	return err
}
