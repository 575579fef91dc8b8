package format

import (
	"context"
	"errors"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
)

// trials is how many messages are decoded to tell a format from a coincidence.
const trials = 32

// Header returns the last header of a name in the sample's message i, or nil.
func (s *Source) Header(i int, name string) []byte {
	if i >= len(s.Headers) {
		return nil
	}
	return s.Headers[i](name)
}

// DropEmpty gives the source a sample of its own, without the empty messages.
func (s *Source) DropEmpty() {
	sample, headers := s.Sample, s.Headers
	s.Sample, s.Headers = make([][]byte, 0, len(sample)), make([]func(string) []byte, 0, len(headers))
	for i, message := range sample {
		if len(message) == 0 {
			continue
		}
		s.Sample = append(s.Sample, message)
		if i < len(headers) {
			s.Headers = append(s.Headers, headers[i])
		}
	}
}

// DecodesMost tries a decoder on messages from all over the sample. w has no columns.
func DecodesMost(ctx context.Context, newDecoder func(Want) Decoder, w Want, src Source) (bool, error) {
	var at int
	w.Header = func(name string) []byte { return src.Header(at, name) }
	var out []batch.Vector
	if w.JSON {
		out = []batch.Vector{{Type: batch.JSON}}
	}
	decoder, hits, tried := newDecoder(w), 0, min(len(src.Sample), trials)
	for i := range tried {
		at = i * len(src.Sample) / tried
		Truncate(out, 0)
		_, err := decoder.Decode(ctx, src.Sample[at], out)
		if err == nil {
			hits++
		} else if !errors.Is(err, sqlerr.BadMessage) {
			return false, err
		}
	}
	return AtLeastHalf(hits, tried), nil
}
