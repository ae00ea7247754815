package storage

import "context"

// FailureGroup is the failed messages of a route that have one error and state.
type FailureGroup struct {
	State HoldState
	Error string
	Count int64
	// FirstFailedAt is in microseconds since 1970.
	FirstFailedAt int64
	// ID, Topic and Key are those of the group's oldest message.
	ID, Topic, Key string
}

// FailureGroups returns a route's largest groups, dead ones first.
func (db *DB) FailureGroups(ctx context.Context, route string, limit int) ([]FailureGroup, error) {
	return collect(ctx, db.conn, Q(`
		SELECT g.state, g.error, g.total, g.failed_at, coalesce(l.id, ''), coalesce(l.topic, ''), coalesce(l.message_key, '')
		FROM (
			SELECT state, error, count(*) AS total, min(failed_at) AS failed_at, min(position) AS oldest FROM waybill_holds
			WHERE route = ? AND state IN ('dead', 'retrying') AND NOT discarded
			GROUP BY state, error ORDER BY state, total DESC, oldest LIMIT ?
		) AS g LEFT JOIN waybill_log AS l ON l.position = g.oldest ORDER BY g.state, g.total DESC, g.oldest`, route, limit),
		func(g *FailureGroup) []any {
			return []any{(*string)(&g.State), &g.Error, &g.Count, &g.FirstFailedAt, &g.ID, &g.Topic, &g.Key}
		})
}

// Blockage is a failed message that others with its key are waiting behind.
type Blockage struct {
	Key, ID string
	State   HoldState
	Error   string
	Waiting int64
}

// Blockages returns the failed messages of a route that hold back the most.
func (db *DB) Blockages(ctx context.Context, route string, limit int) ([]Blockage, error) {
	return collect(ctx, db.conn, Q(`
		SELECT k.message_key, coalesce(l.id, ''), h.state, h.error, k.waiting
		FROM (
			SELECT message_key, count(*) - 1 AS waiting, min(position) AS head FROM waybill_holds
			WHERE route = ? AND message_key IS NOT NULL AND NOT discarded GROUP BY message_key
			HAVING count(*) > 1 AND min(state) <> 'waiting' ORDER BY waiting DESC, head LIMIT ?
		) AS k JOIN waybill_holds AS h ON h.route = ? AND h.position = k.head
			LEFT JOIN waybill_log AS l ON l.position = k.head
		ORDER BY k.waiting DESC, k.head`, route, limit, route),
		func(b *Blockage) []any { return []any{&b.Key, &b.ID, (*string)(&b.State), &b.Error, &b.Waiting} })
}

// Unrouted is messages that match no route.
type Unrouted struct {
	Source, Topic string
	Count         int64
}

// Unrouted counts, among the newest rows of the log, the topics that no route takes.
func (db *DB) Unrouted(ctx context.Context, routes []Route, limit int) ([]Unrouted, error) {
	taken := []SQL{Q(`l.replay IS NOT NULL`)}
	for _, route := range routes {
		taken = append(taken, route.Filter.condition(db.driver))
	}
	return collect(ctx, db.conn, Q(`
		SELECT l.source, l.topic, count(*) AS total FROM waybill_log AS l
		WHERE l.position > (SELECT position - ? FROM waybill_head) AND NOT (?)
		GROUP BY l.source, l.topic ORDER BY total DESC, l.source, l.topic LIMIT ?`, scanRows, Join(" OR ", taken), limit),
		func(u *Unrouted) []any { return []any{&u.Source, &u.Topic, &u.Count} })
}

// Inspect implements [Driver.Inspect] for the engine.
func (db *DB) Inspect(ctx context.Context) (Inspection, error) { return db.driver.Inspect(ctx) }
