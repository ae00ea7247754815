// Package query builds and runs SQL statements that every database can render.
//
// A statement's text names its parameters as @name and Waybill's tables as {waybill_log}:
//
//	query.Bind(`DELETE FROM {waybill_holds} WHERE route = @route AND @chosen`,
//		query.Args{"route": name, "chosen": condition})
//
// An argument that is itself [SQL] is spliced in. Any other is sent as a value, so users'
// text never becomes SQL. The store that runs the statement chooses the placeholders, and
// qualifies the tables with its schema.
//
// A parameter without an argument, or an argument without a parameter, fails the statement
// before it is sent. This package's tests also check every call in the repository for that.
package query

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Text is SQL written by a programmer. Constants convert to it by themselves, and string
// variables do not, which keeps users' text out of statements.
type Text string

// Args are a statement's arguments, by the names of its parameters.
type Args map[string]any

// SQL is a statement or part of one. The zero SQL is empty.
type SQL struct {
	parts   []part
	err     error
	routine bool
}

type partKind uint8

const (
	textPart partKind = iota
	tablePart
	valuePart
)

type part struct {
	kind  partKind
	text  Text
	value any
}

// New returns a statement that has no parameters.
func New(text Text) SQL { return Bind(text, nil) }

// Bind returns a statement with its arguments. A parameter may appear more than once. Two
// at signs in a row are left as they are, for MySQL's system variables.
func Bind(text Text, args Args) SQL {
	s := SQL{parts: make([]part, 0, 4*len(args)+1)}
	used := make([]Text, 0, 16)
	for rest := text; rest != ""; {
		literal, marker, name, after := cutMarker(rest)
		if rest = after; literal != "" {
			s.parts = append(s.parts, part{text: literal})
		}
		switch marker {
		case '{':
			s.parts = append(s.parts, part{kind: tablePart, text: name})
		case '@':
			arg, ok := args[string(name)]
			if !ok {
				return SQL{err: fmt.Errorf("the statement %.60q has no argument for @%s", text, name)}
			}
			if s.add(arg); !slices.Contains(used, name) {
				used = append(used, name)
			}
		}
	}
	if len(used) < len(args) {
		return SQL{err: fmt.Errorf("the statement %.60q uses %d of its %d arguments", text, len(used), len(args))}
	}
	return s
}

// cutMarker splits text around its first @name or {name}. The marker is zero if there is none.
func cutMarker(text Text) (before Text, marker byte, name, after Text) {
	for i := 0; i < len(text); i++ {
		if marker = text[i]; marker != '@' && marker != '{' {
			continue
		}
		end := i + 1
		for end < len(text) && isNameByte(text[end]) {
			end++
		}
		switch name = text[i+1 : end]; {
		case name == "":
			if marker == '@' && strings.HasPrefix(string(text[end:]), "@") {
				i++
			}
		case marker == '@':
			return text[:i], marker, name, text[end:]
		case strings.HasPrefix(string(text[end:]), "}"):
			return text[:i], marker, name, text[end+1:]
		}
	}
	return text, 0, "", ""
}

func isNameByte(b byte) bool { return b == '_' || 'a' <= b && b <= 'z' || '0' <= b && b <= '9' }

func (s *SQL) add(arg any) {
	if other, ok := arg.(SQL); ok {
		s.parts, s.err = append(s.parts, other.parts...), cmp.Or(s.err, other.err)
	} else {
		s.parts = append(s.parts, part{kind: valuePart, value: arg})
	}
}

// Value returns an expression that is one argument.
func Value(value any) SQL { return SQL{parts: []part{{kind: valuePart, value: value}}} }

// Cast returns an expression that is one argument of an SQL type.
func Cast(value any, to Text) SQL {
	return SQL{parts: []part{{text: "CAST("}, {kind: valuePart, value: value}, {text: " AS " + to + ")"}}}
}

// Values returns arguments separated by commas. One that is itself [SQL] is spliced in.
func Values(values ...any) SQL {
	s := SQL{parts: make([]part, 0, 2*len(values))}
	for i, value := range values {
		if i > 0 {
			s.parts = append(s.parts, part{text: ", "})
		}
		s.add(value)
	}
	return s
}

// In returns the condition that a column equals one of the texts, of which there must be some.
func In(column Text, texts []string) SQL {
	return Bind(column+` IN (@texts)`, Args{"texts": Values(Map(texts, func(text *string) any { return *text })...)})
}

// Table returns the name of one of Waybill's tables, as {name} does in a statement's text.
func Table(name Text) SQL { return SQL{parts: []part{{kind: tablePart, text: name}}} }

// Numbers writes integers as literals separated by commas.
func Numbers(numbers []int64) Text {
	var text []byte
	for i, number := range numbers {
		if i > 0 {
			text = append(text, ',')
		}
		text = strconv.AppendInt(text, number, 10)
	}
	return Text(text)
}

// Join concatenates parts with a separator between them.
func Join(separator Text, parts []SQL) SQL {
	size := len(parts)
	for _, other := range parts {
		size += len(other.parts)
	}
	s := SQL{parts: make([]part, 0, size)}
	for i, other := range parts {
		if i > 0 {
			s.parts = append(s.parts, part{text: separator})
		}
		s.parts, s.err = append(s.parts, other.parts...), cmp.Or(s.err, other.err)
	}
	return s
}

// Routine marks a whole statement as worth preparing: it runs all the time, and one plan
// suits it whatever its arguments and the sizes of its tables.
func (s SQL) Routine() SQL {
	s.routine = true
	return s
}

// IsRoutine reports whether [SQL.Routine] has marked the statement.
func (s SQL) IsRoutine() bool { return s.routine }
