package erase

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/lakeweir/lakeweir/internal/base/budget"
	"github.com/lakeweir/lakeweir/internal/base/lists"
	"github.com/lakeweir/lakeweir/internal/base/option"
	"github.com/lakeweir/lakeweir/internal/value/expr"
	"github.com/lakeweir/lakeweir/internal/value/partition"
	"github.com/lakeweir/lakeweir/internal/value/schema"
)

// What a key costs in the set and in its filter, beside its text.
const keyBytes, valueBytes = 96, 128

var errTooMany = errors.New("the keys do not fit in memory")

// Keys is a set of keys in memory. It is safe for concurrent use, and must be closed.
type Keys struct {
	columns schema.Schema
	budget  *budget.Budget

	mu       sync.RWMutex
	tuples   map[string]partition.Tuple
	reserved int64
}

// NewKeys returns an empty set of the values of some top-level columns.
func NewKeys(columns schema.Schema, memory *budget.Budget) *Keys {
	return &Keys{columns: columns, budget: memory, tuples: map[string]partition.Tuple{}}
}

// Close gives back the set's memory.
func (k *Keys) Close() { k.budget.Release(k.reserved) }

// Add takes in the rows of a batch that has the set's columns, and no dictionary.
func (k *Keys) Add(rows arrow.RecordBatch) error {
	for row := range int(rows.NumRows()) {
		if err := k.add(tupleAt(rows.Columns(), row)); err != nil {
			return err
		}
	}
	return nil
}

func (k *Keys) add(tuple partition.Tuple) error {
	text := tuple.Key()
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.tuples[text] != nil {
		return nil
	}
	size := int64(keyBytes + valueBytes*len(tuple) + 2*len(text))
	if !k.budget.TryReserve(size) {
		return option.Errorf("%w, beyond %d; take fewer rows at a time, or raise {memory}", errTooMany, len(k.tuples))
	}
	k.tuples[text], k.reserved = tuple, k.reserved+size
	return nil
}

func (k *Keys) has(text string) bool {
	k.mu.RLock()
	defer k.mu.RUnlock()
	return k.tuples[text] != nil
}

func (k *Keys) ids() []int { return lists.Map(k.columns, func(f schema.Field) int { return f.ID }) }

// filter selects the rows that have one of the keys and, where a key has several columns, some more.
func (k *Keys) filter(within schema.Schema) *expr.Predicate {
	parts := make([]*expr.Predicate, len(k.columns))
	for i, column := range k.columns {
		values := make([]schema.Value, 0, len(k.tuples))
		for _, tuple := range k.tuples {
			values = append(values, tuple[i])
		}
		parts[i] = expr.In(within, column.ID, values)
		if slices.ContainsFunc(values, schema.Value.IsNull) {
			parts[i] = expr.Or(parts[i], expr.IsNull(within, column.ID))
		}
	}
	return expr.And(parts...)
}

// texts returns the keys' values as people write them.
func (k *Keys) texts() (texts []string) {
	for _, tuple := range k.tuples {
		for i, value := range tuple {
			if !value.IsNull() {
				texts = append(texts, k.columns[i].Type.Format(value))
			}
		}
	}
	return texts
}

// tupleAt copies a row's values, with -0 as 0.
func tupleAt(columns []arrow.Array, row int) partition.Tuple {
	return lists.Map(columns, func(column arrow.Array) schema.Value {
		value := schema.ValueAt(column, row)
		switch {
		case value.Bytes() != "":
			return schema.BytesValue(strings.Clone(value.Bytes()))
		case arrow.IsFloating(column.DataType().ID()) && !value.IsNull() && value.Float() == 0:
			return schema.FloatValue(0)
		default:
			return value
		}
	})
}
