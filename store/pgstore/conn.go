package pgstore

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// At a stricter level, the engine could make the application's transactions fail to
// serialize.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED`

// conn implements storage.Conn on a pool.
type conn struct {
	pool      *pgxpool.Pool
	schema    schema
	dedicated bool
	// prepares is false if the application has turned prepared statements off.
	prepares bool
	// tenant means that other schemas share the pool. Their transactions prepare nothing, because
	// pgx would keep each such statement for as long as the connection.
	tenant bool
	// slots, if set, limits how many of the pool's connections are in use through this conn.
	slots atomic.Pointer[semaphore.Weighted]
}

// Reserve implements storage.ReservingConn by keeping c from using the pool's last connection.
func (c *conn) Reserve() (storage.Conn, func()) {
	if !c.dedicated {
		return c, func() {}
	}
	c.slots.Store(semaphore.NewWeighted(int64(c.pool.Config().MaxConns) - 1))
	return &conn{pool: c.pool, schema: c.schema, dedicated: true, prepares: c.prepares}, func() { c.slots.Store(nil) }
}

// withSlot runs fn, which takes one connection from the pool, once c may use another.
func (c *conn) withSlot(ctx context.Context, fn func() error) error {
	if slots := c.slots.Load(); slots != nil {
		if err := slots.Acquire(ctx, 1); err != nil {
			return c.reconnectAfter(err)
		}
		defer slots.Release(1)
	}
	return c.reconnectAfter(fn())
}

func (c *conn) Exec(ctx context.Context, statement query.SQL) (written int64, err error) {
	err = c.sendAlone(ctx, statement, countInto(&written))
	return written, err
}

func (c *conn) Query(ctx context.Context, statement query.SQL, each func(query.Row) error) error {
	return c.sendAlone(ctx, statement, func(rows pgx.Rows) error { return eachRow(rows, each) })
}

// sendAlone sends one statement together with its transaction, in one round trip, so
// that the server never holds a lock while it waits for the client.
func (c *conn) sendAlone(ctx context.Context, statement query.SQL, read func(pgx.Rows) error) error {
	text, args, err := statement.Render(c.schema.style())
	if err != nil {
		return err
	}
	send := func(session *pgxpool.Conn) error {
		if statement.IsRoutine() && c.prepares && isDirect(session.Conn()) {
			rows, err := session.Query(ctx, text, append([]any{pgx.QueryExecModeCacheStatement}, args...)...)
			if err != nil {
				return err
			}
			return read(rows)
		}
		var batch pgx.Batch
		batch.Queue(begin)
		batch.Queue(transactionSettings)
		batch.Queue(text, args...).Query(read)
		batch.Queue(`COMMIT`)
		return session.SendBatch(ctx, &batch).Close()
	}
	return c.withSlot(ctx, func() error { return c.pool.AcquireFunc(ctx, send) })
}

func (c *conn) Transact(ctx context.Context, fn func(query.Querier) error) error {
	return c.withSlot(ctx, func() error {
		return runPending(ctx, c.pool, func(tx *pendingTx) error {
			tx.options, tx.settings = pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, transactionSettings
			if isDirect(tx.conn.Conn()) {
				tx.settings, tx.prepares = customPlans, c.prepares && !c.tenant
			}
			return fn(querier{tx, c.schema})
		})
	})
}

// reconnectAfter drops the pool's connections when err suggests that they all lead
// to a server that is no longer the primary, or no longer answers.
func (c *conn) reconnectAfter(err error) error {
	if c.dedicated && errors.Is(err, context.DeadlineExceeded) {
		c.pool.Reset()
	}
	return resetIfReadOnly(c.pool, err)
}

// resetIfReadOnly reconnects a pool whose server was demoted with its sockets
// still open.
func resetIfReadOnly(pool *pgxpool.Pool, err error) error {
	if isReadOnly(err) {
		pool.Reset()
	}
	return err
}

// isReadOnly understands the errors of any driver that reports their SQLSTATE.
func isReadOnly(err error) bool {
	const readOnlyTransaction = "25006"
	var failure interface{ SQLState() string }
	return errors.As(err, &failure) && failure.SQLState() == readOnlyTransaction
}

// close does not let a server that has stopped answering delay a shutdown.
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
