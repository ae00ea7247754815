package storage

import (
	"context"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/drill"
)

// run is Run, with the faults that a test has asked for.
func (t Transactor[Tx]) run(ctx context.Context, fn func(Tx) error) error {
	commit, drilled := drill.From[drill.Commit](ctx)
	if !drilled {
		return t.Run(ctx, fn)
	}
	err := t.Run(ctx, func(tx Tx) error {
		if err := fn(tx); err != nil {
			return err
		}
		return commit.Before()
	})
	if err != nil {
		return err
	}
	return commit.After()
}

// Within returns a DB that reads through a transaction. The sink is any that the
// store's Once has made, which knows how to adapt one.
func Within[Tx any](once waybill.Sink, tx Tx) (*DB, bool) {
	h, ok := once.(handler[Tx])
	if !ok {
		return nil, false
	}
	return &DB{backend: h.Backend, driver: h.Backend.Driver, conn: openTransaction{h.Querier(tx)}}, true
}

// openTransaction is a [Conn] whose transaction is somebody else's to end.
type openTransaction struct{ Querier }

func (tx openTransaction) Transact(_ context.Context, fn func(Querier) error) error { return fn(tx) }

// Enqueued returns every message that was enqueued here and is still kept: those in
// the log, then the delayed, then those in the outbox. It is one statement, so a
// message that moves meanwhile is found once. It is for small stores only.
func (db *DB) Enqueued(ctx context.Context) ([]waybill.Message, error) {
	var shelves []SQL
	for _, shelf := range []struct {
		Shelf
		rank string
	}{{LogShelf, "1"}, {ScheduledShelf, "2"}, {OutboxShelf, "3"}} {
		shelves = append(shelves, Q(`SELECT `+shelf.rank+`, `+itemColumns+`, l.payload FROM ? AS l
			WHERE l.source = '' AND coalesce(l.replay, 0) = 0`, shelf.table(db.driver)))
	}
	var (
		msgs    []waybill.Message
		scanner itemScanner
	)
	fields := append([]any{new(int)}, scanner.fields()...)
	err := db.conn.Query(ctx, Q(`? ORDER BY 1, 2`, Join(" UNION ALL ", shelves)), func(row Row) error {
		if err := row.Scan(fields...); err != nil {
			return err
		}
		item := scanner.take()
		msgs = append(msgs, item.Message)
		return item.Flaw
	})
	return msgs, err
}

// FastForward brings the delayed messages that have left the outbox closer by d, and
// makes every retry due.
func (db *DB) FastForward(ctx context.Context, d time.Duration) error {
	// SQLite rounds a delivery time to the millisecond, which may be up.
	d = max(d, d+time.Millisecond)
	return execAll(ctx, db.conn,
		Q(`UPDATE waybill_scheduled SET deliver_at = deliver_at - ? WHERE replay IS NULL`, d.Microseconds()),
		Q(`UPDATE waybill_holds SET due_at = ? WHERE state = 'retrying'`, db.driver.Now()))
}
