//go:build cgo

package sql

import (
	"context"
	"errors"
	"fmt"

	"github.com/lakeweir/lakeweir"
	"github.com/lakeweir/lakeweir/internal/op/sql/bridge"
	"github.com/lakeweir/lakeweir/internal/op/sql/session"
	"github.com/lakeweir/lakeweir/internal/table"
)

const available = true

func run(ctx context.Context, script string, options Options, each func(Result) error) error {
	internal, err := options.internal()
	if err != nil {
		return err
	}
	return located(script, session.Run(ctx, script, internal, func(r session.Result) error { return each(resultOf(r)) }))
}

func (o Options) internal() (s session.Options, err error) {
	s = session.Options{
		Resources: table.Options{Memory: o.Memory, Threads: o.Threads, SpillDir: o.SpillDir, Clouds: o.Clouds, Logger: o.Logger},
		Tables:    map[string]*table.Handle{}, Format: string(o.Write.Definition.Format),
		Files: o.Files, Parameters: o.Params, Input: bridge.InputOptions(o.Input),
	}
	if o.Input.Rejects != nil || o.Input.TimeZone != "" || o.Input.Stdin != nil || o.Write.Tasks != 0 {
		return s, errors.New("SQL takes no Rejects, TimeZone, Stdin or Tasks; leave them out, or use Table.Load")
	}
	if err := o.Input.Validate(); err != nil {
		return s, err
	}
	branches := map[string]string{}
	for name, t := range o.Tables {
		if t == nil {
			return s, fmt.Errorf("the table named %q is nil", name)
		}
		s.Tables[name] = (*table.Handle)(t)
		branch := s.Tables[name].Terms().Branch
		if other, twice := branches[t.Name()]; twice && other != branch {
			return s, fmt.Errorf("%s is given on two branches, and a script sees one version of a table; read the other with AT (VERSION => 'NAME')", t.Name())
		}
		branches[t.Name()] = branch
	}
	if o.Catalog != nil {
		s.Catalog = func(ctx context.Context, name string) (*table.Handle, error) {
			t, err := o.Catalog(ctx, name)
			return (*table.Handle)(t), err
		}
	}
	if o.Progress != nil {
		s.Progress = func(rows int64) { o.Progress(lakeweir.Progress{Rows: rows}) }
	}
	o.Write.InputSchema = nil // Each statement has its own.
	s.Txn, err = bridge.WriteOptions(o.Write)
	return s, err
}

func resultOf(r session.Result) Result {
	result := Result{Rows: r.Rows}
	if r.Write != nil {
		result.Write = new(lakeweir.Result(r.Write.Report()))
	}
	for _, s := range r.Plan {
		result.Stages = append(result.Stages, Stage{
			Stage: lakeweir.Stage{Name: s.Name, Detail: s.Detail}, Rows: s.Rows, Seconds: s.Time.Seconds(), BytesSpilled: s.Spilled,
		})
	}
	return result
}
