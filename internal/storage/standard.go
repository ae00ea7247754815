package storage

import (
	"context"
	"strings"
)

// Standard implements [Statements] for PostgreSQL and SQLite.
type Standard struct{}

// Insert implements [Statements].
func (Standard) Insert(dialect Dialect, table string, columns []Column) SQL {
	values := pluck(columns, func(c *Column) SQL { return c.Wrapped(Q(c.Name)) })
	return Q(`INSERT INTO `+table+` (`+Names(columns)+`) SELECT ? FROM (?) AS given`, Join(", ", values), dialect.Rows(columns...))
}

// Names lists the columns' names.
func Names(columns []Column) string {
	return strings.Join(pluck(columns, func(c *Column) string { return c.Name }), ", ")
}

// StatementBytes implements [Statements], well below either database's limit.
func (Standard) StatementBytes() int { return 128 << 20 }

// CheckPayload implements [Statements].
func (Standard) CheckPayload(context.Context, Querier, int) error { return nil }

// insertFrom ends in a WHERE, without which SQLite takes ON for part of a join.
func insertFrom(table, columns string, rows, onConflict SQL) SQL {
	return Q(`INSERT INTO `+table+` (`+columns+`) SELECT * FROM (?) AS given WHERE true ON CONFLICT ?`, rows, onConflict)
}

// InsertNew implements [Statements].
func (Standard) InsertNew(table, columns string, values SQL) SQL {
	return Q(`INSERT INTO `+table+` (`+columns+`) VALUES (?) ON CONFLICT DO NOTHING`, values)
}

// InsertNewIf implements [Statements].
func (Standard) InsertNewIf(table, columns string, values, condition SQL) SQL {
	return Q(`INSERT INTO `+table+` (`+columns+`) SELECT ? WHERE ? ON CONFLICT DO NOTHING`, values, condition)
}

// InsertNewKeys implements [Statements].
func (Standard) InsertNewKeys(ctx context.Context, tx Querier, table, key, columns string, rows SQL, each func(Row) error) error {
	return tx.Query(ctx, insertFrom(table, columns, rows, Q(`DO NOTHING RETURNING `+key)), each)
}

// Upsert implements [Statements].
func (Standard) Upsert(table, key, columns string, rows SQL, assignments string) SQL {
	return insertFrom(table, columns, rows, Q(`(`+key+`) DO UPDATE SET `+assignments))
}

// Delete implements [Statements].
func (Standard) Delete(ctx context.Context, tx Querier, table, _ string, where SQL) (int64, error) {
	return tx.Exec(ctx, Q(`DELETE FROM `+table+` AS l WHERE ?`, where))
}

// Nested implements [Statements].
func (Standard) Nested(_ context.Context, _ Querier, query SQL) (SQL, error) { return query, nil }

// Bound implements [Statements].
func (Standard) Bound(_ context.Context, _ Querier, query SQL) (prefix, value SQL, err error) {
	return Q(`WITH bound (value) AS (?)`, query), Q(`(SELECT value FROM bound)`), nil
}

// Timed implements [Statements].
func (Standard) Timed(route SQL) SQL { return Q(`h.route = ? AND h.due_at IS NOT NULL`, route) }

// SameKey implements [Statements] with a range. Given an equality, a planner whose
// statistics show one huge key prefers to walk the primary key, and then reads all of
// that key's rows for every other key.
func (Standard) SameKey(column string, key SQL) SQL { return Q(column+` BETWEEN ? AND ?`, key, key) }

// UsingIndex implements [Statements].
func (Standard) UsingIndex(string) string { return "" }
