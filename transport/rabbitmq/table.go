package rabbitmq

import "encoding/binary"

// maxDepth is below the 32 levels of tables and arrays that the client can read.
const maxDepth = 30

// fixedBytes gives the size of each type of value that has no length of its own.
var fixedBytes = map[byte]int{
	'V': 0, 't': 1, 'b': 1, 'B': 1, 's': 2, 'u': 2, 'I': 4, 'i': 4, 'f': 4, 'D': 5, 'l': 8, 'd': 8, 'T': 8,
}

// isReadable reports whether the client can read an encoded table, whose values are
// named, or an array.
func isReadable(values []byte, named bool, depth int) bool {
	ok := depth <= maxDepth
	for count := 1; ok && len(values) > 0; count++ {
		if named {
			values, ok = skipShortString(values)
		}
		if !ok || len(values) == 0 || count > maxHeaders {
			return false
		}
		values, ok = skipValue(values[0], values[1:], depth)
	}
	return ok
}

func skipValue(kind byte, data []byte, depth int) (rest []byte, ok bool) {
	switch kind {
	case 'S', 'x':
		_, rest, ok = cutLong(data)
		return rest, ok
	case 'F', 'A':
		inner, rest, ok := cutLong(data)
		return rest, ok && isReadable(inner, kind == 'F', depth+1)
	}
	size, known := fixedBytes[kind]
	if !known || len(data) < size {
		return nil, false
	}
	return data[size:], true
}

func skipShortString(data []byte) (rest []byte, ok bool) {
	if len(data) == 0 || len(data) <= int(data[0]) {
		return nil, false
	}
	return data[1+int(data[0]):], true
}

// cutLong splits off a value that begins with its length.
func cutLong(data []byte) (value, rest []byte, ok bool) {
	if len(data) < 4 || int64(len(data)-4) < int64(binary.BigEndian.Uint32(data)) {
		return nil, nil, false
	}
	end := 4 + int(binary.BigEndian.Uint32(data))
	return data[4:end], data[end:], true
}

func withLength(value []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(value))), value...)
}
