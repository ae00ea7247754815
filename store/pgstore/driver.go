package pgstore

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill/waybill/internal/storage"
)

const relayConnections = 6

// beginEngine starts a transaction that a frozen client cannot keep open beyond
// its lease. The tables go from empty to huge faster than their statistics do, so
// the planner is held to the indexes that the statements were written for.
const beginEngine = `BEGIN ISOLATION LEVEL READ COMMITTED;
	SELECT set_config('idle_in_transaction_session_timeout', '3s', true), set_config('lock_timeout', '5s', true),
		set_config('statement_timeout', '30s', true), set_config('jit', 'off', true),
		set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
		set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`

type driver struct {
	dialect
	pool   *pgxpool.Pool
	schema schema
}

func (d *driver) Shared() storage.Conn { return &conn{pool: d.pool, schema: d.schema} }

func (d *driver) NewMover(conn storage.Conn) storage.Mover { return newMover(conn, d.schema) }

func (d *driver) Dedicated(ctx context.Context) (storage.Conn, func(), error) {
	c := &conn{schema: d.schema, dedicated: true}
	config := d.pool.Config()
	config.MaxConns, config.MinConns, config.MinIdleConns = relayConnections, 0, 0
	// Unnamed statements pass through any pooler, and are planned for today's table sizes.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	config.ConnConfig.DescriptionCacheCapacity = 128
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	usersHook := config.AfterConnect
	config.AfterConnect = func(ctx context.Context, connection *pgx.Conn) error {
		if usersHook != nil {
			if err := usersHook(ctx, connection); err != nil {
				return err
			}
		}
		return c.noteIsolation(ctx, connection)
	}
	var err error
	if c.pool, err = pgxpool.NewWithConfig(ctx, config); err != nil {
		return nil, nil, err
	}
	return c, c.close, nil
}

// conn is a pool as the engine sees it.
type conn struct {
	pool      *pgxpool.Pool
	schema    schema
	dedicated bool
	// strict is set where sessions default to a stricter isolation level. There a
	// lone statement could make the application's transactions fail to serialize.
	strict atomic.Bool
}

func (c *conn) noteIsolation(ctx context.Context, connection *pgx.Conn) error {
	var level string
	err := connection.QueryRow(ctx, `SELECT current_setting('default_transaction_isolation')`).Scan(&level)
	if err == nil {
		c.strict.Store(level != "read committed")
	}
	return err
}

func (c *conn) Exec(ctx context.Context, statement storage.SQL) (written int64, err error) {
	err = c.alone(ctx, func(q storage.Querier) (err error) {
		written, err = q.Exec(ctx, statement)
		return err
	})
	return written, err
}

func (c *conn) Query(ctx context.Context, statement storage.SQL, each func(storage.Row) error) error {
	return c.alone(ctx, func(q storage.Querier) error { return q.Query(ctx, statement, each) })
}

// alone runs a single statement.
func (c *conn) alone(ctx context.Context, run func(storage.Querier) error) error {
	if c.strict.Load() {
		return c.Transact(ctx, run)
	}
	return c.reconnectAfter(run(querier{c.pool, c.schema}))
}

func (c *conn) Transact(ctx context.Context, fn func(storage.Querier) error) error {
	return c.reconnectAfter(pgx.BeginTxFunc(ctx, c.pool, pgx.TxOptions{BeginQuery: beginEngine}, func(tx pgx.Tx) error {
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
	const readOnlyTransaction = "25006"
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == readOnlyTransaction {
		pool.Reset()
	}
	return err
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
