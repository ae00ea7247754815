package storage

import (
	"context"
	"database/sql"
)

// SQLRunner is the part of database/sql that pools and transactions share.
type SQLRunner interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// SQLQuerier is a [Querier] over database/sql.
type SQLQuerier struct {
	Runner SQLRunner
	// Render, if set, rewrites each statement for the database.
	Render func(SQL) SQL
}

func (q SQLQuerier) render(statement SQL) SQL {
	if q.Render == nil {
		return statement
	}
	return q.Render(statement)
}

// Exec implements [Querier].
func (q SQLQuerier) Exec(ctx context.Context, statement SQL) (int64, error) {
	statement = q.render(statement)
	result, err := q.Runner.ExecContext(ctx, statement.Text, statement.Args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// Query implements [Querier].
func (q SQLQuerier) Query(ctx context.Context, statement SQL, each func(Row) error) error {
	statement = q.render(statement)
	rows, err := q.Runner.QueryContext(ctx, statement.Text, statement.Args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// TransactSQL runs fn in a transaction, which commits if fn returns nil and rolls
// back if it fails or panics.
func TransactSQL(ctx context.Context, db *sql.DB, fn func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := fn(tx); err != nil {
		return err
	}
	return tx.Commit()
}
