package storage

import (
	"context"
	"strings"
)

// SQL is a statement, or part of one, with a ? for each argument. Users' text
// only ever appears among the arguments.
type SQL struct {
	Text string
	Args []any
	// Routine means that the statement is worth preparing.
	Routine bool
}

// Routinely marks a whole statement that runs all the time, and that one plan suits
// whatever its arguments and the sizes of its tables.
func (s SQL) Routinely() SQL {
	s.Routine = true
	return s
}

// Q binds args to the ? marks in text. An argument that is itself SQL is spliced
// in place of its mark.
func Q(text string, args ...any) SQL {
	var built strings.Builder
	built.Grow(len(text))
	bound := make([]any, 0, len(args))
	for _, arg := range args {
		before, after, _ := strings.Cut(text, "?")
		built.WriteString(before)
		text = after
		if part, ok := arg.(SQL); ok {
			built.WriteString(part.Text)
			bound = append(bound, part.Args...)
		} else {
			built.WriteByte('?')
			bound = append(bound, arg)
		}
	}
	built.WriteString(text)
	return SQL{Text: built.String(), Args: bound}
}

// Join concatenates parts with a separator between them.
func Join(separator string, parts []SQL) SQL {
	texts := make([]string, len(parts))
	var args []any
	for i, part := range parts {
		texts[i] = part.Text
		args = append(args, part.Args...)
	}
	return SQL{Text: strings.Join(texts, separator), Args: args}
}

// Column is one column of a set of rows that is sent to the database. Exactly
// one of its slices is set.
type Column struct {
	Name  string
	Ints  []int64
	Texts []string
	Blobs [][]byte
	// Wrap, if set, turns a value into what an Insert stores.
	Wrap func(SQL) SQL
}

// Wrapped returns the expression that an Insert stores for a value.
func (c Column) Wrapped(value SQL) SQL {
	if c.Wrap == nil {
		return value
	}
	return c.Wrap(value)
}

func (c Column) wrap(wrap func(SQL) SQL) Column {
	c.Wrap = wrap
	return c
}

// Len returns the number of rows.
func (c Column) Len() int { return len(c.Ints) + len(c.Texts) + len(c.Blobs) }

// Value returns one row's value, as a statement's argument.
func (c Column) Value(row int) any {
	switch {
	case c.Ints != nil:
		return c.Ints[row]
	case c.Texts != nil:
		return c.Texts[row]
	default:
		return c.Blobs[row]
	}
}

// Values returns the whole slice, as a statement's argument.
func (c Column) Values() any {
	switch {
	case c.Ints != nil:
		return c.Ints
	case c.Texts != nil:
		return c.Texts
	default:
		return c.Blobs
	}
}

func ints[T any](name string, rows []T, value func(*T) int64) Column {
	return Column{Name: name, Ints: pluck(rows, value)}
}

func texts[T any](name string, rows []T, value func(*T) string) Column {
	return Column{Name: name, Texts: pluck(rows, value)}
}

func blobs[T any](name string, rows []T, value func(*T) []byte) Column {
	return Column{Name: name, Blobs: pluck(rows, value)}
}

func pluck[T, V any](rows []T, value func(*T) V) []V {
	values := make([]V, len(rows))
	for i := range rows {
		values[i] = value(&rows[i])
	}
	return values
}

// ScanOne scans the statement's row, and reports whether there was one.
func ScanOne(ctx context.Context, q Querier, statement SQL, into ...any) (found bool, err error) {
	err = q.Query(ctx, statement, func(row Row) error {
		found = true
		return row.Scan(into...)
	})
	return found, err
}

// collect returns one T per row; fields says where a row's columns go.
func collect[T any](ctx context.Context, q Querier, statement SQL, fields func(*T) []any) ([]T, error) {
	var all []T
	err := q.Query(ctx, statement, func(row Row) error {
		all = append(all, *new(T))
		return row.Scan(fields(&all[len(all)-1])...)
	})
	return all, err
}

func collectInts(ctx context.Context, q Querier, statement SQL) ([]int64, error) {
	return collect(ctx, q, statement, func(n *int64) []any { return []any{n} })
}

func scanInt(ctx context.Context, q Querier, statement SQL) (n int64, err error) {
	_, err = ScanOne(ctx, q, statement, &n)
	return n, err
}

// execFenced runs a write whose condition is the caller's right to make it. The write
// must change its row.
func execFenced(ctx context.Context, q Querier, statement SQL) error {
	written, err := q.Exec(ctx, statement)
	if err == nil && written == 0 {
		return ErrFenced
	}
	return err
}

// execAll runs statements in order, up to the first that fails.
func execAll(ctx context.Context, q Querier, statements ...SQL) error {
	for _, statement := range statements {
		if _, err := q.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}
