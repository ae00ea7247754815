package storage

import (
	"context"
	"slices"
)

// HoldState says why a message below a route's cursor is not yet delivered.
type HoldState string

// The states of a hold.
const (
	// Waiting is a message that has not failed, but was passed by the cursor.
	Waiting  HoldState = "waiting"
	Retrying HoldState = "retrying"
	Dead     HoldState = "dead"
	// Discarded is owed no longer. It is kept so that nobody takes it for delivered.
	Discarded HoldState = "discarded"
)

// History is what a route remembers about a message's failures.
type History struct {
	// Failures counts every recorded failure.
	Failures int
	// Attempts counts the failures that were held against the message.
	Attempts int
	// DeliveredBefore is the route's count of deliveries at the last failure.
	DeliveredBefore int64
}

// holdsOfKey completes a query for a key's holds, lowest first.
func (t *Term) holdsOfKey(key SQL) SQL {
	dialect := t.db.driver
	return Q(`FROM waybill_holds AS h`+dialect.UsingIndex("waybill_holds_by_key")+` WHERE h.route = ? AND ? ORDER BY h.message_key, h.position`,
		t.route, dialect.SameKey("h.message_key", key))
}

// timedHolds completes a query for a route's holds that have a due time, earliest first.
func (db *DB) timedHolds(route SQL) SQL {
	return Q(`FROM waybill_holds AS h`+db.driver.UsingIndex("waybill_holds_by_time")+` WHERE ? ORDER BY h.due_at, h.position`,
		db.driver.Timed(route))
}

// lowestHold is the position of the first hold on the key in the given column.
func (t *Term) lowestHold(keyColumn string) SQL {
	return Q(`SELECT h.position ? LIMIT 1`, t.holdsOfKey(Q(keyColumn)))
}

// writeHolds keeps what an operator has done meanwhile: a discarded message comes
// due at once, to be dropped, and an erased one gets no error text.
func (t *Term) writeHolds(changes []HoldChange) SQL {
	now := t.db.driver.Now()
	rows := Q(`
		SELECT ? AS route, position, nullif(message_key, '') AS message_key, size, state, erased OR state = 'discarded' AS discarded,
			CASE WHEN erased AND state IN ('retrying', 'dead') THEN ?
				WHEN state = 'retrying' OR state = 'waiting' AND message_key = '' THEN ? + retry_in END AS due_at,
			failures, attempts, delivered_before, CASE WHEN erased THEN '' ELSE error END AS error,
			CASE WHEN state IN ('retrying', 'dead') THEN ? END AS failed_at
		FROM (
			SELECT c.*, coalesce((SELECT l.erased FROM waybill_log AS l WHERE l.position = c.position), false) AS erased FROM (?) AS c
		) AS changed`,
		t.route, now, now, now, t.db.driver.Rows(
			ints("position", changes, func(c *HoldChange) int64 { return c.Position }),
			texts("message_key", changes, func(c *HoldChange) string { return c.Key }),
			ints("size", changes, func(c *HoldChange) int64 { return c.Size }),
			texts("state", changes, func(c *HoldChange) string { return string(c.State) }),
			ints("retry_in", changes, func(c *HoldChange) int64 { return c.RetryIn.Microseconds() }),
			ints("failures", changes, func(c *HoldChange) int64 { return int64(c.Failures) }),
			ints("attempts", changes, func(c *HoldChange) int64 { return int64(c.Attempts) }),
			ints("delivered_before", changes, func(c *HoldChange) int64 { return c.DeliveredBefore }),
			texts("error", changes, func(c *HoldChange) string { return c.Error }),
		))
	return t.db.driver.Upsert("waybill_holds", "route, position",
		"route, position, message_key, size, state, discarded, due_at, failures, attempts, delivered_before, error, failed_at", rows, `
		due_at = CASE WHEN waybill_holds.discarded AND excluded.state IN ('retrying', 'dead') THEN excluded.failed_at ELSE excluded.due_at END,
		error = CASE WHEN waybill_holds.discarded THEN waybill_holds.error ELSE excluded.error END,
		discarded = waybill_holds.discarded OR excluded.discarded, message_key = excluded.message_key, state = excluded.state,
		failures = excluded.failures, attempts = excluded.attempts, delivered_before = excluded.delivered_before,
		failed_at = coalesce(waybill_holds.failed_at, excluded.failed_at)`)
}

// promoteLowest makes the first hold of each key due, if it was only waiting its
// turn. No other waiting hold has a due time, so finding work never has to scan
// a blocked key's backlog.
func (t *Term) promoteLowest(ctx context.Context, tx Querier, keys []string) error {
	dialect := t.db.driver
	lowest, err := dialect.Nested(ctx, tx, Q(`SELECT (?) FROM (?) AS changed`,
		t.lowestHold("changed.message_key"), dialect.Rows(Column{Name: "message_key", Texts: keys})))
	if err != nil {
		return err
	}
	return execAll(ctx, tx, Q(`UPDATE waybill_holds SET due_at = ? WHERE route = ? AND state = 'waiting' AND due_at IS NULL AND ?`,
		dialect.Now(), t.route, dialect.Among("position", lowest)))
}

// SkipDead lets some of the keys that are blocked by a dead message move on, for
// a route that has changed its mind about them. It reports whether there were any.
func (t *Term) SkipDead(ctx context.Context) (found bool, err error) {
	err = t.db.conn.Transact(ctx, func(tx Querier) error {
		if err := t.update(ctx, tx, Q(`step = step`), t.step); err != nil {
			return err
		}
		dead, err := collect(ctx, tx, Q(`
			SELECT `+holdColumns+` FROM waybill_holds AS h
			WHERE h.route = ? AND h.state = 'dead' AND h.message_key IS NOT NULL LIMIT ?`, t.route, t.rowsPerWrite()),
			(*hold).fields)
		if found = len(dead) > 0; err != nil || !found {
			return err
		}
		positions := pluck(dead, func(h *hold) int64 { return h.position })
		_, err = tx.Exec(ctx, Q(`UPDATE waybill_holds SET message_key = NULL WHERE route = ? AND ?`, t.route, t.db.driver.OneOf("position", positions)))
		if err != nil {
			return err
		}
		return t.promoteLowest(ctx, tx, pluck(dead, func(h *hold) string { return h.key }))
	})
	return found, err
}

// Withdrawn returns those of the positions that an operator has discarded or erased.
func (t *Term) Withdrawn(ctx context.Context, positions []int64) (map[int64]bool, error) {
	withdrawn := map[int64]bool{}
	for chunk := range slices.Chunk(positions, 4000) {
		among := t.db.driver.OneOf("position", chunk)
		found, err := collectInts(ctx, t.db.conn, Q(`
			SELECT position FROM waybill_log WHERE erased AND ?
			UNION ALL SELECT position FROM waybill_holds WHERE route = ? AND discarded AND ?`, among, t.route, among))
		if err != nil {
			return nil, err
		}
		for _, position := range found {
			withdrawn[position] = true
		}
	}
	return withdrawn, nil
}
