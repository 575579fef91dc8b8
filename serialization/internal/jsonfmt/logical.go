package jsonfmt

import (
	"bytes"
	"encoding/base64"
	"strconv"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/connect"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// rewriter copies checked JSON while it turns the values of Connect's named
// types from their wire form into the plain form that columns read, or back.
type rewriter struct {
	scanner
	out, scratch []byte
	toWire       bool
}

// maxGrowth is above what any real payload grows by, as when 0 becomes a timestamp.
const maxGrowth = 16

func (r *rewriter) rewrite(t *connectType, payload []byte) ([]byte, error) {
	r.out = r.out[:0]
	if r.copy(t, payload, 0) == failed {
		return nil, r.failure(payload)
	}
	return r.out, nil
}

func (r *rewriter) copy(t *connectType, b []byte, i int) int {
	walk := t != nil && t.logical.Wire == 0 && (t.named || r.toWire)
	switch c := b[i]; {
	case !r.toWire && len(r.out) > maxGrowth*len(b)+1<<16:
		return r.fail(i, sqlerr.BadMessage.New("the decimals of the payload have an absurd scale"))
	case walk && c == '{':
		return r.copyObject(t, b, i)
	case walk && c == '[' && t.Items != nil:
		r.out = append(r.out, '[')
		end := r.items(b, i, 0, func(i int) int {
			r.comma()
			return r.copy(t.Items, b, i)
		})
		r.out = append(r.out, ']')
		return end
	}
	end := r.value(b, i, 0)
	switch raw := b[i:end]; {
	case t == nil || raw[0] == 'n':
		r.out = append(r.out, raw...)
	case r.toWire:
		if err := r.wire(t, raw); err != nil {
			return r.fail(i, sqlerr.From(err, sqlerr.InvalidValue).OnColumn(t.Field))
		}
	case !r.plain(t, raw):
		// Its column, if it is wanted, will say that it does not fit.
		r.out = append(r.out, raw...)
	}
	return end
}

func (r *rewriter) comma() {
	if last := r.out[len(r.out)-1]; last != '{' && last != '[' {
		r.out = append(r.out, ',')
	}
}

func (r *rewriter) writeKey(name []byte) {
	r.comma()
	r.out = format.AppendKey(r.out, name)
}

func (r *rewriter) copyObject(t *connectType, b []byte, i int) int {
	var given map[*connectType]bool
	if r.toWire {
		given = map[*connectType]bool{}
	}
	r.out = append(r.out, '{')
	end := r.members(b, i, 0, func(name []byte, i int) int {
		r.writeKey(name)
		f, listed := t.byName[string(name)]
		if !listed {
			f = t.Values
		}
		if r.toWire {
			if f == nil && t.Type == "struct" {
				return r.fail(i, sqlerr.InvalidValue.New("the topic's newest schema has no field %q", name))
			}
			given[f] = true
		}
		return r.copy(f, b, i)
	})
	for _, f := range t.Fields {
		switch {
		case !r.toWire || given[f] || end == failed:
		case f.Optional:
			r.writeKey([]byte(f.Field))
			r.out = append(r.out, "null"...)
		case f.Default != nil:
			r.writeKey([]byte(f.Field))
			r.out = append(r.out, f.Default...)
		default:
			end = r.fail(i, sqlerr.InvalidValue.New("the schema in the topic's messages does not allow NULL").
				WithCode("23502").OnColumn(f.Field))
		}
	}
	r.out = append(r.out, '}')
	return end
}

// plain appends the plain form of a value, and reports false if it has none.
func (r *rewriter) plain(t *connectType, raw []byte) (ok bool) {
	switch l := t.logical; {
	case l.Wire == connect.Count:
		n, err := strconv.ParseInt(string(raw), 10, 64)
		v, ok := format.FromEpoch(l.Type, n, l.Unit)
		ok = ok && err == nil
		if ok {
			r.out = v.AppendJSON(r.out)
		}
		return ok
	case l.Wire == connect.Unscaled:
		return r.decimal(raw, t.scale)
	case l.Wire == connect.ScaleInside && raw[0] == '{':
		scale, err := strconv.Atoi(string(jsonwalk.Field(raw, []byte("scale"))))
		return err == nil && r.decimal(jsonwalk.Field(raw, []byte("value")), scale)
	case l.Type == batch.JSON && raw[0] == '"':
		r.scratch = unescape(r.scratch[:0], raw[1:len(raw)-1])
		start := r.space(r.scratch, 0)
		end := r.value(r.scratch, start, 0)
		ok = end != failed && r.space(r.scratch, end) == len(r.scratch)
		if ok {
			r.out = append(r.out, r.scratch[start:end]...)
		}
		return ok
	case l.Type.HasDate() && (bytes.HasPrefix(raw, []byte(`"+`)) || bytes.HasPrefix(raw, []byte(`"-`))):
		r.out = append(append(append(r.out, '"'), connect.InfinityOf(raw[1:len(raw)-1])...), '"')
		return true
	case (l.Type == batch.Date || l.Type == batch.Time) && bytes.HasSuffix(raw, []byte(`Z"`)):
		// Debezium puts a zone even on dates and times of day.
		r.out = append(append(r.out, raw[:len(raw)-2]...), '"')
		return true
	}
	return false
}

func (r *rewriter) decimal(raw []byte, scale int) bool {
	if peek(raw, 0) != '"' {
		return false
	}
	r.scratch = unescape(r.scratch[:0], raw[1:len(raw)-1])
	size := len(r.scratch)
	var err error
	if r.scratch, err = base64.StdEncoding.AppendDecode(r.scratch, r.scratch); err != nil {
		return false
	}
	if string(r.scratch[size:]) == format.Unavailable {
		r.out = append(r.out, format.UnavailableJSON...)
		return true
	}
	ok := false
	r.out, ok = format.AppendUnscaled(r.out, r.scratch[size:], scale)
	return ok
}

// wire is the inverse of plain.
func (r *rewriter) wire(t *connectType, raw []byte) error {
	l := t.logical
	switch {
	case string(raw) == format.UnavailableJSON && l.Wire == connect.Unscaled:
		r.out = appendValue(r.out, &batch.Value{Type: batch.Bytea, Bytes: []byte(format.Unavailable)})
		return nil
	case l.Type == batch.JSON && string(raw) != format.UnavailableJSON:
		r.out = batch.AppendJSONString(r.out, raw)
		return nil
	case l.Wire == 0 || l.Wire == connect.Text:
		if size, err := strconv.Atoi(t.Type[min(len("int"), len(t.Type)):]); err == nil {
			if _, err := strconv.ParseInt(string(raw), 10, size); err != nil {
				return sqlerr.OutOfRange.New("%s does not fit the schema's %s", raw, t.Type)
			}
		}
		r.out = append(r.out, raw...)
		return nil
	}
	v, err := batch.Parse(l.Type, bytes.Trim(raw, `"`))
	if err != nil {
		return err
	}
	if l.Wire == connect.Count {
		n, err := format.ToEpoch(v, l.Unit)
		r.out = strconv.AppendInt(r.out, n, 10)
		return err
	}
	if t.numeric {
		_, err := format.Unscaled(v.Bytes, t.scale)
		r.out = append(r.out, raw...)
		return err
	}
	scale := t.scale
	if l.Wire == connect.ScaleInside {
		_, fraction, _ := bytes.Cut(v.Bytes, []byte("."))
		scale = len(fraction)
		r.out = append(strconv.AppendInt(append(r.out, `{"scale":`...), int64(scale), 10), `,"value":`...)
	}
	twos, err := format.Unscaled(v.Bytes, scale)
	r.out = appendValue(r.out, &batch.Value{Type: batch.Bytea, Bytes: twos})
	if l.Wire == connect.ScaleInside {
		r.out = append(r.out, '}')
	}
	return err
}
