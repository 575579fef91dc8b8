package typed

import (
	"errors"
	"slices"
	"strings"

	"github.com/kafkasql/kafkasql/internal/batch"

	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
)

// maxGuesses bounds the ways in which one value is tried. They multiply where
// records that look alike hold each other.
const maxGuesses = 1024

// noField is a name that no schema gives a field.
const noField = "\x00"

var errUnnamed = errors.New("the value names no record type")

// Record is a type that an object can be written as.
type Record interface {
	// RecordName is its full name.
	RecordName() string
	HasField(name string) bool
}

// NamesApart returns the columns with those of record names moved to paths that no
// field has, so that they cannot be taken for a real field named _schema.
func NamesApart(columns []schema.Column) []schema.Column {
	columns = slices.Clone(columns)
	for i, c := range columns {
		if c.Records != nil {
			columns[i].Path = append(slices.Clone(c.Path[:len(c.Path)-1]), noField)
		}
	}
	return columns
}

// AppendName appends the member that names a record within JSON.
func AppendName(dst []byte, record string) []byte {
	return batch.AppendJSONString(append(dst, `"`+schema.RecordName+`":`...), []byte(record))
}

// RecordName returns the type that the row's columns name for an object, or "".
func (d *Datum) RecordName() string { return string(d.record) }

// NameAmong returns the type that an opened object is said to have, by a column or
// else by a member of its JSON, or "".
func NameAmong[C Record](d *Datum, records []C) string {
	if len(d.record) > 0 || !d.InJSON {
		return d.RecordName()
	}
	member := d.Member(schema.RecordName, 0)
	if member == nil || member.Value.Null || slices.ContainsFunc(records, func(r C) bool { return r.HasField(schema.RecordName) }) {
		return ""
	}
	return string(jsonwalk.Unquote(member.Value.Bytes))
}

// Called returns the records that a name means. It may lack the namespace, or have another.
func Called[C Record](records []C, name string) []C {
	exact := slices.DeleteFunc(slices.Clone(records), func(r C) bool { return r.RecordName() != name })
	if len(exact) > 0 {
		return exact
	}
	return slices.DeleteFunc(slices.Clone(records), func(r C) bool { return !schema.SameRecord(r.RecordName(), name) })
}

// NoSuchRecord is the error for a name that means none of the records.
func NoSuchRecord[C Record](d *Datum, records []C, name string) error {
	return d.Errorf(sqlerr.InvalidValue, "the schema used for writing has no record type %.80q here", name).
		WithHint("it has %.300s; to convert the row, list its columns without %s", namesOf(records), schema.RecordName)
}

func namesOf[C Record](records []C) string {
	names := make([]string, len(records))
	for i, r := range records {
		names[i] = r.RecordName()
	}
	return strings.Join(names, ", ")
}

// Check refuses an opened object that names another type, or has a value for which
// the record has no field.
func (d *Datum) Check(r Record) error {
	if len(d.record) > 0 && !schema.SameRecord(string(d.record), r.RecordName()) {
		return NoSuchRecord(d, []Record{r}, d.RecordName())
	}
	for i := range d.Members {
		switch m := &d.Members[i]; {
		case m.Value.Null || r.HasField(m.Name):
		case !m.InJSON || m.Name != schema.RecordName:
			return m.Errorf(sqlerr.UnknownColumn, "%s has no field %q in the schema used for writing", r.RecordName(), m.Name)
		default:
			if name := string(jsonwalk.Unquote(m.Value.Bytes)); !schema.SameRecord(name, r.RecordName()) {
				return NoSuchRecord(d, []Record{r}, name)
			}
		}
	}
	return nil
}

// OneRecord encodes with the record that the datum names, or else with the only one
// that takes it. It may call encode for several, so their results must not share memory.
func OneRecord[C Record, R any](d *Datum, records []C, encode func(C, *Datum) (R, error)) (result R, err error) {
	if len(records) == 1 {
		return encode(records[0], d)
	}
	tried := *d
	if opened, err := d.OpenAs(Object); err == nil {
		tried = *opened
		if records, err = candidates(opened, records); err != nil {
			return result, err
		}
		if err := guess(&tried, records); err != nil {
			return result, err
		}
	}
	var fitting []C
	for _, record := range records {
		switch r, failure := encode(record, &tried); {
		case failure == nil:
			result, fitting = r, append(fitting, record)
		case errors.Is(failure, errUnnamed):
			return result, failure
		default:
			err = moreTelling(err, failure)
		}
	}
	switch len(fitting) {
	case 0:
		return result, err
	case 1:
		return result, nil
	}
	return result, unnamed(&tried, fitting)
}

// candidates returns the records that have an opened object's name and fields.
func candidates[C Record](d *Datum, records []C) ([]C, error) {
	if name := NameAmong(d, records); name != "" {
		called := Called(records, name)
		if len(called) == 0 {
			return nil, NoSuchRecord(d, records, name)
		}
		records = called
	}
	withFields := slices.DeleteFunc(slices.Clone(records), func(r C) bool { return d.Check(r) != nil })
	if len(withFields) == 0 {
		return nil, d.Check(records[0])
	}
	return withFields, nil
}

// guess notes that an opened object is about to be tried as each of the records.
func guess[C Record](d *Datum, records []C) error {
	if !d.InJSON {
		return nil // columns nest no deeper than their schema
	}
	around := max(d.guesses, 1)
	if around > 1 && len(records) > 1 && around*len(records) > maxGuesses {
		return unnamed(d, records)
	}
	d.Members = slices.Clone(d.Members)
	for i := range d.Members {
		d.Members[i].guesses = around * len(records)
	}
	return nil
}

func unnamed[C Record](d *Datum, records []C) error {
	err := d.Errorf(sqlerr.InvalidValue, "%w, and could be any of %.300s", errUnnamed, namesOf(records))
	if d.InJSON {
		return err.WithHint("give the object a member such as %q: %q", schema.RecordName, records[0].RecordName())
	}
	column := schema.RecordName
	if d.depth > 0 {
		column = d.column + "." + column
	}
	return err.WithHint("set the column %s to one of them", column)
}

// FirstFit encodes with the first of several choices that takes the datum.
func FirstFit[C, R any](choices []C, encode func(C) (R, error)) (result R, err error) {
	for _, choice := range choices {
		r, failure := encode(choice)
		if failure == nil || errors.Is(failure, errUnnamed) {
			return r, failure
		}
		err = moreTelling(err, failure)
	}
	return result, err
}

// moreTelling prefers the error of the first choice that had all the fields.
func moreTelling(first, next error) error {
	if first == nil || errors.Is(first, sqlerr.UnknownColumn) && !errors.Is(next, sqlerr.UnknownColumn) {
		return next
	}
	return first
}
