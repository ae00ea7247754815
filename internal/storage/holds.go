package storage

import "context"

// HoldState says why a message below a route's cursor is not yet delivered.
type HoldState string

// The states of a hold.
const (
	// Waiting is a message that has not failed, but was passed by the cursor.
	Waiting  HoldState = "waiting"
	Retrying HoldState = "retrying"
	Dead     HoldState = "dead"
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
//
// It asks for a range of keys rather than for one. Given an equality, a planner
// whose statistics show one huge key prefers to walk the primary key, and then
// reads all of that key's rows for every other key.
func holdsOfKey(route string, key SQL) SQL {
	return Q(`FROM waybill_holds AS h WHERE h.route = ? AND h.message_key BETWEEN ? AND ? ORDER BY h.message_key, h.position`,
		route, key, key)
}

// lowestHold is the position of the first hold on the key in the given column.
func lowestHold(route, keyColumn string) SQL {
	return Q(`SELECT h.position ? LIMIT 1`, holdsOfKey(route, Q(keyColumn)))
}

func (t *Term) writeHolds(changes []HoldChange) SQL {
	now := t.db.driver.Now()
	return Q(`
		INSERT INTO waybill_holds AS held
			(route, position, message_key, size, state, due_at, failures, attempts, delivered_before, error, failed_at)
		SELECT ?, c.position, CASE WHEN c.skipped = 0 THEN l.message_key END, coalesce(l.size, 0), c.state,
			CASE WHEN c.state = 'retrying' OR c.state = 'waiting' AND l.message_key IS NULL THEN ? + c.retry_in END,
			c.failures, c.attempts, c.delivered_before, c.error, CASE WHEN c.state <> 'waiting' THEN ? END
		FROM (?) AS c LEFT JOIN waybill_log AS l ON l.position = c.position WHERE true
		ON CONFLICT (route, position) DO UPDATE SET
			message_key = excluded.message_key, state = excluded.state, due_at = excluded.due_at,
			failures = excluded.failures, attempts = excluded.attempts, delivered_before = excluded.delivered_before,
			error = excluded.error, failed_at = coalesce(held.failed_at, excluded.failed_at)`,
		t.route, now, now, t.db.driver.Rows(
			ints("position", changes, func(c *HoldChange) int64 { return c.Position }),
			texts("state", changes, func(c *HoldChange) string { return string(c.State) }),
			ints("skipped", changes, func(c *HoldChange) int64 { return oneIf(c.Skipped) }),
			ints("retry_in", changes, func(c *HoldChange) int64 { return c.RetryIn.Microseconds() }),
			ints("failures", changes, func(c *HoldChange) int64 { return int64(c.Failures) }),
			ints("attempts", changes, func(c *HoldChange) int64 { return int64(c.Attempts) }),
			ints("delivered_before", changes, func(c *HoldChange) int64 { return c.DeliveredBefore }),
			texts("error", changes, func(c *HoldChange) string { return c.Error }),
		))
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}

// promoteLowest makes the first hold of each key due, if it was only waiting its
// turn. No other waiting hold has a due time, so finding work never has to scan
// a blocked key's backlog. The keys are those of the messages at the positions.
func (t *Term) promoteLowest(positions []int64) SQL {
	return Q(`
		UPDATE waybill_holds SET due_at = ?
		WHERE route = ? AND state = 'waiting' AND due_at IS NULL AND ?`,
		t.db.driver.Now(), t.route, t.db.driver.Among("position", Q(`SELECT (?) FROM waybill_log AS l WHERE ?`,
			lowestHold(t.route, "l.message_key"), t.db.driver.OneOf("l.position", positions))))
}

// SkipDead lets the keys that are blocked by a dead message move on, for a route
// that has changed its mind about them.
func (t *Term) SkipDead(ctx context.Context) error {
	for more := true; more; {
		err := t.db.conn.Transact(ctx, func(tx Querier) error {
			if err := execFenced(ctx, tx, Q(`UPDATE waybill_routes SET step = step WHERE ?`, t.fence(t.step))); err != nil {
				return err
			}
			dead, err := collect(ctx, tx, Q(`
				SELECT position FROM waybill_holds WHERE route = ? AND state = 'dead' AND message_key IS NOT NULL LIMIT 1000`, t.route),
				func(position *int64) []any { return []any{position} })
			if more = len(dead) > 0; err != nil || !more {
				return err
			}
			return execAll(ctx, tx,
				Q(`UPDATE waybill_holds SET message_key = NULL WHERE route = ? AND ?`, t.route, t.db.driver.OneOf("position", dead)),
				t.promoteLowest(dead))
		})
		if err != nil {
			return err
		}
	}
	return nil
}
