package pgstore

import (
	"cmp"
	"context"
	"database/sql"
	sqldriver "database/sql/driver"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/storage"
)

// SQLStore is a [Store] for code that uses database/sql, with any PostgreSQL
// driver.
type SQLStore struct {
	store      *Store
	transactor storage.Transactor[*sql.Tx]
}

// SQL returns the store's methods for transactions from db, which must reach the
// same database as the store's pool. If db has no limit on its connections, handlers
// keep to that of the pool, on which it may draw.
func (s *Store) SQL(db *sql.DB) *SQLStore {
	sqlStore := &SQLStore{store: s}
	sqlStore.transactor = storage.Transactor[*sql.Tx]{
		Backend:  s.backend,
		Querier:  func(tx *sql.Tx) storage.Querier { return sqlStore.querier(tx) },
		Parallel: storage.HandlerConnections(cmp.Or(db.Stats().MaxOpenConnections, int(s.pool.Config().MaxConns))),
		Run: func(ctx context.Context, fn func(*sql.Tx) error) error {
			err := storage.TransactSQL(ctx, db, func(tx *sql.Tx) error {
				if err := fn(tx); err != nil {
					return err
				}
				return checkCanCommit(ctx, tx)
			})
			if isReadOnly(err) {
				dropConnection(ctx, db)
			}
			// db may draw its connections from the store's pool.
			return leaveIfReadOnly(s.pool, err)
		},
	}
	return sqlStore
}

// checkCanCommit finds a failed statement whose error was ignored. PostgreSQL then turns
// COMMIT into a rollback, which some drivers, such as Bun's, report as a success.
func checkCanCommit(ctx context.Context, tx *sql.Tx) error {
	if _, err := tx.ExecContext(ctx, `SELECT 1`); err != nil {
		return fmt.Errorf("waybill: the transaction cannot commit: %w", err)
	}
	return nil
}

// dropConnection closes the connection that db would use next. database/sql cannot
// reset a pool, so a demoted server's connections go one failure at a time.
func dropConnection(ctx context.Context, db *sql.DB) {
	if conn, err := db.Conn(ctx); err == nil {
		_ = conn.Raw(func(any) error { return sqldriver.ErrBadConn })
	}
}

// Enqueue is [Store.Enqueue] for database/sql.
func (s *SQLStore) Enqueue(ctx context.Context, tx waybill.SQLTx, msgs ...waybill.Message) error {
	return s.store.backend.Enqueue(ctx, s.querier(tx), msgs)
}

// Transact is [Store.Transact] for database/sql.
func (s *SQLStore) Transact(ctx context.Context, fn func(tx *sql.Tx) error) error {
	return s.transactor.Transact(ctx, fn)
}

// Nudge is [Store.Nudge].
func (s *SQLStore) Nudge() { s.store.Nudge() }

// Once is [Store.Once] for database/sql.
func (s *SQLStore) Once(scope string, fn func(ctx context.Context, tx *sql.Tx, msg waybill.Message) error) waybill.SizedSink {
	return s.transactor.Once(scope, fn)
}

// OnceBatch is [Store.OnceBatch] for database/sql.
func (s *SQLStore) OnceBatch(scope string, size int, fn func(ctx context.Context, tx *sql.Tx, msgs []waybill.Message) error) waybill.SizedSink {
	return s.transactor.OnceBatch(scope, size, fn)
}

// Claim is [Store.Claim] for database/sql.
func (s *SQLStore) Claim(ctx context.Context, tx waybill.SQLTx, scope string, msg waybill.Message) (bool, error) {
	return s.store.backend.Claim(ctx, s.querier(tx), scope, msg)
}

// Handle is [Store.Handle].
func (s *SQLStore) Handle() storage.Handle { return s.store.Handle() }

func (s *SQLStore) querier(tx waybill.SQLTx) storage.Querier {
	return storage.SQLQuerier{Runner: tx, Render: func(statement storage.SQL) storage.SQL {
		for i, arg := range statement.Args {
			statement.Args[i] = arrayAsText(arg)
		}
		return storage.SQL{Text: s.store.schema.render(statement.Text), Args: statement.Args}
	}}
}

// arrayAsText spells an array as a literal, since drivers need not accept slices.
func arrayAsText(arg any) any {
	var oid uint32
	switch arg.(type) {
	case []int64:
		oid = pgtype.Int8ArrayOID
	case []string:
		oid = pgtype.TextArrayOID
	case [][]byte:
		oid = pgtype.ByteaArrayOID
	default:
		return arg
	}
	literal, err := pgtype.NewMap().Encode(oid, pgtype.TextFormatCode, arg, nil)
	if err != nil {
		return arg
	}
	return string(literal)
}
