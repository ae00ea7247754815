package pgstore

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/waybill/waybill/internal/query"
)

// runner is the part of pgx that pools and transactions share.
type runner interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
}

// queue is a runner that adds its statements to a batch.
type queue struct{ batch *pgx.Batch }

func (q queue) Exec(_ context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	q.batch.Queue(sql, args...)
	return pgconn.CommandTag{}, nil
}

func (queue) Query(context.Context, string, ...any) (pgx.Rows, error) {
	return nil, errors.New("a batch has no results until it is sent")
}

// querier is a query.Querier over pgx.
type querier struct {
	runner runner
	schema schema
}

// prepare renders a statement. If it is prepared under its own text, pgx then finds it by that.
func (q querier) prepare(ctx context.Context, statement query.SQL) (text string, args []any, err error) {
	text, args, err = statement.Render(q.schema.style())
	if tx, ok := q.runner.(*pendingTx); err == nil && ok && tx.prepares && statement.IsRoutine() {
		_, err = tx.conn.Conn().Prepare(ctx, text, text)
	}
	return text, args, err
}

func (q querier) Exec(ctx context.Context, statement query.SQL) (written int64, err error) {
	text, args, err := q.prepare(ctx, statement)
	if err != nil {
		return 0, err
	}
	if tx, ok := notBegun(q.runner); ok {
		err = tx.beginWith(ctx, text, args, countInto(&written))
		return written, err
	}
	tag, err := q.runner.Exec(ctx, text, args...)
	return tag.RowsAffected(), err
}

func (q querier) Query(ctx context.Context, statement query.SQL, each func(query.Row) error) error {
	text, args, err := q.prepare(ctx, statement)
	if err != nil {
		return err
	}
	if tx, ok := notBegun(q.runner); ok {
		return tx.beginWith(ctx, text, args, func(rows pgx.Rows) error { return eachRow(rows, each) })
	}
	rows, err := q.runner.Query(ctx, text, args...)
	if err != nil {
		return err
	}
	return eachRow(rows, each)
}

// Pipeline implements [storage.Pipeliner].
func (q querier) Pipeline(ctx context.Context, fn func(query.Querier) error) error {
	tx, ok := q.runner.(pgx.Tx)
	if _, pending := notBegun(q.runner); !ok || pending {
		return fn(q)
	}
	var batch pgx.Batch
	if err := fn(querier{queue{&batch}, q.schema}); err != nil || batch.Len() == 0 {
		return err
	}
	return tx.SendBatch(ctx, &batch).Close()
}

// countInto reads a result only for the number of rows that its statement wrote.
func countInto(written *int64) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		rows.Close()
		*written = rows.CommandTag().RowsAffected()
		return rows.Err()
	}
}

func eachRow(rows pgx.Rows, each func(query.Row) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
