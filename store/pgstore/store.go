// Package pgstore keeps Waybill's messages in PostgreSQL. It is tested on
// versions 15 and 18.
//
// It needs no extension, superuser or server setting, and works behind PgBouncer
// in transaction mode. [Store] takes pgx transactions; [Store.SQL] gives the same
// methods for database/sql.
package pgstore

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/once"
	"github.com/waybill/waybill/internal/engine/outbox"
	"github.com/waybill/waybill/internal/engine/receipts"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Store is Waybill's tables in one schema. It is safe for concurrent use, and
// holds nothing that needs closing.
type Store struct {
	backend    *storage.Backend
	pool       *pgxpool.Pool
	schema     schema
	transactor storage.Transactor[pgx.Tx]
	// setSearchPath is the first statement of a tenant's transactions. Other stores have none.
	setSearchPath string
}

// Open checks that the schema has been migrated and returns a store on it. It
// changes nothing in the database.
//
// A running relay opens up to seven further connections with the pool's settings,
// so that the application's load cannot cost it a lease.
func Open(ctx context.Context, pool *pgxpool.Pool, options ...Option) (*Store, error) {
	driver, err := openDriver(ctx, pool, options)
	if err != nil {
		return nil, fmt.Errorf("waybill: open: %w", err)
	}
	backend, schema := &storage.Backend{Driver: driver}, driver.schema
	run := func(ctx context.Context, fn func(pgx.Tx) error) error {
		if storage.ClaimsFirst(ctx) {
			return resetIfReadOnly(pool, runPending(ctx, pool, func(tx *pendingTx) error { return fn(tx) }))
		}
		return resetIfReadOnly(pool, pgx.BeginFunc(ctx, pool, fn))
	}
	transactor := storage.NewTransactor(backend, run,
		func(tx pgx.Tx) query.Querier { return querier{tx, schema} }, storage.HandlerConnections(int(pool.Config().MaxConns)))
	return &Store{backend: backend, pool: pool, schema: schema, transactor: transactor}, nil
}

// openDriver checks the schema's version.
func openDriver(ctx context.Context, pool *pgxpool.Pool, options []Option) (*driver, error) {
	schema, err := resolveSchema(ctx, pool, options)
	if err != nil {
		return nil, err
	}
	driver := &driver{pool: pool, schema: schema}
	version, err := schema.version(ctx, driver.Shared())
	if err != nil {
		return nil, err
	}
	return driver, migrations.Check(version, fmt.Sprintf("schema %q", schema))
}

// Enqueue records messages in tx, with one statement. They are delivered if and
// only if tx commits.
//
// To keep a key's messages in order across transactions, lock the row that the message is about
// first and enqueue afterwards. An invalid message is refused before any SQL
// runs, so tx stays usable; the error wraps [waybill.ErrInvalidMessage].
func (s *Store) Enqueue(ctx context.Context, tx pgx.Tx, msgs ...waybill.Message) error {
	return outbox.Enqueue(ctx, s.backend.In(querier{tx, s.schema}), msgs)
}

// Queue is [Store.Enqueue] as one more statement of a batch, which saves the round trip
// that is most of its cost. The messages are part of the transaction that the batch is
// sent in. A batch that is sent outside of any is a transaction in itself.
func (s *Store) Queue(ctx context.Context, batch *pgx.Batch, msgs ...waybill.Message) error {
	return outbox.Enqueue(ctx, s.backend.In(querier{queue{batch}, s.schema}), msgs)
}

// Transact runs fn in a transaction, commits if fn returns nil, and then calls
// [Store.Nudge]. It rolls back if fn fails or panics.
func (s *Store) Transact(ctx context.Context, fn func(tx pgx.Tx) error) error {
	return s.transactor.Transact(ctx, fn)
}

// Nudge tells the relays that run on this Store to look for new messages now,
// rather than at their next poll. Call it after committing a transaction of your
// own. Delivery never depends on it.
func (s *Store) Nudge() { s.backend.Committed.Notify() }

// Once returns a sink that applies each message exactly once. It opens a
// transaction, claims the message in the scope, runs fn and commits. If fn fails
// or panics, nothing is kept and the message is retried. fn may enqueue in tx.
//
// The scope names the effect, such as "welcome-credit". Keep it unchanged for as
// long as the effect means the same thing, whatever the route is called.
func (s *Store) Once(scope string, fn func(ctx context.Context, tx pgx.Tx, msg waybill.Message) error) waybill.SizedSink {
	return once.New(s.transactor, scope, fn)
}

// OnceBatch is [Store.Once] for up to size messages in one transaction, which is much
// faster under load. It never waits for a batch to fill. The messages are in the log's
// order, with no key twice unless the route has KeyBatch. One batch runs at a time, unless
// the route's Concurrency is higher than size.
//
// If fn fails or panics, the batch is rolled back and tried again in halves, so only
// the failing message is held back. So fn must do nothing outside of tx.
func (s *Store) OnceBatch(scope string, size int, fn func(ctx context.Context, tx pgx.Tx, msgs []waybill.Message) error) waybill.SizedSink {
	return once.NewBatch(s.transactor, scope, size, fn)
}

// Claim is [Store.Once] for a transaction of your own. It reports true if the
// message has not been applied in the scope: apply it in tx and commit. It
// reports false if it has been: do nothing, and acknowledge it.
func (s *Store) Claim(ctx context.Context, tx pgx.Tx, scope string, msg waybill.Message) (bool, error) {
	return receipts.Claim(ctx, s.backend.In(querier{tx, s.schema}), scope, msg)
}

// Handle is how Waybill's other packages reach the store.
func (s *Store) Handle() storage.Handle { return storage.HandleOf(s.backend) }
