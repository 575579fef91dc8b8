//go:build cgo

package duck

/*
#include <stdbool.h>
#include <stdint.h>

bool kafkasql_resize_list(void *vector, uint64_t size);
*/
import "C"

import (
	"slices"
	"sync"

	api "github.com/duckdb/duckdb-go-bindings"

	"github.com/kafkasql/kafkasql/analytics/internal/storage"
	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

func shapeType(s storage.Shape) api.LogicalType {
	field, names := logicalType(sqltype.Type{Base: s.Type}), make([]string, s.Fields)
	defer api.DestroyLogicalType(&field)
	for i := range names {
		names[i] = storage.FieldName(i)
	}
	record := api.CreateStructType(slices.Repeat([]api.LogicalType{field}, s.Fields), names)
	if !s.List {
		return record
	}
	defer api.DestroyLogicalType(&record)
	return api.CreateListType(record)
}

// listEntry is duckdb_list_entry.
type listEntry struct{ offset, length uint64 }

// recordWriter is a storage.Records. It writes to its vector a run of records at a time.
type recordWriter struct {
	shape  storage.Shape
	vector api.Vector
	fields []batch.Vector
	// The records so far are those written and those that wait in fields.
	written, waiting int
	lists            []listEntry // those that are still to end
	listStart        int
}

var spareFields = sync.Pool{New: func() any { return new([]batch.Vector) }}

// writeRecords fills the rows of a vector with what give makes.
func writeRecords(vector api.Vector, rows int, shape storage.Shape, give func(storage.Records) error) error {
	fields := spareFields.Get().(*[]batch.Vector)
	*fields = slices.Grow((*fields)[:0], shape.Fields)[:shape.Fields]
	w := &recordWriter{shape: shape, vector: vector, fields: *fields}
	w.reset()
	if shape.List {
		w.lists = values[listEntry](place{vector: vector}, rows)
	}
	if err := give(w); err != nil {
		return err
	}
	err := w.flush()
	if batch.Capacity(w.fields[:cap(w.fields)]) <= 4*batchBytes {
		spareFields.Put(fields)
	}
	return err
}

func (w *recordWriter) Fields() []batch.Vector { return w.fields }

func (w *recordWriter) EndRecord() error {
	const most = 8192
	w.waiting++
	if w.waiting < most {
		return nil
	}
	return w.flush()
}

func (w *recordWriter) EndList() {
	end := w.written + w.waiting
	w.lists[0] = listEntry{offset: uint64(w.listStart), length: uint64(end - w.listStart)}
	w.lists, w.listStart = w.lists[1:], end
}

func (w *recordWriter) flush() error {
	if w.waiting == 0 {
		return nil
	}
	records := w.vector
	if w.shape.List {
		if !C.kafkasql_resize_list(w.vector.Ptr, C.uint64_t(w.written+w.waiting)) {
			return errNoRoom
		}
		records = api.ListVectorGetChild(w.vector)
	}
	for i := range w.fields {
		dst := place{vector: api.StructVectorGetChild(records, api.IdxT(i)), row: w.written}
		if err := write(dst, sqltype.Type{Base: w.shape.Type}, &w.fields[i], 0, w.waiting); err != nil {
			return err
		}
	}
	w.written += w.waiting
	w.reset()
	return nil
}

func (w *recordWriter) reset() {
	w.waiting = 0
	for i := range w.fields {
		w.fields[i].Reset(w.shape.Type)
	}
}
