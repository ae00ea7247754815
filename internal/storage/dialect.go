package storage

import (
	"context"

	"github.com/waybill/waybill/internal/query"
)

// Dialect writes the few expressions that differ between databases.
type Dialect interface {
	Statements
	// Now is the database's clock in microseconds since the Unix epoch.
	Now() query.SQL
	// ServerID is a number that a failover changes. A restart may change it too.
	ServerID() query.SQL
	// Location is text that tells the store from a copy of it on the same server, and that a
	// failover does not change. It may read waybill_head under the alias h.
	Location() query.SQL
	// Timestamp converts RFC 3339 text to the type of the outbox's time columns.
	Timestamp(text query.SQL) query.SQL
	// Rows is a query that returns the given columns, of at most MaxRows rows.
	Rows(columns ...query.Column) query.SQL
	MaxRows() int
	// OneOf is true where the column equals one of the numbers.
	OneOf(column query.Text, numbers []int64) query.SQL
	// OneOfTexts is OneOf for at least one text, and at most MaxRows.
	OneOfTexts(column query.Text, texts []string) query.SQL
	// Among is the condition "column IN (subquery)", written so that the database looks up each
	// result in the column's index and does not scan the table.
	Among(column query.Text, subquery query.SQL) query.SQL
	// Match is true where the column matches the pattern, in which * stands for
	// any run of characters and everything else for itself.
	Match(column query.Text, pattern string) query.SQL
	// MatchAnyCase is Match without regard to letter case.
	MatchAnyCase(column query.Text, pattern string) query.SQL
	// ForUpdate ends a query that locks its rows until the transaction ends, and reads their
	// newest versions.
	ForUpdate() query.Text
	// Header is the first 255 characters of a header in a column of JSON, or NULL if it is
	// missing or empty. The name must need no quoting.
	Header(column, name query.Text) query.SQL
	// Outbox is a query for the outbox's n, deliver_at and [MessageColumns], with
	// the types that they have in the log.
	Outbox() query.SQL
}

// Statements are the parts of a [Dialect] that PostgreSQL and SQLite write alike, as
// [Standard] does, and MySQL differently.
type Statements interface {
	// Insert writes the columns' rows in order.
	Insert(dialect Dialect, table query.Text, columns []query.Column) query.SQL
	// StatementBytes is about how much one statement should carry.
	StatementBytes() int
	// CheckPayload refuses a payload that the server cannot receive, with an error that
	// wraps ErrInvalidMessage.
	CheckPayload(ctx context.Context, q query.Querier, size int) error
	// InsertNew writes one row unless its key is taken, and counts it only if it did.
	InsertNew(table, columns query.Text, values query.SQL) query.SQL
	// InsertNewIf is InsertNew, but writes nothing unless the condition holds.
	InsertNewIf(table, columns query.Text, values, condition query.SQL) query.SQL
	// InsertNewKeys writes those of a query's rows whose key is free, and calls each
	// with their keys. The query names its results after the columns.
	InsertNewKeys(ctx context.Context, tx query.Querier, table, key, columns query.Text, rows query.SQL, each func(query.Row) error) error
	// Upsert writes a query's rows, and applies the assignments to those whose key is
	// taken. They name the stored row by its table and the new one as excluded, and
	// must not read a column that an earlier one has set.
	Upsert(table, key, columns query.Text, rows, assignments query.SQL) query.SQL
	// Delete removes the rows, under the alias l, for which a condition holds. It does
	// not wait for any other row. The key is the table's primary key.
	Delete(ctx context.Context, tx query.Querier, table, key query.Text, where query.SQL) (int64, error)
	// Subquery turns a query that returns integers into an argument for Among. The result is
	// safe in a statement that writes the table that the query reads. A database that does not
	// allow that may run the query now and return its results.
	Subquery(ctx context.Context, q query.Querier, numbers query.SQL) (query.SQL, error)
	// ScanBound turns a query that returns one integer into a bound for an index scan. The
	// caller starts its statement with prefix, and may use value any number of times in it. A
	// dialect may run the query now and return its result as the value.
	ScanBound(ctx context.Context, q query.Querier, number query.SQL) (prefix, value query.SQL, err error)
	// SameKey is true where the column equals the key, in a form that is looked up in
	// the index on that column.
	SameKey(column query.Text, key query.SQL) query.SQL
	// HasDueTime is true for a route's holds, under the alias h, that have a due time. It is
	// looked up in waybill_holds_by_time, which leaves out all others.
	HasDueTime(route query.SQL) query.SQL
	// UsingIndex is an index hint to follow a table's alias, for a planner that needs one.
	UsingIndex(name query.Text) query.Text
	// UpdateOnlyRow changes the row of waybill_head or waybill_retention if a condition holds, and
	// counts at least one row if it did. Those tables must not be changed with a plain UPDATE.
	UpdateOnlyRow(table query.Text, set Assignments, where query.SQL) query.SQL
	// LockOnlyRow locks such a row until the transaction ends. It may set the column to itself.
	LockOnlyRow(table, column query.Text) query.SQL
}

// DependentInserter is a dialect in which one statement can write two tables.
type DependentInserter interface {
	// InsertNewKeysWith is [Statements.InsertNewKeys]. It also writes, in order, those of the
	// dependent rows that match a new key.
	InsertNewKeysWith(ctx context.Context, tx query.Querier, table, key, columns query.Text, rows query.SQL, dependent Dependent, each func(query.Row) error) error
}

// Dependent is rows for a second table. Shared lists the columns that they have in common with the key.
type Dependent struct {
	Table, Shared query.Text
	Columns       []query.Column
}

// Assignments are new values by their columns' names. A value may read only its own column.
type Assignments map[query.Text]query.SQL
