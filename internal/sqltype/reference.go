package sqltype

import "github.com/kafkasql/kafkasql/internal/pgoid"

// A reference is an OID that is written and shown as its object's name.
const (
	RegClass     uint32 = 2205
	RegType      uint32 = 2206
	RegNamespace uint32 = 4089
	RegRole      uint32 = 4096
)

var references = map[string]uint32{
	"regclass": RegClass, "regtype": RegType, "regnamespace": RegNamespace, "regrole": RegRole,
	"regproc": pgoid.RegProc, "regprocedure": pgoid.RegProc,
}

// ReferenceNamed returns the OID of a type such as regclass, or 0.
func ReferenceNamed(name string) uint32 { return references[name] }

// IsReference reports whether t, or its element, is a type such as regclass.
func (t Type) IsReference() bool {
	return t.OID == RegClass || t.OID == RegType || t.OID == RegNamespace || t.OID == RegRole || t.OID == pgoid.RegProc
}
