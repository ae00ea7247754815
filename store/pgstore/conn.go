package pgstore

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill/waybill/internal/storage"
)

const (
	// At a stricter level, the engine could make the application's transactions
	// fail to serialize.
	begin = `BEGIN ISOLATION LEVEL READ COMMITTED`

	// engineSettings keep a frozen client from holding locks beyond its lease. The
	// tables go from empty to huge faster than their statistics do, so the planner
	// is also held to the indexes that the statements were written for. Left alone,
	// it sorts the whole backlog for every move.
	engineSettings = `
		SELECT set_config('idle_in_transaction_session_timeout', '3s', true), set_config('lock_timeout', '5s', true),
			set_config('statement_timeout', '30s', true), set_config('jit', 'off', true),
			set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
			set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`
)

// conn is a pool as the engine sees it.
type conn struct {
	pool      *pgxpool.Pool
	schema    schema
	dedicated bool
}

func (c *conn) Exec(ctx context.Context, statement storage.SQL) (written int64, err error) {
	err = c.alone(ctx, statement, func(results pgx.BatchResults) error {
		tag, err := results.Exec()
		written = tag.RowsAffected()
		return err
	})
	return written, err
}

func (c *conn) Query(ctx context.Context, statement storage.SQL, each func(storage.Row) error) error {
	return c.alone(ctx, statement, func(results pgx.BatchResults) error {
		rows, err := results.Query()
		if err != nil {
			return err
		}
		return eachRow(rows, each)
	})
}

// alone sends one statement together with its transaction, in one round trip, so
// that the server never holds a lock while it waits for the client.
func (c *conn) alone(ctx context.Context, statement storage.SQL, read func(pgx.BatchResults) error) error {
	var batch pgx.Batch
	batch.Queue(begin)
	batch.Queue(engineSettings)
	batch.Queue(c.schema.render(statement.Text), statement.Args...).Fn = read
	batch.Queue(`COMMIT`)
	return c.reconnectAfter(c.pool.SendBatch(ctx, &batch).Close())
}

func (c *conn) Transact(ctx context.Context, fn func(storage.Querier) error) error {
	options := pgx.TxOptions{BeginQuery: begin + ";" + engineSettings}
	return c.reconnectAfter(pgx.BeginTxFunc(ctx, c.pool, options, func(tx pgx.Tx) error {
		return fn(querier{tx, c.schema})
	}))
}

// reconnectAfter drops the pool's connections when err suggests that they all lead
// to a server that is no longer the one to talk to.
func (c *conn) reconnectAfter(err error) error {
	if c.dedicated && errors.Is(err, context.DeadlineExceeded) {
		c.pool.Reset()
	}
	return leaveIfReadOnly(c.pool, err)
}

// leaveIfReadOnly reconnects a pool whose server was demoted with its sockets
// still open.
func leaveIfReadOnly(pool *pgxpool.Pool, err error) error {
	if isReadOnly(err) {
		pool.Reset()
	}
	return err
}

// isReadOnly understands the errors of any driver that tells their SQLSTATE.
func isReadOnly(err error) bool {
	const readOnlyTransaction = "25006"
	var failure interface{ SQLState() string }
	return errors.As(err, &failure) && failure.SQLState() == readOnlyTransaction
}

// close does not let a server that has stopped answering hold up a shutdown.
func (c *conn) close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		c.pool.Close()
	}()
	select {
	case <-closed:
	case <-time.After(500 * time.Millisecond):
	}
}
