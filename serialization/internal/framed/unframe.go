package framed

import (
	"bytes"
	"context"
	"errors"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
)

// unframing returns a decoder that hands each payload to the decoder of its type.
func (m *mapping) unframing(w format.Want, open func(variant) format.Decoder) format.Decoder {
	return m.newDecoder(w.Header, open)
}

func (m *mapping) newDecoder(header func(string) []byte, open func(variant) format.Decoder) *decoder {
	return &decoder{mapping: m, header: header, names: headersOf(&m.src), open: open}
}

type decoder struct {
	mapping *mapping
	header  func(name string) []byte
	names   *headerNames
	open    func(variant) format.Decoder
	// recent has the prefixes seen so far, roughly the commonest first. None is
	// the start of another.
	recent []*route
	// byHeader has the headers seen so far, and key is room to make its keys in.
	byHeader map[string]*route
	key      []byte
}

// route is a framing with its decoder.
type route struct {
	framing
	prefix  []byte
	decoder format.Decoder
}

func (d *decoder) Decode(ctx context.Context, message []byte, out []batch.Vector) (int, error) {
	_, rows, err := d.decode(ctx, message, out)
	return rows, err
}

// decode also returns the route that it took. A message may have both a header and what
// looks like a prefix: payloads start with anything, and headers are passed on to messages
// that are written anew. The one that the topic mostly has goes first.
func (d *decoder) decode(ctx context.Context, message []byte, out []batch.Vector) (*route, int, error) {
	if len(message) == 0 {
		return d.decodeEmpty(ctx, out)
	}
	before := format.Len(out)
	r, rows, err := d.decodeBy(ctx, d.mapping.headersFirst, message, out)
	if err == nil || !errors.Is(err, sqlerr.BadMessage) {
		return r, rows, err
	}
	format.Truncate(out, before)
	other, rows, otherErr := d.decodeBy(ctx, !d.mapping.headersFirst, message, out)
	if errors.Is(err, ErrNoID) || !errors.Is(otherErr, sqlerr.BadMessage) {
		return other, rows, otherErr
	}
	return r, 0, err
}

// decodeEmpty gives a row of NULLs, unless a header makes zero bytes a value, as they are
// of any Protobuf type.
func (d *decoder) decodeEmpty(ctx context.Context, out []batch.Vector) (*route, int, error) {
	r, err := d.headerRoute(ctx, nil)
	if err != nil && !errors.Is(err, ErrNoID) {
		return nil, 0, err
	}
	if r != nil && r.json == nil {
		before := format.Len(out)
		if rows, err := r.decoder.Decode(ctx, []byte{}, out); !errors.Is(err, sqlerr.BadMessage) {
			return r, rows, err
		}
		format.Truncate(out, before)
	}
	return r, format.NullRow(out), nil
}

// ErrNoID is the one fault that no answer of the registry could mend.
var ErrNoID = sqlerr.BadMessage.New("the message does not start with a schema id, nor has it one in a header")

func (d *decoder) decodeBy(ctx context.Context, header bool, message []byte, out []batch.Vector) (r *route, rows int, err error) {
	if header {
		r, err = d.headerRoute(ctx, message)
	} else {
		r, err = d.prefixRoute(ctx, message)
	}
	if err != nil {
		return nil, 0, err
	}
	rows, err = r.decoder.Decode(ctx, message[r.size:], out)
	return r, rows, err
}

func (d *decoder) prefixRoute(ctx context.Context, message []byte) (*route, error) {
	for i, r := range d.recent {
		if bytes.HasPrefix(message, r.prefix) {
			if i > 0 {
				d.recent[i], d.recent[i-1] = d.recent[i-1], r
			}
			return r, nil
		}
	}
	r, err := d.newRoute(ctx, prefixLabel(message), message)
	if err == nil {
		d.recent = append(d.recent[:min(len(d.recent), maxKept)], r)
	}
	return r, err
}

func (d *decoder) headerRoute(ctx context.Context, message []byte) (*route, error) {
	p, id, messageType := d.names.find(d.header)
	if p == nowhere {
		return nil, ErrNoID
	}
	d.key = append(append(append(d.key[:0], byte(p), byte(len(id))), id...), messageType...)
	if r := d.byHeader[string(d.key)]; r != nil && r.takes(message) {
		return r, nil
	}
	r, err := d.newRoute(ctx, headerLabel(p, id, messageType), message)
	if err != nil {
		return nil, err
	}
	if d.byHeader == nil || len(d.byHeader) >= maxKept {
		d.byHeader = map[string]*route{}
	}
	d.byHeader[string(d.key)] = r
	return r, nil
}

// takes reports that a message with the route's headers has its type too. Only some of
// Apicurio's releases name a Protobuf type in the payload as well.
func (r *route) takes(message []byte) bool {
	if r.size > 0 || !r.named {
		return bytes.HasPrefix(message, r.prefix)
	}
	name, _ := leadingName(message)
	return name == nil
}

func (d *decoder) newRoute(ctx context.Context, l label, message []byte) (*route, error) {
	f, err := d.mapping.identify(ctx, l, message)
	if err != nil {
		return nil, err
	}
	return &route{framing: f, prefix: bytes.Clone(message[:f.size]), decoder: d.open(f.variant)}, nil
}
