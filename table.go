package lakeweir

import (
	"log/slog"
	"time"

	"github.com/lakeweir/lakeweir/internal/base/store"
	"github.com/lakeweir/lakeweir/internal/op/remote"
	"github.com/lakeweir/lakeweir/internal/table"
)

// Options says what a table's work may use. The zero value suits a local folder.
type Options struct {
	// Memory is the budget, in bytes, that all work on the table shares. Work that
	// would exceed it spills to disk. The default is 1 GiB, or less on a small
	// machine. To hold a whole process to it, also call debug.SetMemoryLimit.
	Memory int64
	// Threads is the parallelism of each job. The default is GOMAXPROCS.
	Threads int
	// SpillDir is the folder for spill files. The default is os.TempDir.
	SpillDir string
	// Clouds are the object stores that tables and inputs may be in.
	Clouds []Cloud
	// Logger receives warnings. The default is slog.Default.
	Logger *slog.Logger
	// TimeZone is that of a Delta table's partition values that name none, where the
	// table lacks the property lakeweir.time-zone. The default is UTC, or an error if
	// the table's statistics show that its writer was elsewhere.
	TimeZone *time.Location
	// PlainHTTP lets a token for a bucket or an input travel over http:// to another machine.
	PlainHTTP bool
	// Budget, if set, takes the place of Memory and SpillDir. All tables that have it share it.
	Budget *Budget
}

// Budget is memory for the work on any number of tables. [NewBudget] makes one.
type Budget = table.Budget

// NewBudget returns a budget whose arguments are as Memory and SpillDir are in [Options].
func NewBudget(memory int64, spillDir string) *Budget { return table.NewBudget(memory, spillDir) }

// Cloud gives access to an object store. The packages under cloud make them.
type Cloud = store.Cloud

// Cluster is other machines that run the tasks of a job. Package temporal makes one.
type Cluster = remote.Cluster

// Table is a name under which a table exists or can be made. It holds no
// resources, and is safe for concurrent use. Keeping one makes later calls
// cheaper, because it remembers the metadata that it has read.
type Table table.Handle

// Open returns the table in a folder, or at a file:, s3:, gs: or azblob: URL. For
// reading, the path of an Iceberg metadata file serves too. Open does no I/O: if
// there is no table yet, the first write makes one, and a read returns [ErrNoTable].
func Open(location string, options Options) (*Table, error) {
	handle, err := table.AtPath(location, options.env())
	return (*Table)(handle), err
}

// Name returns the table's location, or its name in a catalog.
func (t *Table) Name() string { return t.handle().Name() }

func (t *Table) handle() *table.Handle { return (*table.Handle)(t) }

func (o Options) env() table.Env { return table.NewEnv(table.Options(o)) }
