package protobuf

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/schema"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
)

// mapping is Protobuf without a registry.
type mapping struct {
	src     format.Source
	columns []schema.Column
	message *Message
	// sources has the text of each file that was read, by its name.
	sources map[string]string
}

// Open reads bare messages of a type in the .proto file at SchemaPath.
func Open(ctx context.Context, src format.Source) (format.Mapping, error) {
	m := &mapping{src: src, sources: map[string]string{}}
	file, err := m.load(ctx, cmp.Or(src.Location, filepath.Dir(src.SchemaPath)), src.SchemaPath)
	if err != nil {
		return nil, cmp.Or[error](ctx.Err(), sqlerr.File.New("cannot use %s as a Protobuf schema: %w", filepath.Base(src.SchemaPath), err))
	}
	if m.message, err = file.Message(src.MessageType); err != nil {
		return nil, err
	}
	m.src.Format, m.src.Sample = "Protobuf", nil
	m.columns, err = typed.Table(src, m.message)
	return m, err
}

// load looks for imports from the top of location, and then beside the file. It
// reads nothing outside location.
func (m *mapping) load(ctx context.Context, location, path string) (*File, error) {
	name, err := filepath.Rel(location, path)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(location)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return Compile(ctx, filepath.ToSlash(name), func(imported string) (string, error) {
		text, err := root.ReadFile(imported)
		if err != nil {
			text, err = root.ReadFile(filepath.Join(filepath.Dir(name), imported))
		}
		m.sources[imported] = string(text)
		return string(text), err
	})
}

func (m *mapping) Basis() string { return fmt.Sprintf("%q", m.sources) }

func (m *mapping) Describe() format.Description {
	return format.Description{Options: m.src.Options, Columns: m.columns, Declared: true, DecodesEmpty: true}
}

func (m *mapping) NewDecoder(w format.Want) format.Decoder {
	return m.message.NewDecoder(typed.Project(m.src, m.columns, w))
}

func (m *mapping) NewEncoder(_ context.Context, columns []schema.Column) (format.Encoder, error) {
	return typed.NewEncoder(columns, m.message.Encode)
}
