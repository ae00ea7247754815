package storage

import (
	"context"
	"time"
)

// lagScanRows bounds the work of measuring a route's lag. Rows beyond it are
// counted as if they all matched.
const lagScanRows = 100_000

// Totals counts the messages that are not in the log.
type Totals struct {
	Pending, Scheduled, Quarantined int64
}

// Totals returns the current counts.
func (db *DB) Totals(ctx context.Context) (totals Totals, err error) {
	_, err = ScanOne(ctx, db.conn, Q(`
		SELECT (SELECT count(*) FROM waybill_outbox), (SELECT count(*) FROM waybill_scheduled WHERE replay IS NULL),
			(SELECT count(*) FROM waybill_quarantine)`),
		&totals.Pending, &totals.Scheduled, &totals.Quarantined)
	return totals, err
}

// Backlog is what a route still owes.
type Backlog struct {
	// Lag counts the matching messages above the cursor.
	Lag                     int64
	Retrying, Waiting, Dead int64
	// OldestAge is that of the oldest owed message that is not dead.
	OldestAge time.Duration
	Delivered int64
	LastError string
	// HoldError is the error of the first held message that has one.
	HoldError string
}

// Backlog measures a route in one statement, so that a message on its way from
// the log into a hold is counted once.
func (db *DB) Backlog(ctx context.Context, route Route) (Backlog, error) {
	var (
		backlog Backlog
		age     int64
	)
	now := db.driver.Now()
	_, err := ScanOne(ctx, db.conn, Q(`
		WITH bounds AS (
			SELECT cursor_position AS low, cursor_position + ? AS high, delivered, last_error FROM waybill_routes WHERE name = ?
		),
		unread AS (
			SELECT count(*) AS total, min(l.position) AS oldest FROM waybill_log AS l
			WHERE l.position > (SELECT low FROM bounds) AND l.position <= (SELECT high FROM bounds) AND ?
		),
		held AS (
			SELECT count(CASE WHEN state = 'retrying' THEN 1 END) AS retrying,
				count(CASE WHEN state = 'waiting' THEN 1 END) AS waiting,
				count(CASE WHEN state = 'dead' THEN 1 END) AS dead,
				min(CASE WHEN state <> 'dead' THEN position END) AS oldest,
				min(CASE WHEN state <> 'waiting' THEN position END) AS first_failed
			FROM waybill_holds WHERE route = ? AND NOT discarded
		)
		SELECT unread.total + coalesce((SELECT position - high FROM waybill_head WHERE position > high), 0),
			held.retrying, held.waiting, held.dead, bounds.delivered, bounds.last_error,
			coalesce((SELECT ? - coalesce(deliver_at, created_at) FROM waybill_log
				WHERE position = coalesce(held.oldest, unread.oldest)), 0),
			coalesce((SELECT error FROM waybill_holds WHERE route = ? AND position = held.first_failed), '')
		FROM unread, held, bounds`,
		lagScanRows, route.Name, route.takes(db.driver), route.Name, now, route.Name),
		&backlog.Lag, &backlog.Retrying, &backlog.Waiting, &backlog.Dead, &backlog.Delivered, &backlog.LastError,
		&age, &backlog.HoldError)
	backlog.OldestAge = time.Duration(max(age, 0)) * time.Microsecond
	return backlog, err
}

// Unlogged counts a route's messages that are still in the outbox, or are delayed.
func (db *DB) Unlogged(ctx context.Context, route Route) (int64, error) {
	matches := route.Filter.condition(db.driver)
	return scanInt(ctx, db.conn, Q(`
		SELECT (SELECT count(*) FROM waybill_outbox AS l WHERE ?) + (SELECT count(*) FROM waybill_scheduled AS l WHERE ? AND replay IS NULL)`,
		matches, matches))
}
