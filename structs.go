package kafkasql

import (
	"cmp"
	"database/sql"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/jmoiron/sqlx/reflectx"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// mapper reads db tags as sqlx does. It keeps their case, since columns do.
var mapper = reflectx.NewMapper("db")

// scanAll scans each row of a batch, which has at least one, into a T. If the fault is not in a row, badRow is -1.
func scanAll[T any](b *Batch) (values []T, badRow int, err error) {
	t := reflect.TypeFor[T]()
	values = make([]T, len(b.Rows))
	source := replay{columns: b.Columns, rows: b.Rows, picks: []int{0}}
	dest := func(row int) []any { return []any{&values[row]} }
	if !takesOneColumn(t) {
		fields := fieldsOf(mapper.TypeMap(t).Tree)
		if source, err = columnsFor(t, fields, b); err != nil {
			return nil, -1, err
		}
		pointers := make([]any, len(fields))
		dest = func(row int) []any { return pointAt(pointers, reflect.ValueOf(&values[row]).Elem(), fields) }
	} else if len(b.Columns) != 1 {
		return nil, -1, sqlerr.Scan.New("a %v takes one column, and the query has %d", t, len(b.Columns)).
			WithHint("select one column, or use a struct with a field for each")
	}
	if slices.ContainsFunc(dest(0), isRawBytes) {
		return nil, -1, sqlerr.Scan.New("cannot fill a %v: a sql.RawBytes lasts only until the next row", t).WithHint("use []byte")
	}
	if badRow, err = source.scan(dest); err != nil {
		column, cause := blame(source, badRow, dest(badRow), err)
		return nil, badRow, sqlerr.Scan.New("cannot fill a %v: %w", t, cause).OnColumn(column).
			WithHint("use a type that takes the value, such as a pointer for NULL or kafkasql.JSON for JSON, or change the query with try_cast or WHERE")
	}
	return values, -1, nil
}

func isRawBytes(dest any) bool {
	return reflectx.Deref(reflect.TypeOf(dest).Elem()) == reflect.TypeFor[sql.RawBytes]()
}

// blame scans a row that failed with err again, one column at a time. database/sql
// names the column only in its text, and by an index that here counts fields.
func blame(source replay, row int, dest []any, err error) (column string, cause error) {
	for i, column := range source.columns {
		alone := replay{columns: []string{column}, rows: source.rows[row : row+1], picks: source.picks[i : i+1]}
		if _, err := alone.scan(func(int) []any { return dest[i : i+1] }); err != nil {
			return column, cmp.Or(errors.Unwrap(err), err)
		}
	}
	return "", err
}

// takesOneColumn is false of a struct whose fields each take a column.
func takesOneColumn(t reflect.Type) bool {
	t = reflectx.Deref(t)
	return t.Kind() != reflect.Struct || t.ConvertibleTo(reflect.TypeFor[time.Time]()) ||
		reflect.PointerTo(t).Implements(reflect.TypeFor[sql.Scanner]())
}

// fieldsOf lists the fields that take a column, with those of nested structs. A nested
// struct that has none is listed itself, or it would be left empty without a word.
func fieldsOf(parent *reflectx.FieldInfo) (fields []*reflectx.FieldInfo) {
	for _, field := range parent.Children {
		if field == nil {
			continue // not exported, or tagged "-"
		}
		var nested []*reflectx.FieldInfo
		if !takesOneColumn(field.Field.Type) {
			nested = fieldsOf(field)
		}
		if nested == nil {
			nested = append(nested, field)
		}
		fields = append(fields, nested...)
	}
	return fields
}

// columnsFor returns the batch's rows with one column for each field.
func columnsFor(t reflect.Type, fields []*reflectx.FieldInfo, b *Batch) (replay, error) {
	if len(fields) == 0 {
		return replay{}, sqlerr.Scan.New("%v has no exported field", t)
	}
	source := replay{rows: b.Rows}
	for _, field := range fields {
		if !settable(field) {
			return replay{}, sqlerr.Scan.New("field %s of %v cannot be set, because its embedded type is not exported", field.Field.Name, t).
				WithHint(`export that type, or tag it db:"-"`)
		}
		switch found := columnsNamed(b.Columns, field.Path); len(found) {
		case 0:
			return replay{}, sqlerr.Scan.New("field %s of %v needs the column %q, which the query does not give", field.Field.Name, t, field.Path).
				WithHint(`select it, or tag the field db:"-"; if no message has it yet, declare it in WITH (Columns = ...)`).
				Suggest(field.Path, b.Columns)
		case 1:
			source.columns = append(source.columns, b.Columns[found[0]])
			source.picks = append(source.picks, found[0])
		default:
			return replay{}, sqlerr.Scan.New("field %s of %v matches %d columns named %q", field.Field.Name, t, len(found), field.Path).
				WithHint("give each its own name with AS")
		}
	}
	return source, nil
}

// settable is false where reflection would panic. Of the embedded types that are
// not exported, it can only pass through a struct that is no pointer.
func settable(field *reflectx.FieldInfo) bool {
	for outer := field.Parent; outer.Parent != nil; outer = outer.Parent {
		if !outer.Field.IsExported() && outer.Field.Type.Kind() == reflect.Pointer {
			return false
		}
	}
	return field.Field.IsExported()
}

// columnsNamed returns the places of the columns with exactly this name, or else with it in any case.
func columnsNamed(columns []string, name string) (found []int) {
	exact := slices.Contains(columns, name)
	for i, column := range columns {
		if column == name || !exact && strings.EqualFold(column, name) {
			found = append(found, i)
		}
	}
	return found
}

// pointAt fills pointers with the addresses of the fields of v, a struct or a nil pointer to one.
func pointAt(pointers []any, v reflect.Value, fields []*reflectx.FieldInfo) []any {
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
	}
	for i, field := range fields {
		pointers[i] = reflectx.FieldByIndexes(v, field.Index).Addr().Interface()
	}
	return pointers
}
