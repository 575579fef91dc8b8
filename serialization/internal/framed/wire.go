package framed

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/kafkasql/kafkasql/internal/sqlerr"
	"github.com/kafkasql/kafkasql/serialization/internal/format"
	"github.com/kafkasql/kafkasql/serialization/internal/protobuf"
	"github.com/kafkasql/kafkasql/serialization/registry"
)

// place is where a message names its schema.
type place uint8

const (
	nowhere place = iota
	// shortPrefix is a zero byte and an id of four bytes, before the payload.
	shortPrefix
	// longPrefix is Apicurio's, with an id of eight bytes.
	longPrefix
	// confluentHeader has a zero and an id of four bytes, or a one and a GUID.
	confluentHeader
	// Apicurio's headers have an id of eight bytes.
	globalHeader
	contentHeader
)

const (
	shortPrefixSize = 5
	longPrefixSize  = 9
	guidSize        = 16
)

func (p place) isPrefix() bool { return p == shortPrefix || p == longPrefix }

func (p place) prefixSize() int {
	switch p {
	case shortPrefix:
		return shortPrefixSize
	case longPrefix:
		return longPrefixSize
	}
	return 0
}

// numbering returns the kind of id that one of Apicurio's headers has, or "".
func (p place) numbering() registry.Numbering {
	switch p {
	case globalHeader:
		return registry.GlobalID
	case contentHeader:
		return registry.ContentID
	}
	return ""
}

// label is how a message names its schema. With neither id nor guid it is malformed.
type label struct {
	place place
	id    int
	guid  string // its bytes
	// messageType has Protobuf's indexes from Confluent's header, or the name from Apicurio's.
	messageType string
}

// prefixLabel returns the label at the start of a message, if it may have one.
func prefixLabel(message []byte) label {
	if len(message) < shortPrefixSize || message[0] != 0 {
		return label{}
	}
	l := label{place: shortPrefix, id: readID(message[1:shortPrefixSize])}
	if l.id == 0 && len(message) >= longPrefixSize {
		l = label{place: longPrefix, id: readID(message[1:longPrefixSize])}
	}
	if l.id == 0 {
		return label{}
	}
	return l
}

// readID returns 0 for a number that no registry has reached.
func readID(bytes []byte) int {
	var id uint64
	for _, b := range bytes {
		id = id<<8 | uint64(b)
	}
	if id > math.MaxInt32 {
		return 0
	}
	return int(id)
}

// headerNames are those of the values' headers, or of the keys'.
type headerNames struct{ confluent, global, content, messageType string }

var (
	valueHeaders = headerNames{"__value_schema_id", "apicurio.value.globalId", "apicurio.value.contentId", "apicurio.protobuf.type"}
	keyHeaders   = headerNames{"__key_schema_id", "apicurio.key.globalId", "apicurio.key.contentId", "apicurio.protobuf.type.key"}
)

func headersOf(src *format.Source) *headerNames {
	if src.Key {
		return &keyHeaders
	}
	return &valueHeaders
}

// find returns the header that has a message's id, and the one with Apicurio's name of its type.
func (n *headerNames) find(header func(name string) []byte) (p place, id, messageType []byte) {
	if header == nil {
		return nowhere, nil, nil
	}
	if id = header(n.confluent); id != nil {
		return confluentHeader, id, nil
	}
	if id = header(n.content); id != nil {
		return contentHeader, id, header(n.messageType)
	}
	if id = header(n.global); id != nil {
		return globalHeader, id, header(n.messageType)
	}
	return nowhere, nil, nil
}

// headerLabel reads what find returns.
func headerLabel(p place, id, messageType []byte) label {
	l := label{place: p, messageType: string(messageType)}
	switch {
	case p != confluentHeader:
		if len(id) == 8 {
			l.id = readID(id)
		}
	case len(id) >= shortPrefixSize && id[0] == 0:
		l.id, l.messageType = readID(id[1:shortPrefixSize]), string(id[shortPrefixSize:])
	case len(id) > guidSize && id[0] == 1:
		l.guid, l.messageType = string(id[1:1+guidSize]), string(id[1+guidSize:])
	}
	return l
}

// sampledLabel returns the label in the headers of the sample's message i.
func sampledLabel(src *format.Source, i int) label {
	return headerLabel(headersOf(src).find(func(name string) []byte { return src.Header(i, name) }))
}

func formatGUID(g string) string {
	return fmt.Sprintf("%x-%x-%x-%x-%x", g[:4], g[4:6], g[6:8], g[8:10], g[10:])
}

// nameTag is the tag of the one field of the message in which Apicurio names a Protobuf type.
const nameTag = 0x0a

// leadingName returns the name with which Apicurio starts a Protobuf payload, and the
// bytes that it takes, if the payload may have one.
func leadingName(payload []byte) (name []byte, size int) {
	outer, at := binary.Uvarint(payload)
	if at <= 0 || outer < 3 || outer > uint64(len(payload)-at) || payload[at] != nameTag {
		return nil, 0
	}
	size = at + int(outer)
	inner, n := binary.Uvarint(payload[at+1 : size])
	if n <= 0 || inner != outer-1-uint64(n) {
		return nil, 0
	}
	return payload[at+1+n : size], size
}

// appendName is the inverse of leadingName.
func appendName(dst []byte, name string) []byte {
	field := append(binary.AppendUvarint([]byte{nameTag}, uint64(len(name))), name...)
	return append(binary.AppendUvarint(dst, uint64(len(field))), field...)
}

// messageType finds the Protobuf type of a message, and how many bytes after the id name
// it. named says that they are a name, and not indexes.
func messageType(file *protobuf.File, l label, afterID []byte) (m *protobuf.Message, size int, named bool, err error) {
	if l.place == confluentHeader {
		if l.messageType == "" {
			m, err = file.Message("")
		} else {
			m, _, err = file.ReadIndexes([]byte(l.messageType))
		}
		return m, 0, false, err
	}
	if name, size := leadingName(afterID); name != nil {
		if m, err := namedType(file, string(name)); err == nil {
			return m, size, true, nil
		}
	}
	if l.place.isPrefix() {
		m, size, err = file.ReadIndexes(afterID)
		return m, size, false, err
	}
	m, err = namedType(file, l.messageType)
	return m, 0, true, err
}

// namedType finds a type by the name that Apicurio gives it, which lacks the package.
// "" is the first.
func namedType(file *protobuf.File, name string) (*protobuf.Message, error) {
	first, err := file.Message("")
	if name == "" || err != nil {
		return first, err
	}
	pkg, _ := splitName(first)
	for _, spelling := range []string{pkg + name, name} {
		if m, err := file.Message(spelling); err == nil {
			return m, nil
		}
	}
	return nil, sqlerr.BadMessage.New("the message's schema has no type %.100q", name)
}

// splitName cuts a type's full name after its last dot.
func splitName(m *protobuf.Message) (scope, own string) {
	at := strings.LastIndexByte(m.Name(), '.') + 1
	return m.Name()[:at], m.Name()[at:]
}
