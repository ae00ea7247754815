package storage

import "context"

// Dialect writes the few expressions that have no common spelling.
type Dialect interface {
	Statements
	// Now is the database's clock in microseconds since the Unix epoch.
	Now() SQL
	// Server is a number that a failover changes. A restart may change it too.
	Server() SQL
	// Instant converts an RFC 3339 text expression for the outbox's deliver_at.
	Instant(text SQL) SQL
	// Rows is a query that returns the given columns, of at most MaxRows rows.
	Rows(columns ...Column) SQL
	MaxRows() int
	// OneOf is true where the column equals one of the numbers.
	OneOf(column string, numbers []int64) SQL
	// Among is true where the column is among a query's results, which it looks
	// up one by one.
	Among(column string, query SQL) SQL
	// Match is true where the column matches the pattern, in which * stands for
	// any run of characters and everything else for itself.
	Match(column, pattern string) SQL
	// Outbox is a query for the outbox's n, deliver_at and [MessageColumns], with
	// the types that they have in the log.
	Outbox() SQL
}

// Statements is what PostgreSQL and SQLite spell alike, as [Standard] does, and
// MySQL otherwise.
type Statements interface {
	// Insert writes the columns' rows in order, each value through its column's Wrap.
	Insert(dialect Dialect, table string, columns []Column) SQL
	// StatementBytes is about how much one statement should carry.
	StatementBytes() int
	// CheckPayload refuses a payload that the server cannot receive, with an error that
	// wraps ErrInvalidMessage.
	CheckPayload(ctx context.Context, q Querier, size int) error
	// InsertNew writes one row unless its key is taken, and counts it only if it did.
	InsertNew(table, columns string, values SQL) SQL
	// InsertNewIf is InsertNew, but writes nothing unless the condition holds.
	InsertNewIf(table, columns string, values, condition SQL) SQL
	// InsertNewKeys writes those of a query's rows whose key is free, and calls each
	// with their keys. The query names its results after the columns.
	InsertNewKeys(ctx context.Context, tx Querier, table, key, columns string, rows SQL, each func(Row) error) error
	// Upsert writes a query's rows, and applies the assignments to those whose key is
	// taken. They name the stored row by its table and the new one as excluded, and
	// must not read a column that an earlier one has set.
	Upsert(table, key, columns string, rows SQL, assignments string) SQL
	// Delete removes the rows, under the alias l, for which a condition holds. It does
	// not wait for any other row. The key is the table's primary key.
	Delete(ctx context.Context, tx Querier, table, key string, where SQL) (int64, error)
	// Nested readies a query for numbers to stand in another statement's Among, which
	// may write the table that it reads. It may be run at once.
	Nested(ctx context.Context, q Querier, query SQL) (SQL, error)
	// Bound readies a query for one number that limits a scan. The statement begins
	// with the prefix, and may repeat the value. It may be run at once.
	Bound(ctx context.Context, q Querier, query SQL) (prefix, value SQL, err error)
	// SameKey is true where the column equals the key, in a form that is looked up in
	// the index on that column.
	SameKey(column string, key SQL) SQL
	// Timed is true for a route's holds, under the alias h, that have a due time. It is
	// looked up in waybill_holds_by_time, which passes over all others.
	Timed(route SQL) SQL
	// UsingIndex follows a table's alias, for a planner that must be told.
	UsingIndex(name string) string
}
