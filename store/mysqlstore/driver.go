package mysqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

type driver struct {
	dialect
	db      *sql.DB
	reserve *reserve
	// database is empty if the connections name it.
	database string
	// clusterChecked is shared by the tenants of a server.
	clusterChecked *atomic.Bool
}

func (d *driver) Shared() storage.Conn { return borrowed{d.db, d.database} }

func (d *driver) Dedicated(context.Context) (storage.Conn, func(), error) {
	if d.db.Stats().MaxOpenConnections == 1 {
		return d.Shared(), func() {}, nil
	}
	return d.reserve, d.reserve.join(), nil
}

func (d *driver) NewMover(conn storage.Conn) storage.Mover { return newMover(conn) }

// borrowed runs each of the engine's calls on one of the application's connections.
type borrowed struct {
	db       *sql.DB
	database string
}

func (b borrowed) Exec(ctx context.Context, statement query.SQL) (written int64, err error) {
	err = b.Transact(ctx, func(tx query.Querier) (err error) {
		written, err = tx.Exec(ctx, statement)
		return err
	})
	return written, err
}

func (b borrowed) Query(ctx context.Context, statement query.SQL, each func(query.Row) error) error {
	return b.Transact(ctx, func(tx query.Querier) error { return tx.Query(ctx, statement, each) })
}

func (b borrowed) Transact(ctx context.Context, fn func(query.Querier) error) error {
	return borrow(ctx, b.db, b.database, borrowedSettings, func(conn *sql.Conn) error {
		if _, err := conn.ExecContext(ctx, `SET TRANSACTION ISOLATION LEVEL READ COMMITTED`); err != nil {
			return err
		}
		return transact(ctx, conn, fn)
	})
}

func borrow(ctx context.Context, db *sql.DB, database string, with settings, fn func(*sql.Conn) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return inSession(ctx, conn, database, with, func() error { return fn(conn) })
}

// inSession runs fn with a default database and settings, and leaves the session as it found it.
func inSession(ctx context.Context, conn *sql.Conn, database string, with settings, fn func() error) error {
	return inDatabase(ctx, conn, database, func() error { return with.within(ctx, conn, fn) })
}

// applicationConn returns a connection for the application's own statements.
func (d *driver) applicationConn(ctx context.Context) (conn *sql.Conn, release func(), err error) {
	if d.database == "" {
		conn, err = d.db.Conn(ctx)
		return conn, func() { _ = conn.Close() }, err
	}
	conn, err = connWithoutPrepared(ctx, d.db)
	return conn, func() { closeIfPrepared(ctx, conn) }, err
}

var errEndedMidway = errors.New("waybill: the transaction ended midway, through a deadlock that was ignored " +
	"or a statement that commits, such as CREATE TABLE; what followed was rolled back")

// runApplication runs an application's transaction. After a deadlock MySQL rolls back
// and continues, committing each later statement by itself. With autocommit off they
// stay uncommitted, and the missing savepoint shows that it happened.
func (d *driver) runApplication(ctx context.Context, fn func(*sql.Tx) error) error {
	conn, release, err := d.applicationConn(ctx)
	if err != nil {
		return err
	}
	defer release()
	return inSession(ctx, conn, d.database, applicationSettings(ctx), func() error {
		tx, err := conn.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		err = commitIfIntact(ctx, tx, fn)
		if err != nil {
			// Restoring autocommit would commit whatever a failed rollback left open.
			if _, err := conn.ExecContext(ctx, "ROLLBACK"); err != nil {
				discard(conn)
			}
		}
		return err
	})
}

// applicationSettings have the server drop a client that freezes inside a handler. A shorter
// timeout that the session already has is kept.
func applicationSettings(ctx context.Context) settings {
	with := settings{{name: "autocommit", value: "0"}}
	if seconds, ok := storage.HandlerTimeout(ctx); ok {
		for _, timeout := range lockSettings {
			timeout.value = fmt.Sprintf("CAST(LEAST(@@session.%s, %d) AS UNSIGNED)", timeout.name, seconds)
			with = append(with, timeout)
		}
	}
	return with
}

func commitIfIntact(ctx context.Context, tx *sql.Tx, fn func(*sql.Tx) error) error {
	const noSuchSavepoint = 1305
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, `SAVEPOINT waybill_began`); err != nil {
		return err
	}
	if err := fn(tx); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `RELEASE SAVEPOINT waybill_began`); hasNumber(err, noSuchSavepoint) {
		return errEndedMidway
	} else if err != nil {
		return err
	}
	return tx.Commit()
}
