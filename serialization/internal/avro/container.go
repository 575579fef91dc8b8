package avro

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
)

const (
	containerMagic = "Obj\x01"
	syncSize       = 16
	maxSchemaSize  = 4 << 20
	// maxKept bounds the schemas that one decoder remembers.
	maxKept = 64
	// rowGrowth is how many times MaxMessageBytes the rows of a container may
	// take: a byte in the message can be nine in a vector.
	rowGrowth = 4
)

func isContainer(message []byte) bool { return bytes.HasPrefix(message, []byte(containerMagic)) }

type header struct{ schema, codec, sync []byte }

func (r *reader) header() (h header) {
	r.take(int64(len(containerMagic)))
	for left := r.block(); left > 0 && r.err == nil; {
		switch key, value := r.bytes(), r.bytes(); string(key) {
		case "avro.schema":
			h.schema = value
		case "avro.codec":
			h.codec = value
		}
		left--
		if left == 0 {
			left = r.block()
		}
	}
	h.sync = r.take(syncSize)
	return h
}

func (h header) parseSchema() (*Schema, error) {
	if len(h.schema) > maxSchemaSize {
		return nil, sqlerr.BadMessage.New("the schema of the Avro container is larger than 4 MiB")
	}
	s, err := Parse(string(h.schema))
	if err != nil {
		return nil, sqlerr.BadMessage.New("the Avro container has an invalid schema: %.300s", err.Error())
	}
	return s, nil
}

func (m *messages) decoderFor(h header) (*decoder, error) {
	if d := m.bySchema[string(h.schema)]; d != nil {
		return d, nil
	}
	s, err := h.parseSchema()
	if err != nil {
		return nil, err
	}
	if m.bySchema == nil || len(m.bySchema) >= maxKept {
		m.bySchema = map[string]*decoder{}
	}
	d := m.projection.Decoder(s.ReadAs(m.newest)).(*decoder)
	m.bySchema[string(h.schema)] = d
	return d, nil
}

func (m *messages) decodeContainer(ctx context.Context, message []byte, out []batch.Vector) (rows int, err error) {
	var file reader
	file.reset(message)
	h := file.header()
	if file.err != nil {
		return 0, file.err
	}
	d, err := m.decoderFor(h)
	if err != nil {
		return 0, err
	}
	limit := m.projection.Limit
	room, budget, full := limit, int64(freeValues), int64(batch.Size(out))+rowGrowth*int64(limit)
	for file.at < len(message) {
		records, block := file.long(), file.bytes()
		if sync := file.take(syncSize); records < 0 || !bytes.Equal(sync, h.sync) {
			file.fail("a block of the container is damaged")
		}
		if file.err != nil {
			return 0, file.err
		}
		if block, err = m.expander.expand(string(h.codec), block, room, limit); err != nil {
			return 0, err
		}
		room -= len(block)
		// The blocks share one allowance of values that take no bytes.
		d.reset(block)
		d.budget += budget - freeValues
		for d.spend(records); records > 0 && d.err == nil; records-- {
			d.row(out)
			rows++
			if int64(batch.Size(out)) > full {
				d.stop(format.TooLarge(int64(limit)))
			} else if rows%4096 == 0 && ctx.Err() != nil {
				d.stop(ctx.Err())
			}
		}
		budget = d.budget
		if d.finish() != nil {
			return 0, d.err
		}
	}
	return rows, nil
}

// encodeContainer appends an uncompressed container that holds one record.
func (s *Schema) encodeContainer(dst []byte, d *typed.Datum) ([]byte, error) {
	record, err := s.Encode(nil, d)
	if err != nil {
		return nil, err
	}
	// The marker comes from the schema, so that equal keys get equal bytes.
	sync := sha256.Sum256([]byte(s.text))
	dst = binary.AppendVarint(append(dst, containerMagic...), 2)
	for _, text := range []string{"avro.schema", s.text, "avro.codec", "null"} {
		dst = appendBytes(dst, []byte(text))
	}
	dst = append(append(dst, 0), sync[:syncSize]...)
	return append(appendBytes(binary.AppendVarint(dst, 1), record), sync[:syncSize]...), nil
}
