package table

import (
	"cmp"
	"context"
	"log/slog"
	"runtime"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/base/store/objects"
)

// Options is lakeweir.Options, which converts to it.
type Options struct {
	Memory    int64
	Threads   int
	SpillDir  string
	Clouds    []store.Cloud
	Logger    *slog.Logger
	TimeZone  *time.Location
	PlainHTTP bool
	Budget    *Budget
}

// Budget is memory that tables share.
type Budget struct{ shared *budget.Budget }

// NewBudget takes the default for a limit of 0.
func NewBudget(limit int64, spillDir string) *Budget {
	if limit <= 0 {
		limit = budget.Default()
	}
	return &Budget{budget.New(limit, spillDir)}
}

// Env is what a job may use. Jobs that share an Env share its memory.
type Env struct {
	Store   store.Store
	Budget  *budget.Budget
	Threads int
	Log     *slog.Logger
	// TimeZone is nil unless the caller has given one.
	TimeZone *time.Location
	// PlainHTTP lets a token travel unencrypted.
	PlainHTTP bool

	// own is the store that Store was before it got a table's credentials.
	own store.Store
}

// Inputs returns the store of files that are not a table's.
func (e Env) Inputs() store.Store { return cmp.Or(e.own, e.Store) }

// NewEnv fills in the defaults.
func NewEnv(o Options) Env {
	if o.Budget == nil {
		o.Budget = NewBudget(o.Memory, o.SpillDir)
	}
	if o.Threads <= 0 {
		o.Threads = runtime.GOMAXPROCS(0)
	}
	if o.Logger == nil {
		o.Logger = slog.Default()
	}
	memory := o.Budget.shared
	files := store.NewRouter(store.Settings{Budget: memory, Log: o.Logger, PlainHTTP: o.PlainHTTP}, o.Clouds...)
	return Env{Store: files, Budget: memory, Threads: o.Threads, Log: o.Logger, TimeZone: o.TimeZone, PlainHTTP: o.PlainHTTP}
}

// Rules returns how a catalog wants the files at a location stored, without any secret,
// for a process that has no catalog.
func (e Env) Rules(ctx context.Context, location string) map[string]string {
	return objects.Rules(e.Store.Grant(ctx, location))
}

// Following returns an Env that keeps to such rules in the bucket of a location.
func (e Env) Following(location string, rules map[string]string) Env {
	if len(rules) > 0 {
		e.Store = e.Store.With(&store.Grant{Prefix: store.Bucket(location), Properties: rules})
	}
	return e
}
