package duck

/*
void lakeweirAmong(void *, void *, void *);
void lakeweirRelease(void *);
*/
import "C"

import (
	"errors"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// AmongFunction tells whether its second argument, which is never null, is in a set of ids. Its
// first is the argument of Config.Sets. Unlike a join with the ids, it lets wide rows stream by.
const AmongFunction = "lakeweir_among"

func (db *DB) registerAmong() error {
	function := duckdb.CreateScalarFunction()
	defer duckdb.DestroyScalarFunction(&function)
	duckdb.ScalarFunctionSetName(function, AmongFunction)
	long, boolean := duckdb.CreateLogicalType(duckdb.TypeBigInt), duckdb.CreateLogicalType(duckdb.TypeBoolean)
	defer duckdb.DestroyLogicalType(&long)
	defer duckdb.DestroyLogicalType(&boolean)
	duckdb.ScalarFunctionAddParameter(function, long)
	duckdb.ScalarFunctionAddParameter(function, long)
	duckdb.ScalarFunctionSetReturnType(function, boolean)
	duckdb.ScalarFunctionSetExtraInfo(function, lend(db), C.lakeweirRelease)
	duckdb.ScalarFunctionSetFunction(function, C.lakeweirAmong)
	if duckdb.RegisterScalarFunction(db.connection, function) != duckdb.StateSuccess {
		return errors.New("DuckDB does not take the function that chooses rows")
	}
	return nil
}

//export lakeweirAmong
func lakeweirAmong(pointer, arguments, results unsafe.Pointer) {
	info, chunk := duckdb.FunctionInfo{Ptr: pointer}, duckdb.DataChunk{Ptr: arguments}
	db, count := lent(duckdb.ScalarFunctionGetExtraInfo(info)).(*DB), int(duckdb.DataChunkGetSize(chunk))
	if count == 0 {
		return
	}
	set, err := db.Sets(valuesOf[int64](run{vector: duckdb.DataChunkGetVector(chunk, 0), count: 1})[0])
	if err != nil {
		duckdb.ScalarFunctionSetError(info, db.fail(err))
		return
	}
	among := valuesOf[bool](run{vector: duckdb.Vector{Ptr: results}, count: count})
	for row, id := range valuesOf[uint64](run{vector: duckdb.DataChunkGetVector(chunk, 1), count: count}) {
		among[row] = set.Contains(id)
	}
}
