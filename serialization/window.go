package serialization

import (
	"context"
	"encoding/binary"
	"strings"
	"time"

	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/window"
)

// Eight bytes between these, as milliseconds, are taken for a time.
var (
	earliestWindow = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
	latestWindow   = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
)

// newKeyCodec is newCodec for keys, which may end in a window of Kafka Streams.
func newKeyCodec(ctx context.Context, src format.Source) (*Codec, error) {
	src.DropEmpty()
	if kind := window.Named(src.KeyWindow); kind != window.None {
		return newWindowedCodec(ctx, src, kind)
	}
	if strings.EqualFold(src.KeyWindow, "None") {
		return newCodec(ctx, src)
	}
	if kind := window.Declared(src.Columns); kind != window.None && format.Most(src.Sample, endsInTime) {
		return newWindowedCodec(ctx, src, kind)
	}
	plain, err := newCodec(ctx, src)
	kind := likelyWindow(src.Sample)
	if kind == window.None || err == nil && plain.readsWhole(ctx, src) {
		return plain, err
	}
	windowed, windowErr := newWindowedCodec(ctx, src, kind)
	if windowErr == nil && windowed.Format() != "Binary" && windowed.decodesMost(ctx, src) &&
		(kind == window.Session || windowed.Declared() || format.Most(src.Sample, endsInWholeSecond)) {
		return windowed, nil
	}
	return plain, err
}

// Windowed reports that the keys end in a window.
func (c *Codec) Windowed() bool { return c.beforeWindow != nil }

// readsWhole reports that the keys need no window to explain them.
func (c *Codec) readsWhole(ctx context.Context, src format.Source) bool {
	if c.Format() == "Binary" {
		return strings.EqualFold(src.Format, "Binary")
	}
	return c.decodesMost(ctx, src)
}

func (c *Codec) decodesMost(ctx context.Context, src format.Source) bool {
	// The whole row is asked for, since text is checked only where it is wanted.
	most, err := format.DecodesMost(ctx, c.NewDecoder, Want{JSON: true}, src)
	return most && err == nil
}

func newWindowedCodec(ctx context.Context, src format.Source, kind window.Kind) (*Codec, error) {
	keys := src
	keys.Sample, keys.Columns = make([][]byte, len(src.Sample)), nil
	for i, key := range src.Sample {
		keys.Sample[i] = key[:max(0, len(key)-kind.Size())]
	}
	c, err := newCodec(ctx, keys)
	if err == nil && src.Columns != nil {
		keys.Columns = window.KeyColumns(src.Columns, c.Columns())
		c, err = newCodec(ctx, keys)
	}
	if err != nil {
		return nil, err
	}
	// The window is outside the key's own layers, so the key's codec does those.
	mapping, err := window.Open(c.found, c, kind)
	if err != nil {
		return nil, err
	}
	return &Codec{mapping: mapping, found: mapping.Describe(), provisional: c.provisional, contract: c.contract, beforeWindow: c}, nil
}

// likelyWindow goes by the ends of nine keys in ten.
func likelyWindow(keys [][]byte) window.Kind {
	times, sessions := 0, 0
	for _, key := range keys {
		if !endsInTime(key) {
			continue
		}
		times++
		if rest := key[:len(key)-window.Time.Size()]; endsInTime(rest) && lastLong(rest) >= lastLong(key) {
			sessions++
		}
	}
	switch nearlyAll := max(1, len(keys)-len(keys)/10); {
	case sessions >= nearlyAll:
		return window.Session
	case times >= nearlyAll:
		return window.Time
	}
	return window.None
}

func lastLong(key []byte) int64 { return int64(binary.BigEndian.Uint64(key[len(key)-8:])) }

func endsInTime(key []byte) bool {
	return len(key) > 8 && lastLong(key) >= earliestWindow && lastLong(key) < latestWindow
}

// endsInWholeSecond tells the start of a window from the time of an event.
func endsInWholeSecond(key []byte) bool { return endsInTime(key) && lastLong(key)%1000 == 0 }
