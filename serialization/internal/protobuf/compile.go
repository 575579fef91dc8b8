// Package protobuf reads and writes Protocol Buffers, by a schema from the
// registry or from a .proto file.
//
// protocompile parses the schemas. Messages are read straight from the wire,
// since dynamicpb builds every field of every message; the tests hold the two
// against each other.
package protobuf

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/typed"
)

// File is a compiled .proto file.
type File struct {
	name     string
	desc     protoreflect.FileDescriptor
	messages map[protoreflect.FullName]*Message
	// entriesCount says that the types made up for map fields have a place in
	// message indexes, as they do for a producer that registered a descriptor.
	// Java counts only the messages that a text declares.
	entriesCount bool
}

// Compile compiles the file of that name. read gives its text and that of its
// imports, or a base64 descriptor as some clients register. The imports that a
// registry has built in need not be among them.
func Compile(ctx context.Context, name string, read func(name string) (string, error)) (*File, error) {
	f := &File{name: name, messages: map[protoreflect.FullName]*Message{}}
	compiler := protocompile.Compiler{MaxParallelism: 1}
	compiler.Resolver = protocompile.WithStandardImports(protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
		text, err := read(path)
		if err != nil {
			text = builtIn(path)
			if text == "" {
				return protocompile.SearchResult{}, err
			}
		}
		found, err := sourceOf(path, text)
		if path == name {
			f.entriesCount = found.Proto != nil
		}
		return found, err
	}))
	files, err := compiler.Compile(ctx, name)
	if err != nil {
		return nil, err
	}
	f.desc = files[0]
	if f.desc.Messages().Len() == 0 {
		return nil, errors.New("it defines no message")
	}
	f.addAll(f.desc.Messages())
	return f, nil
}

func sourceOf(path, text string) (found protocompile.SearchResult, err error) {
	desc := new(descriptorpb.FileDescriptorProto)
	if raw, err := base64.StdEncoding.DecodeString(text); err == nil && len(raw) > 0 && proto.Unmarshal(raw, desc) == nil {
		desc.Name, found.Proto = &path, desc
		nameForJSON(desc.MessageType)
		return found, nil
	}
	if !strings.Contains(text, "map_entry") {
		return protocompile.SearchResult{Source: strings.NewReader(text)}, nil
	}
	// Java registers a map as its entry type spelled out, which a compiler accepts
	// only in a descriptor.
	tree, err := parser.Parse(path, strings.NewReader(text), reporter.NewHandler(nil))
	if err != nil {
		return found, err
	}
	parsed, err := parser.ResultFromAST(tree, false, reporter.NewHandler(nil))
	if err != nil {
		return found, err
	}
	desc = parsed.FileDescriptorProto()
	if markEntries(desc.MessageType) {
		return protocompile.SearchResult{Proto: desc}, nil
	}
	return protocompile.SearchResult{Source: strings.NewReader(text)}, nil
}

// nameForJSON fills in what Python's descriptors lack and the compiler requires
// to be distinct.
func nameForJSON(messages []*descriptorpb.DescriptorProto) {
	for _, m := range messages {
		for _, f := range m.Field {
			f.JsonName = f.Name
		}
		nameForJSON(m.NestedType)
	}
}

func markEntries(messages []*descriptorpb.DescriptorProto) (found bool) {
	for _, m := range messages {
		if slices.ContainsFunc(m.GetOptions().GetUninterpretedOption(), func(o *descriptorpb.UninterpretedOption) bool {
			return o.Name[0].GetNamePart() == "map_entry" && o.GetIdentifierValue() == "true"
		}) {
			m.Options, found = &descriptorpb.MessageOptions{MapEntry: new(true)}, true
		}
		found = markEntries(m.NestedType) || found
	}
	return found
}

func (f *File) addAll(list protoreflect.MessageDescriptors) {
	for i := range list.Len() {
		f.add(list.Get(i))
		f.addAll(list.Get(i).Messages())
	}
}

// Message returns the file's message of that name, or its first for "".
func (f *File) Message(name string) (*Message, error) {
	if name == "" {
		return f.messages[f.desc.Messages().Get(0).FullName()], nil
	}
	full, err := typed.PickType(f.Names(), name, f.name)
	return f.messages[protoreflect.FullName(full)], err
}

// Names lists the messages that the file itself defines.
func (f *File) Names() (names []string) {
	for full, m := range f.messages {
		if m.desc.ParentFile().Path() == f.name && !m.desc.IsMapEntry() {
			names = append(names, string(full))
		}
	}
	slices.Sort(names)
	return names
}

// indexed lists the messages among which a message index counts.
func (f *File) indexed(list protoreflect.MessageDescriptors) (counted []protoreflect.MessageDescriptor) {
	for i := range list.Len() {
		if f.entriesCount || !list.Get(i).IsMapEntry() {
			counted = append(counted, list.Get(i))
		}
	}
	return counted
}

// ReadIndexes reads the message indexes that follow a schema id, and returns the
// message that they lead to and how many bytes they took.
func (f *File) ReadIndexes(data []byte) (m *Message, size int, err error) {
	count, size := binary.Varint(data)
	if size <= 0 || count < 0 || count > format.MaxDepth {
		return nil, 0, sqlerr.BadMessage.New("invalid Protobuf: the schema id is not followed by message indexes")
	}
	list := f.desc.Messages()
	found := list.Get(0)
	for range count {
		index, n := binary.Varint(data[size:])
		if n <= 0 || index < 0 || index >= int64(list.Len()) {
			return nil, 0, sqlerr.BadMessage.New("invalid Protobuf: the message index is not in its schema")
		}
		if counted := f.indexed(list); index < int64(len(counted)) {
			found = counted[index]
		} else {
			found = list.Get(int(index)) // the producer counted map entries after all
		}
		list, size = found.Messages(), size+n
	}
	return f.messages[found.FullName()], size, nil
}

// AppendIndexes is the inverse of ReadIndexes.
func (f *File) AppendIndexes(dst []byte, m *Message) []byte {
	var path []int
	for at := m.desc; at != nil; {
		siblings := f.desc.Messages()
		parent, nested := at.Parent().(protoreflect.MessageDescriptor)
		if nested {
			siblings = parent.Messages()
		}
		path, at = append(path, slices.Index(f.indexed(siblings), at)), parent
	}
	if len(path) == 1 && path[0] == 0 {
		return append(dst, 0)
	}
	dst = binary.AppendVarint(dst, int64(len(path)))
	for _, index := range slices.Backward(path) {
		dst = binary.AppendVarint(dst, int64(index))
	}
	return dst
}

// builtIn returns the text of an import that a registry knows without a
// reference, or "". Those under google/protobuf come with the compiler.
func builtIn(path string) string {
	body, ok := builtIns[strings.TrimSuffix(path, ".proto")]
	if !ok {
		return ""
	}
	pkg := strings.ReplaceAll(path[:strings.LastIndexByte(path, '/')], "/", ".")
	return fmt.Sprintf(`syntax = "proto3"; package %s; %s`, pkg, body)
}
