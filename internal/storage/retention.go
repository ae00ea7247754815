package storage

import (
	"context"
	"time"
)

// pruneRows keeps each deletion short.
const pruneRows = 4000

// Retention is how long a store keeps what it no longer owes.
type Retention struct {
	Messages, Receipts time.Duration
}

// inTurn runs a transaction that excludes pruning, registration and operators'
// commands. Locks are then taken in the order head, routes, holds.
func (db *DB) inTurn(ctx context.Context, fn func(Querier) error) error {
	return db.conn.Transact(ctx, func(tx Querier) error {
		if _, err := tx.Exec(ctx, Q(`UPDATE waybill_retention SET messages = messages`)); err != nil {
			return err
		}
		return fn(tx)
	})
}

// SetRetention stores the periods that are not zero, for every process to follow.
func (db *DB) SetRetention(ctx context.Context, r Retention) error {
	for column, period := range map[string]time.Duration{"messages": r.Messages, "receipts": r.Receipts} {
		if period == 0 {
			continue
		}
		if _, err := db.conn.Exec(ctx, Q(`UPDATE waybill_retention SET `+column+` = ?`, period.Microseconds())); err != nil {
			return err
		}
	}
	return nil
}

// Retention returns the stored periods.
func (db *DB) Retention(ctx context.Context) (Retention, error) { return readRetention(ctx, db.conn) }

func readRetention(ctx context.Context, q Querier) (Retention, error) {
	var messages, receipts int64
	_, err := ScanOne(ctx, q, Q(`SELECT messages, receipts FROM waybill_retention`), &messages, &receipts)
	return Retention{time.Duration(messages) * time.Microsecond, time.Duration(receipts) * time.Microsecond}, err
}

// Sweep is how far one pass of pruning has come.
type Sweep struct {
	// Log is what is left of the expired part of the log.
	Log Span `json:"log"`
	// Receipts is what is left of the expired times of receipts.
	Receipts Span `json:"receipts"`
}

// Finished reports whether the pass is over.
func (s Sweep) Finished() bool { return s.Log.Empty() && s.Receipts.Empty() }

// BeginSweep plans a pass by the stored retention.
func (db *DB) BeginSweep(ctx context.Context) (Sweep, error) {
	return db.beginSweep(ctx, db.conn, time.Time{})
}

// beginSweep takes messages as expired if they were logged before the given time,
// unless that is zero.
func (db *DB) beginSweep(ctx context.Context, q Querier, before time.Time) (sweep Sweep, err error) {
	var expiry int64
	_, err = ScanOne(ctx, q, Q(`
		SELECT ? - messages, ? - receipts, coalesce((SELECT min(created_at) - 1 FROM waybill_receipts), ?) FROM waybill_retention`,
		db.driver.Now(), db.driver.Now(), db.driver.Now()), &expiry, &sweep.Receipts.Through, &sweep.Receipts.After)
	if err != nil {
		return sweep, err
	}
	if !before.IsZero() {
		expiry = before.UnixMicro()
	}
	if sweep.Log, err = (Selection{}).logSpan(ctx, q); err != nil {
		return sweep, err
	}
	if sweep.Log, err = db.unneeded(ctx, q, sweep.Log); err != nil {
		return sweep, err
	}
	sweep.Log.Through, err = lastLoggedBefore(ctx, q, sweep.Log, expiry)
	return sweep, err
}

// unneeded cuts a span off where a route or a replay has yet to read.
func (db *DB) unneeded(ctx context.Context, q Querier, span Span) (Span, error) {
	slowest, err := scanInt(ctx, q, Q(`SELECT coalesce(min(cursor_position), ?) FROM waybill_routes`, span.Through))
	if err != nil {
		return span, err
	}
	span.Through = min(span.Through, slowest)
	underWay, err := readOperations(ctx, q, Q(`finished_at IS NULL AND kind = ?`, string(Replay)))
	for _, replay := range underWay {
		if !replay.Left.Empty() {
			span.Through = min(span.Through, replay.Left.After)
		}
	}
	return span, err
}

// Prune takes one short step of a pass, and returns the rest of it.
func (db *DB) Prune(ctx context.Context, sweep Sweep) (Sweep, error) {
	rest := sweep
	if err := db.inTurn(ctx, func(tx Querier) error {
		_, err := db.prune(ctx, tx, &rest, pruneRows)
		return err
	}); err != nil {
		return sweep, err
	}
	return rest, nil
}

// prune returns how many messages it deleted.
func (db *DB) prune(ctx context.Context, tx Querier, sweep *Sweep, limit int) (int64, error) {
	if sweep.Log.Empty() {
		return 0, db.pruneReceipts(ctx, tx, &sweep.Receipts)
	}
	// A route or a replay may have begun since the pass did.
	var err error
	if sweep.Log, err = db.unneeded(ctx, tx, sweep.Log); err != nil {
		return 0, err
	}
	// An old held message leaves a long empty stretch behind it.
	if _, err := ScanOne(ctx, tx, Q(`SELECT position - 1 FROM waybill_log WHERE position > ? ORDER BY position LIMIT 1`, sweep.Log.After),
		&sweep.Log.After); err != nil || sweep.Log.Empty() {
		return 0, err
	}
	positions, part, err := nextRows(ctx, tx, Selection{}, sweep.Log, notHeld, limit)
	if sweep.Log.After = part.Through; err != nil || len(positions) == 0 {
		return 0, err
	}
	return int64(len(positions)), execAll(ctx, tx,
		Q(`DELETE FROM waybill_log WHERE ?`, db.driver.OneOf("position", positions)),
		Q(`DELETE FROM waybill_holds WHERE route IN (SELECT name FROM waybill_routes) AND state = 'discarded' AND ?
			AND NOT EXISTS (SELECT 1 FROM waybill_log AS l WHERE l.position = waybill_holds.position)`, part.condition("position")))
}

// notHeld is true for the rows of the log that no route has a hold on.
var notHeld = Q(`NOT EXISTS (SELECT 1 FROM waybill_holds AS h
	WHERE h.route IN (SELECT name FROM waybill_routes) AND h.position = l.position AND h.state <> 'discarded')`)

// pruneReceipts spares those of messages that can still be sent again.
func (db *DB) pruneReceipts(ctx context.Context, tx Querier, times *Span) error {
	part := *times
	_, err := ScanOne(ctx, tx, Q(`SELECT created_at FROM waybill_receipts WHERE ? ORDER BY created_at LIMIT 1 OFFSET ?`,
		times.condition("created_at"), pruneRows), &part.Through)
	if err != nil {
		return err
	}
	times.After = part.Through
	_, err = db.driver.Delete(ctx, tx, "waybill_receipts", receiptKey, Q(`?
		AND NOT EXISTS (SELECT 1 FROM waybill_log AS logged WHERE logged.id = l.id AND logged.source = l.source)
		AND NOT EXISTS (SELECT 1 FROM waybill_scheduled AS queued WHERE queued.id = l.id AND queued.source = l.source)`,
		part.condition("l.created_at")))
	return err
}
