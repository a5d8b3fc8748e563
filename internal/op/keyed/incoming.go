package keyed

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/op/update"
	"github.com/lakeweir/lakeweir/internal/table/format"
	"github.com/lakeweir/lakeweir/internal/value/dv"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

const (
	// Beyond so many keys one table misses the caches, and the sieve is faster.
	maxKeysInMemory = 1 << 20
	// bytesPerKey is a table's cost for a short key.
	bytesPerKey = 100
)

// incoming is the rows of all tasks of a write.
type incoming struct {
	reader
	// files are in the order of tasks, and lack the rows that are known to be dead.
	files     []format.LiveFile
	isKeyFile []bool
	rows      int64
	// notesUpdates is set if matches.updated is wanted.
	notesUpdates bool
	// ranks is set for files that lack no row, and whose order is not the input's.
	ranks *rankLog
	// settled is set once losers has all rows that another incoming row supersedes.
	settled bool
	losers  *dv.Set

	// table, which is reserved in the budget, is nil unless it holds all winners.
	table    *winners
	tooLarge bool
	// prune rules out files of the table. It is sharper once table is set.
	prune *expr.Predicate
	// listsKeys says that it is sharp enough to be worth testing each row by.
	listsKeys bool
}

func newIncoming(r reader, tasks []Task, dead update.Rows) (*incoming, error) {
	in := &incoming{reader: r, losers: dv.Of(), settled: true}
	for _, task := range tasks {
		if len(task.Files)+len(task.KeyFiles) > 0 {
			in.settled = task.Unique && len(in.files) == 0
		}
		for i, described := range slices.Concat(task.Files, task.KeyFiles) {
			file, err := update.Without(update.Pending(described), dead[described.Path])
			if err != nil {
				return nil, err
			}
			in.files, in.isKeyFile = append(in.files, file), append(in.isKeyFile, i >= len(task.Files))
			in.rows += file.Rows
		}
	}
	in.prune = in.pruneBy(nil)
	in.tooLarge = in.rows > maxKeysInMemory || in.rows*bytesPerKey > in.room()
	return in, nil
}

func (in *incoming) room() int64 { return min(in.env.Budget.Reservable()/2, maxTableBytes) }

func (in *incoming) path(file int) string { return in.files[file].Path }

// readerOf returns the reader of one of the files.
func (in *incoming) readerOf(file int) reader {
	if in.isKeyFile[file] {
		return reader{env: in.env, layout: in.rules.keyFiles(in.layout), rules: in.rules}
	}
	return in.reader
}

func (in *incoming) rank(e *entries) error {
	if in.ranks != nil {
		return in.ranks.fill(in.path(fileOf(e.rows[0])), int64(positionOf(e.rows[0])), e.ranks)
	}
	for i, row := range e.rows {
		e.ranks[i] = int64(row)
	}
	return nil
}

func (in *incoming) readAll(ctx context.Context, use func(*reducer, arrow.RecordBatch) error) error {
	ranked := func(r *reducer, rows arrow.RecordBatch) error {
		if err := in.rank(&r.entries); err != nil {
			return err
		}
		return use(r, rows)
	}
	for first, end := 0, 0; first < len(in.files); first = end {
		for end < len(in.files) && in.isKeyFile[end] == in.isKeyFile[first] {
			end++
		}
		if err := in.readerOf(first).read(ctx, in.files[first:end], first, readOptions{use: ranked}); err != nil {
			return err
		}
	}
	return nil
}

var errTooLarge = errors.New("the keys do not fit in memory")

// load sets table, if the keys fit.
func (in *incoming) load(ctx context.Context) error {
	if in.table != nil || in.tooLarge {
		return nil
	}
	var mu sync.Mutex
	var found verdicts
	all, values := newWinners(int(in.rows)), newKeyValues(len(in.rules.Key))
	err := in.readAll(ctx, func(r *reducer, rows arrow.RecordBatch) error {
		mu.Lock()
		defer mu.Unlock()
		all.enter(&r.entries, &found)
		if all.size() > in.room() {
			return errTooLarge
		}
		values.add(rows)
		return nil
	})
	in.tooLarge = errors.Is(err, errTooLarge)
	if in.tooLarge {
		return nil
	}
	if err != nil {
		return err
	}
	in.env.Budget.Reserve(all.size())
	slices.Sort(found.losers)
	in.losers.AddMany(found.losers)
	in.table, in.settled, in.prune, in.listsKeys = all, true, in.pruneBy(values), values.areAllListed()
	return nil
}

// settle finds the losers, however many they are.
func (in *incoming) settle(ctx context.Context) error {
	return in.match(ctx, in.reader, nil, nil, func([]hit) error { return nil })
}

// settleRepeats finds the losers among the few keys whose hashes are repeated.
func (in *incoming) settleRepeats(ctx context.Context, prints *fingerprints) error {
	var mu sync.Mutex
	var found verdicts
	suspects := newWinners(len(prints.repeated))
	return in.readAll(ctx, func(r *reducer, _ arrow.RecordBatch) error {
		for i, hash := range r.hash(prints.seed) {
			if prints.repeated[hash] {
				mu.Lock()
				suspects.enter(r.one(i), &found)
				in.losers.AddMany(found.losers)
				found.reset()
				mu.Unlock()
			}
		}
		return nil
	})
}

func (in *incoming) close() {
	if in.table != nil {
		in.env.Budget.Release(in.table.size())
		in.table = nil
	}
}

// match settles the incoming rows, and reports the hits in files that table reads,
// one call at a time. prune may be nil.
func (in *incoming) match(ctx context.Context, table reader, files []format.LiveFile, prune *expr.Predicate, report func([]hit) error) error {
	var mu sync.Mutex
	record := func(v *verdicts) error {
		if len(v.losers)+len(v.hits) == 0 {
			return nil
		}
		slices.Sort(v.losers)
		mu.Lock()
		defer mu.Unlock()
		in.losers.AddMany(v.losers)
		return report(v.hits)
	}
	if in.table != nil {
		return table.read(ctx, files, 0, readOptions{prune: prune, testsRows: in.listsKeys, use: func(r *reducer, _ arrow.RecordBatch) error {
			r.verdicts.reset()
			in.table.enter(&r.entries, &r.verdicts)
			return record(&r.verdicts)
		}})
	}
	both := newSieve(in.env.Budget, in.env.Threads, in.rules.Order != 0)
	defer both.close()
	add := func(r *reducer, _ arrow.RecordBatch) error { return both.add(&r.entries) }
	if err := in.readAll(ctx, add); err != nil {
		return err
	}
	both.barrier()
	if err := table.read(ctx, files, 0, readOptions{prune: prune, use: add}); err != nil {
		return err
	}
	err := both.judge(ctx, record)
	in.settled = in.settled || err == nil
	return err
}

// spellKey reads the key of an incoming row, for an error message.
func (in *incoming) spellKey(ctx context.Context, row rowID) (string, error) {
	var text string
	key := in.rules.Columns(in.layout)[:len(in.rules.Key)]
	spell := func(r *reducer, rows arrow.RecordBatch) error {
		if at := slices.Index(r.rows, row); at >= 0 {
			text = spellKey(key, rows.Columns(), at)
		}
		return nil
	}
	file := fileOf(row)
	err := in.readerOf(file).read(ctx, in.files[file:file+1], file, readOptions{use: spell})
	return text, err
}

// spellKey is given columns that begin with those of the key.
func spellKey(key schema.Schema, columns []arrow.Array, row int) string {
	parts := make([]string, len(key))
	for i, column := range key {
		value := schema.ValueAt(columns[i], row)
		text := column.Type.Format(value)
		if column.Type.Kind == schema.String && !value.IsNull() {
			text = strconv.Quote(text)
		}
		parts[i] = column.Name + "=" + text
	}
	return strings.Join(parts, ", ")
}
