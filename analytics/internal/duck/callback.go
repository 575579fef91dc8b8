//go:build cgo

package duck

/*
#include <stdint.h>

void kafkasqlBind(void *info);
void kafkasqlInit(void *info);
void kafkasqlInitThread(void *info);
void kafkasqlFill(void *info, void *output);
void kafkasqlCall(void *info, void *input, void *output);
void kafkasqlForget(void *box);
void *malloc(size_t);
void free(void *);
*/
import "C"

import (
	"errors"
	"runtime/cgo"
	"strconv"
	"sync"
	"unsafe"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// box puts a handle in C memory, where DuckDB may keep a pointer to it until kafkasqlForget.
func box(x any) unsafe.Pointer {
	h := cgo.NewHandle(x)
	p := C.malloc(C.size_t(unsafe.Sizeof(h)))
	*(*cgo.Handle)(p) = h
	return p
}

func unbox[T any](p unsafe.Pointer) T { return (*cgo.Handle)(p).Value().(T) }

//export kafkasqlForget
func kafkasqlForget(p unsafe.Pointer) {
	(*cgo.Handle)(p).Delete()
	C.free(p)
}

func (d *DB) register() error {
	index, anyType := api.CreateLogicalType(api.TypeBigInt), api.CreateLogicalType(api.TypeAny)
	defer api.DestroyLogicalType(&index)
	defer api.DestroyLogicalType(&anyType)

	table := api.CreateTableFunction()
	defer api.DestroyTableFunction(&table)
	api.TableFunctionSetName(table, storage.ScanName)
	api.TableFunctionAddParameter(table, index)
	api.TableFunctionSupportsProjectionPushdown(table, true)
	api.TableFunctionSetExtraInfo(table, box(d), C.kafkasqlForget)
	api.TableFunctionSetBind(table, C.kafkasqlBind)
	api.TableFunctionSetInit(table, C.kafkasqlInit)
	api.TableFunctionSetLocalInit(table, C.kafkasqlInitThread)
	api.TableFunctionSetFunction(table, C.kafkasqlFill)
	ok := api.RegisterTableFunction(d.conn, table) == api.StateSuccess

	for _, t := range []batch.Type{
		batch.Boolean, batch.Bigint, batch.Double, batch.Text, batch.Bytea, batch.Date, batch.Timestamp, batch.Interval,
	} {
		for _, volatile := range []bool{false, true} {
			ok = ok && d.registerCall(storage.FunctionName(t, volatile), logicalType(sqltype.Type{Base: t}), volatile, index, anyType)
		}
	}
	for _, shape := range storage.Shapes() {
		ok = ok && d.registerCall(shape.FunctionName(), shapeType(shape), false, index, anyType)
	}
	if !ok {
		return errors.New("it refuses our functions")
	}
	return nil
}

// registerCall adds a function through which DuckDB calls ours, and destroys result.
func (d *DB) registerCall(name string, result api.LogicalType, volatile bool, index, anyType api.LogicalType) bool {
	f := api.CreateScalarFunction()
	defer api.DestroyScalarFunction(&f)
	defer api.DestroyLogicalType(&result)
	api.ScalarFunctionSetName(f, name)
	api.ScalarFunctionAddParameter(f, index)
	api.ScalarFunctionSetVarargs(f, anyType)
	api.ScalarFunctionSetSpecialHandling(f)
	if volatile {
		api.ScalarFunctionSetVolatile(f)
	}
	api.ScalarFunctionSetReturnType(f, result)
	api.ScalarFunctionSetExtraInfo(f, box(d), C.kafkasqlForget)
	api.ScalarFunctionSetFunction(f, C.kafkasqlCall)
	return api.RegisterScalarFunction(d.conn, f) == api.StateSuccess
}

// guard runs a callback for the instance's statement, and reports its error or
// panic, which must not unwind through C++.
func guard(instance unsafe.Pointer, report func(string), callback func(*run) error) {
	r := unbox[*DB](instance).running.Load()
	if r == nil {
		report("no statement is running")
		return
	}
	defer func() {
		if p := recover(); p != nil {
			report(r.fail(sqlerr.Internal.New("panic in an analytic query: %v", p)))
		}
	}()
	if err := callback(r); err != nil {
		report(r.fail(err))
	}
}

//export kafkasqlBind
func kafkasqlBind(p unsafe.Pointer) {
	info := api.BindInfo{Ptr: p}
	guard(api.BindGetExtraInfo(info), func(s string) { api.BindSetError(info, s) }, func(r *run) error {
		index := api.BindGetParameter(info, 0)
		defer api.DestroyValue(&index)
		table := &r.Tables[api.GetInt64(index)]
		add := func(name string, t sqltype.Type) {
			logical := logicalType(t)
			defer api.DestroyLogicalType(&logical)
			api.BindAddResultColumn(info, name, logical)
		}
		// To count rows DuckDB reads the first column, so that one costs nothing.
		add("filler", sqltype.Boolean)
		for i, t := range table.Types {
			add("c"+strconv.Itoa(i), t)
		}
		if table.Rows >= 0 {
			api.BindSetCardinality(info, api.IdxT(table.Rows), false)
		}
		api.BindSetBindData(info, box(table), C.kafkasqlForget)
		return nil
	})
}

//export kafkasqlInit
func kafkasqlInit(p unsafe.Pointer) {
	info := api.InitInfo{Ptr: p}
	guard(api.InitGetExtraInfo(info), func(s string) { api.InitSetError(info, s) }, func(r *run) error {
		s := &scan{table: unbox[*Table](api.InitGetBindData(info))}
		for i := range api.InitGetColumnCount(info) {
			if c := api.InitGetColumnIndex(info, i); c > 0 && c <= api.IdxT(len(s.table.Types)) {
				s.columns, s.outputs = append(s.columns, int(c-1)), append(s.outputs, i)
			}
		}
		r.mu.Lock()
		r.scans = append(r.scans, s)
		r.mu.Unlock()
		api.InitSetMaxThreads(info, api.IdxT(r.db.threadsFor(len(s.columns))))
		api.InitSetInitData(info, box(s), C.kafkasqlForget)
		return nil
	})
}

//export kafkasqlInitThread
func kafkasqlInitThread(p unsafe.Pointer) {
	api.InitSetInitData(api.InitInfo{Ptr: p}, box(&cursor{}), C.kafkasqlForget)
}

//export kafkasqlFill
func kafkasqlFill(p, output unsafe.Pointer) {
	info := api.FunctionInfo{Ptr: p}
	guard(api.FunctionGetExtraInfo(info), func(s string) { api.FunctionSetError(info, s) }, func(r *run) error {
		s := unbox[*scan](api.FunctionGetInitData(info))
		err := s.fill(r.ctx, unbox[*cursor](api.FunctionGetLocalInitData(info)), api.DataChunk{Ptr: output})
		if err != nil {
			r.stop(err) // DuckDB waits for its other threads, which may be waiting for a message
		}
		return err
	})
}

// spareReaders keep the memory of a call's arguments for another.
var spareReaders = sync.Pool{New: func() any { return &chunkReader{reused: &batch.Batch{}} }}

//export kafkasqlCall
func kafkasqlCall(p, input, output unsafe.Pointer) {
	info, chunk := api.FunctionInfo{Ptr: p}, api.DataChunk{Ptr: input}
	guard(api.ScalarFunctionGetExtraInfo(info), func(s string) { api.ScalarFunctionSetError(info, s) }, func(r *run) error {
		if api.DataChunkGetSize(chunk) == 0 {
			return nil
		}
		reader := spareReaders.Get().(*chunkReader)
		reader.meter, reader.copies = r.Memory.Working(copying), 1
		defer release(reader)
		index := values[int64](place{vector: api.DataChunkGetVector(chunk, 0)}, 1)[0]
		f, dst := r.Functions[index], place{vector: api.Vector{Ptr: output}}
		if f.Spread != nil {
			reader.copies = 3 // the argument, all of it in one field, and its parts in the others
			return writeRecords(dst.vector, int(api.DataChunkGetSize(chunk)), f.Shape, func(out storage.Records) error {
				return reader.each(chunk, 1, f.Args, func(args *batch.Batch) error { return f.Spread(args, out) })
			})
		}
		use := func(result *batch.Vector) error {
			err := write(dst, sqltype.Type{Base: result.Type}, result, 0, result.Len())
			dst.row += result.Len()
			return err
		}
		return reader.each(chunk, 1, f.Args, func(args *batch.Batch) error { return f.Apply(args, use) })
	})
}

// release keeps a reader for another call, unless it grew large.
func release(r *chunkReader) {
	r.meter.Note(0)
	if columns := r.reused.Cols; batch.Capacity(columns[:cap(columns)]) <= 4*batchBytes {
		spareReaders.Put(r)
	}
}
