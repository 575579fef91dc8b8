package function

import (
	"bytes"
	"iter"

	"github.com/kafkasql/kafkasql/internal/batch"
	"github.com/kafkasql/kafkasql/internal/jsonwalk"
	"github.com/kafkasql/kafkasql/internal/sqltype"
)

// An array is a TEXT value: a JSON array of nulls and strings, each the AppendText
// of an element. A member is an element in that form.

var arrayTable = []row{
	{"'array of'(T?...) T[] nulls", arrayOf},
	{"'array element'(T[], bigint) T", subscript},
	{"'array slice'(T[], bigint, bigint) T[]", slice},
	{"'array key'(T[]) bytea", arrayKey},
	{"'array numbered'(T[]) #T[]", numberElements},
	{"'record x'(#T) T", func(c *Call, a []value) (value, error) { return decodeMember(elementAt(a[0].Bytes, 0), c.element) }},
	{"'record n'(#T) bigint", func(_ *Call, a []value) (value, error) { return decodeMember(elementAt(a[0].Bytes, 1), batch.Bigint) }},
	{"cardinality(T[]) bigint", func(_ *Call, a []value) (value, error) { return batch.OfInt(jsonwalk.Length(a[0].Bytes)), nil }},
	{"array_length array_upper(T[], bigint) bigint", upperBound},
	{"array_lower(T[], bigint) bigint", lowerBound},
	{"|| array_cat(T[], T[]) T[] nulls", concatArrays},
	{"|| array_append(T[], T) T[] nulls", appendElement},
	{"|| array_prepend(T, T[]) T[] nulls", prependElement},
	{"@>(T[], T[]) boolean", arrayContains},
	{"<@(T[], T[]) boolean", swapped(arrayContains)},
	{"&&(T[], T[]) boolean", arraysOverlap},
	{"array_position(T[], T) bigint nulls", arrayPosition},
	{"array_remove(T[], T) T[] nulls", arrayRemove},
	{"array_to_string(T[], text, text?) text nulls", arrayToString},
	{"string_to_array(text, text, text?) text[] nulls", splitText},
}

// ArrayOf returns the array of some values.
func ArrayOf(elements []batch.Value) batch.Value {
	b := builder{out: []byte("[")}
	for _, element := range elements {
		b.addElement(element)
	}
	return value{Type: batch.Text, Bytes: append(b.out, ']')}
}

// ArrayOfVector returns the array of a vector's rows.
func ArrayOfVector(elements *batch.Vector) batch.Value {
	b := builder{out: []byte("[")}
	for i := range elements.Len() {
		b.addElement(elements.Value(i))
	}
	return value{Type: batch.Text, Bytes: append(b.out, ']')}
}

// Elements is the inverse of ArrayOf. The elements may share memory with the array.
func Elements(array batch.Value, of batch.Type) ([]batch.Value, error) {
	var elements []value
	for element, err := range EachElement(array, of) {
		if err != nil {
			return nil, err
		}
		elements = append(elements, element)
	}
	return elements, nil
}

// OnElements makes of a function of one value a function of an array.
func OnElements(f *Function) *Function {
	from := f.Arg(0)
	run := func(c *Call, a []value) (value, error) {
		b := c.build("[")
		var arg [1]value
		for element := range b.elements(a[0], from.Held()) {
			if !element.Null {
				var err error
				arg[0] = element
				element, err = f.Run(c, arg[:])
				b.ok(err)
			}
			b.addElement(element)
		}
		return b.array()
	}
	return &Function{Name: "each " + f.Name, Args: []sqltype.Type{from.ArrayOf()}, Result: f.Result.ArrayOf(), Run: run}
}

// EachElement yields an array's elements one at a time.
func EachElement(array batch.Value, of batch.Type) iter.Seq2[batch.Value, error] {
	return func(yield func(value, error) bool) {
		for member := range members(array) {
			if !yield(decodeMember(member, of)) {
				return
			}
		}
	}
}

// members yields none for NULL.
func members(array value) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		if array.Null {
			return
		}
		for _, member := range jsonwalk.Members(array.Bytes, '[') {
			if !yield(member) {
				return
			}
		}
	}
}

// decodeMember gives NULL for no member.
func decodeMember(member []byte, t batch.Type) (value, error) {
	switch {
	case member == nil || string(member) == "null":
		return batch.NullOf(t), nil
	case t.Storage() == batch.InBytes && t != batch.Bytea:
		return value{Type: t, Bytes: jsonwalk.Unquote(member)}, nil
	}
	return batch.Parse(t, jsonwalk.Unquote(member))
}

// elements yields those of an array until the builder fails.
func (b *builder) elements(array value, of batch.Type) iter.Seq[value] {
	return func(yield func(value) bool) {
		for member := range members(array) {
			if len(member) > small && !b.ok(b.call.ask(int64(cap(b.out)+textCopies*len(member)))) {
				return
			}
			element, err := decodeMember(member, of)
			if !b.ok(err) || !yield(element) {
				return
			}
		}
	}
}

// weighElements asks for what memo i takes if it has an entry for each element.
func (c *Call) weighElements(i int, array []byte) error {
	const entryBytes = 160
	return c.weigh(i, 3*int64(len(array))+entryBytes*jsonwalk.Length(array))
}

// rememberElements is Elements, kept in memo i.
func (c *Call) rememberElements(i int, array value, of batch.Type) ([]value, error) {
	return remember(c, i, array.Bytes, func(text []byte) ([]value, error) {
		if err := c.weighElements(i, text); err != nil {
			return nil, err
		}
		return Elements(value{Bytes: bytes.Clone(text)}, of)
	})
}

func arrayOf(c *Call, elements []value) (value, error) {
	b := c.build("[")
	for _, element := range elements {
		b.addElement(element)
	}
	return b.array()
}

func subscript(c *Call, a []value) (value, error) {
	// An element that is further in is looked up in a memo, or a loop over them would be quadratic.
	const near = 64
	place := a[1].Int
	if place < 1 {
		return batch.NullOf(c.element), nil
	}
	if place <= near {
		return decodeMember(elementAt(a[0].Bytes, place-1), c.element)
	}
	elements, err := c.rememberElements(0, a[0], c.element)
	if place > int64(len(elements)) {
		return batch.NullOf(c.element), err
	}
	return elements[place-1], nil
}

func slice(c *Call, a []value) (value, error) {
	b, place := c.build("["), int64(0)
	for member := range members(a[0]) {
		place++
		if place >= a[1].Int && place <= a[2].Int {
			b.addMember(member)
		}
	}
	return b.array()
}

func numberElements(c *Call, a []value) (value, error) {
	b, place := c.build("["), int64(0)
	for element := range b.elements(a[0], batch.Text) {
		place++
		record, err := arrayOf(c, []value{element, batch.OfInt(place)})
		b.ok(err)
		b.addElement(record)
	}
	return b.array()
}

func upperBound(_ *Call, a []value) (value, error) {
	length := jsonwalk.Length(a[0].Bytes)
	return value{Type: batch.Bigint, Int: length, Null: length == 0 || a[1].Int != 1}, nil
}

func lowerBound(c *Call, a []value) (value, error) {
	bound, err := upperBound(c, a)
	bound.Int = 1
	return bound, err
}

func (b *builder) addMembers(array value) {
	for member := range members(array) {
		b.addMember(member)
	}
}

func concatArrays(c *Call, a []value) (value, error) {
	if a[0].Null {
		return a[1], nil
	}
	b := c.build("[")
	b.addMembers(a[0])
	b.addMembers(a[1])
	return b.array()
}

func appendElement(c *Call, a []value) (value, error) {
	b := c.build("[")
	b.addMembers(a[0])
	b.addElement(a[1])
	return b.array()
}

func prependElement(c *Call, a []value) (value, error) {
	b := c.build("[")
	b.addElement(a[0])
	b.addMembers(a[1])
	return b.array()
}

// appendKey appends bytes that compare as the value does, with NULL last.
func appendKey(dst []byte, v value) []byte {
	one := batch.Vector{
		Type: v.Type, Nulls: []bool{v.Null}, Ints: []int64{v.Int}, Nanos: []int32{v.Nanos},
		Floats: []float64{v.Float}, Ends: []int{len(v.Bytes)}, Data: v.Bytes,
	}
	return one.AppendKey(dst, 0)
}

var nullKey = string(appendKey(nil, value{Null: true}))

func arrayKey(c *Call, a []value) (value, error) {
	const fixedBytes = 17
	b := c.build("")
	for element := range b.elements(a[0], c.element) {
		if b.room(2*len(element.Bytes) + fixedBytes) {
			b.out = appendKey(b.out, element)
		}
	}
	return b.done(batch.Bytea, "")
}

// places gives the first place of each element, by its key. It is kept in memo i.
func (c *Call) places(i int, array value) (map[string]int64, error) {
	return remember(c, i, array.Bytes, func(text []byte) (map[string]int64, error) {
		if err := c.weighElements(i, text); err != nil {
			return nil, err
		}
		places, place := map[string]int64{}, int64(0)
		for element, err := range EachElement(array, c.element) {
			if err != nil {
				return nil, err
			}
			place++
			c.buf = appendKey(c.buf[:0], element)
			if places[string(c.buf)] == 0 {
				places[string(c.buf)] = place
			}
		}
		return places, nil
	})
}

// shared counts the distinct elements of a[1], and those of them that are in a[0]. NULL is in no array.
func (c *Call) shared(a []value) (shared, all int, err error) {
	shorter, err := c.places(0, a[0])
	if err != nil {
		return 0, 0, err
	}
	longer, err := c.places(1, a[1])
	all = len(longer)
	if len(shorter) > len(longer) {
		shorter, longer = longer, shorter
	}
	for key := range shorter {
		if key != nullKey && longer[key] > 0 {
			shared++
		}
	}
	return shared, all, err
}

func arrayContains(c *Call, a []value) (value, error) {
	shared, all, err := c.shared(a)
	return batch.OfBool(shared == all), err
}

func arraysOverlap(c *Call, a []value) (value, error) {
	shared, _, err := c.shared(a)
	return batch.OfBool(shared > 0), err
}

func arrayPosition(c *Call, a []value) (value, error) {
	if a[0].Null {
		return batch.NullOf(batch.Bigint), nil
	}
	places, err := c.places(0, a[0])
	if err == nil {
		err = c.reserve(2, len(a[1].Bytes))
	}
	if err != nil {
		return value{}, err
	}
	c.buf = appendKey(c.buf[:0], a[1])
	place, found := places[string(c.buf)]
	return value{Type: batch.Bigint, Int: place, Null: !found}, nil
}

func arrayRemove(c *Call, a []value) (value, error) {
	if a[0].Null {
		return a[0], nil
	}
	b := c.build("[")
	for element := range b.elements(a[0], c.element) {
		if element.Null != a[1].Null || !element.Null && batch.Compare(element, a[1]) != 0 {
			b.addElement(element)
		}
	}
	return b.array()
}

func arrayToString(c *Call, a []value) (value, error) {
	if a[0].Null || a[1].Null {
		return batch.NullOf(batch.Text), nil
	}
	b, separator := c.build(""), string(a[1].Bytes)
	for element := range b.elements(a[0], c.element) {
		if element.Null && len(a) > 2 {
			element = a[2]
		}
		if element.Null {
			continue
		}
		b.separate(separator)
		if b.room(textSize(element)) {
			b.out = c.appendOutput(b.out, element)
		}
	}
	return b.done(batch.Text, "")
}

// splitText splits into characters at a NULL separator, and nowhere at an empty one.
func splitText(c *Call, a []value) (value, error) {
	if a[0].Null {
		return a[0], nil
	}
	b := c.build("[")
	add := func(piece []byte) bool {
		isNull := len(a) > 2 && !a[2].Null && bytes.Equal(piece, a[2].Bytes)
		b.addElement(value{Type: batch.Text, Bytes: piece, Null: isNull})
		return b.err == nil
	}
	switch {
	case len(a[0].Bytes) == 0:
	case a[1].Null:
		bytes.SplitSeq(a[0].Bytes, nil)(add)
	case len(a[1].Bytes) == 0:
		add(a[0].Bytes)
	default:
		bytes.SplitSeq(a[0].Bytes, a[1].Bytes)(add)
	}
	return b.array()
}
