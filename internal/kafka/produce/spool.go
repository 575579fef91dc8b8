package produce

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kafkasql/kafkasql/internal/kafka"
	"github.com/kafkasql/kafkasql/internal/kafka/records"
	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/internal/tempfile"
)

// A spool is read back, and sent, in runs of at most this size and one more record.
const (
	spoolRunRecords = 20_000
	spoolRunBytes   = 4 << 20
	spoolBuffer     = 64 << 10
)

// Disk is the room that the spools of several transactions share.
type Disk struct {
	Limit int64
	used  atomic.Int64
}

// Used returns the bytes that are held.
func (d *Disk) Used() int64 { return d.used.Load() }

// spool keeps records in a temporary file. It is no stored format: only the process
// that writes it can read it.
type spool struct {
	disk *Disk
	file *tempfile.File
	out  *bufio.Writer
	runs []spoolRun
}

// spoolRun is a stretch of the file, with records of one topic.
type spoolRun struct {
	topic          string
	topicID        kafka.TopicID
	records, bytes int
	// lastPartition is the highest that is known to exist.
	lastPartition int32
}

// Hold checks a record and keeps it on disk, to be sent before the transaction's next
// Produce or at its Commit. Until then the broker knows nothing of it, so the wait does
// not count against TransactionTimeout. Errors give row as the record's number.
func (t *Tx) Hold(ctx context.Context, r *Record, row int, disk *Disk) error {
	if err := t.Writable(); err != nil {
		return err
	}
	t.failed = t.hold(ctx, r, row, disk)
	return t.failed
}

func (t *Tx) hold(ctx context.Context, r *Record, row int, disk *Disk) (err error) {
	if _, err := checkRecord(t.c, r, row); err != nil {
		return err
	}
	if t.held == nil {
		if t.held, err = newSpool(disk); err != nil {
			return err
		}
	}
	run := t.held.runFor(r)
	if r.Partition > run.lastPartition {
		if _, err := newDelivery(ctx, t.c, []Record{*r}, t.timeout); err != nil {
			return explainRecreated(err, r.Topic)
		}
		run.lastPartition = r.Partition
	}
	return t.held.add(run, r)
}

// sendHeld sends the records that Hold has kept.
func (t *Tx) sendHeld(ctx context.Context) error {
	s := t.held
	if s == nil {
		return nil
	}
	defer t.dropHeld()
	if err := s.out.Flush(); err != nil {
		return spoolError(err)
	}
	file := io.NewSectionReader(s.file, 0, s.size())
	var data []byte
	var batch []Record
	for _, run := range s.runs {
		data = slices.Grow(data[:0], run.bytes)[:run.bytes]
		if _, err := io.ReadFull(file, data); err != nil {
			return spoolError(err)
		}
		batch = run.unpack(slices.Grow(batch[:0], run.records), data)
		if err := t.produce(ctx, batch); err != nil {
			return explainRecreated(err, run.topic)
		}
	}
	return nil
}

func (t *Tx) dropHeld() {
	if t.held != nil {
		t.held.close()
		t.held = nil
	}
}

// explainRecreated keeps ErrStalePlan from coming out: the rows cannot be made again.
func explainRecreated(err error, topic string) error {
	if errors.Is(err, kafka.ErrStalePlan) {
		return sqlerr.TxAborted.New("topic %q was deleted and created again during the transaction", topic).WithHint("roll back and run it again")
	}
	return err
}

func spoolError(err error) error {
	return sqlerr.File.New("cannot keep the rows until the commit: %w", err).WithHint("give the gateway a TMPDIR that has room")
}

func newSpool(disk *Disk) (*spool, error) {
	file, err := tempfile.New("kafkasql-copy-")
	if err != nil {
		return nil, spoolError(err)
	}
	return &spool{disk: disk, file: file, out: bufio.NewWriterSize(file, spoolBuffer)}, nil
}

func (s *spool) size() (bytes int64) {
	for _, run := range s.runs {
		bytes += int64(run.bytes)
	}
	return bytes
}

func (s *spool) close() {
	_ = s.file.Close()
	s.disk.used.Add(-s.size())
}

func (s *spool) runFor(r *Record) *spoolRun {
	if n := len(s.runs); n > 0 {
		last := &s.runs[n-1]
		if last.topic == r.Topic && last.topicID == r.TopicID && last.records < spoolRunRecords && last.bytes < spoolRunBytes {
			return last
		}
	}
	s.runs = append(s.runs, spoolRun{topic: r.Topic, topicID: r.TopicID, lastPartition: -1})
	return &s.runs[len(s.runs)-1]
}

func (s *spool) add(run *spoolRun, r *Record) error {
	packed := pack(s.out.AvailableBuffer(), r)
	run.records++
	run.bytes += len(packed)
	if s.disk.used.Add(int64(len(packed))) > s.disk.Limit {
		return sqlerr.Limit.New("the copied rows that wait for a commit would take over %d bytes of disk", s.disk.Limit).
			WithCode("53100").WithHint("copy and commit fewer rows at a time, or raise --max-copy-disk")
	}
	if _, err := s.out.Write(packed); err != nil {
		return spoolError(err)
	}
	return nil
}

// absent stands for a nil slice's length, and for the zero time.
const absent = -1

func pack(dst []byte, r *Record) []byte {
	nanos := int64(absent)
	if !r.Timestamp.IsZero() {
		nanos = r.Timestamp.UnixNano()
	}
	dst = binary.AppendVarint(dst, nanos)
	dst = binary.AppendVarint(dst, int64(r.Partition))
	dst = packBytes(dst, r.Key)
	dst = packBytes(dst, r.Value)
	dst = binary.AppendVarint(dst, int64(len(r.Headers)))
	for _, h := range r.Headers {
		dst = append(binary.AppendVarint(dst, int64(len(h.Key))), h.Key...)
		dst = packBytes(dst, h.Value)
	}
	return dst
}

func packBytes(dst, b []byte) []byte {
	if b == nil {
		return binary.AppendVarint(dst, absent)
	}
	return append(binary.AppendVarint(dst, int64(len(b))), b...)
}

// unpack appends the run's records, which point into data.
func (run *spoolRun) unpack(dst []Record, data unpacker) []Record {
	for range run.records {
		r := Record{Topic: run.topic, TopicID: run.topicID}
		if nanos := data.number(); nanos != absent {
			r.Timestamp = time.Unix(0, nanos)
		}
		r.Partition = int32(data.number())
		r.Key = data.bytes()
		r.Value = data.bytes()
		for range data.number() {
			key := string(data.bytes())
			r.Headers = append(r.Headers, records.Header{Key: key, Value: data.bytes()})
		}
		dst = append(dst, r)
	}
	return dst
}

// unpacker is what is left of a run's bytes.
type unpacker []byte

func (u *unpacker) number() int64 {
	n, size := binary.Varint(*u)
	*u = (*u)[size:]
	return n
}

func (u *unpacker) bytes() []byte {
	size := u.number()
	if size == absent {
		return nil
	}
	b := (*u)[:size:size]
	*u = (*u)[size:]
	return b
}
