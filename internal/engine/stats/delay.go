package stats

import (
	"context"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// CountBlocked counts a route's messages that wait behind a failed one with their key.
func CountBlocked(ctx context.Context, db *storage.DB, route routes.Route) (int64, error) {
	return query.ScanInt(ctx, db, query.Bind(`
		SELECT coalesce(sum(waiting), 0) FROM (
			SELECT count(CASE WHEN state = 'waiting' THEN 1 END) AS waiting FROM {waybill_holds}
			WHERE @holds AND message_key IS NOT NULL AND NOT discarded GROUP BY message_key HAVING min(state) <> 'waiting'
		) AS blocked`, query.Args{"holds": route.Owns("route")}))
}

// ReadBottleneck returns what limits a route, as its slowest partition last reported it. A topic
// is down if it is in any partition.
func ReadBottleneck(ctx context.Context, db *storage.DB, route routes.Route) (routes.Bottleneck, error) {
	all, err := query.Collect(ctx, db,
		query.Bind(`SELECT bottleneck FROM {waybill_routes} WHERE id = @id ORDER BY cursor_position`, query.Args{"id": route.ID}),
		func(b *routes.Bottleneck) []any { return []any{query.FromJSON(b)} })
	var slowest routes.Bottleneck
	if i := slices.IndexFunc(all, func(b routes.Bottleneck) bool { return b.Limit != "" }); i >= 0 {
		slowest = all[i]
	}
	slowest.TopicDown = slices.ContainsFunc(all, func(b routes.Bottleneck) bool { return b.TopicDown })
	return slowest, err
}

// BusiestKey returns the key with the most undelivered messages on a route, except for keys that
// a failure blocks. It is empty if there is none.
func BusiestKey(ctx context.Context, db *storage.DB, route routes.Route) (key string, err error) {
	unread := messagelog.Span{After: route.Cursor, Through: route.Cursor + messagelog.ScanRows}
	_, err = query.ScanOne(ctx, db, query.Bind(`
		SELECT message_key FROM (
			SELECT l.message_key, 'waiting' AS state FROM {waybill_log} AS l WHERE @unread AND @routed
			UNION ALL SELECT message_key, state FROM {waybill_holds} WHERE @holds AND NOT discarded
		) AS undelivered WHERE message_key IS NOT NULL
		GROUP BY message_key HAVING min(state) = 'waiting' ORDER BY count(*) DESC, message_key LIMIT 1`,
		query.Args{"unread": unread.Contains("l.position"), "routed": route.Condition(db), "holds": route.Owns("route")}), &key)
	return key, err
}

// OutboxAge returns the age of the outbox's first row, or zero if it is empty.
func OutboxAge(ctx context.Context, db *storage.DB) (time.Duration, error) {
	var age int64
	_, err := query.ScanOne(ctx, db, query.Bind(`SELECT @now - created_at FROM (@outbox) AS o ORDER BY n LIMIT 1`,
		query.Args{"now": db.Now(), "outbox": db.Outbox()}), &age)
	return time.Duration(max(age, 0)) * time.Microsecond, err
}

// Unmatched is the messages that a route has passed since its filter last changed, because the
// filter does not match them.
type Unmatched struct {
	Count int64
	// Since is when the oldest was created, in microseconds since 1970.
	Since int64
}

// ReadUnmatched counts those that are still in the log, from any source.
func ReadUnmatched(ctx context.Context, db *storage.DB, route routes.Route) (u Unmatched, err error) {
	for span := (messagelog.Span{After: route.RevisedAfter, Through: route.FarthestCursor()}); !span.Empty() && err == nil; {
		var found Unmatched
		part := messagelog.Selection{}.FirstPart(span)
		_, err = query.ScanOne(ctx, db, query.Bind(`
			SELECT count(*), coalesce(min(l.created_at), 0) FROM {waybill_log} AS l WHERE @in_part AND l.replay IS NULL AND NOT @matches`,
			query.Args{"in_part": part.Contains("l.position"), "matches": route.Filter.Condition(db)}), &found.Count, &found.Since)
		if found.Count > 0 && (u.Count == 0 || found.Since < u.Since) {
			u.Since = found.Since
		}
		u.Count, span.After = u.Count+found.Count, part.Through
	}
	return u, err
}

// Copies counts the copies of one replay that its route has passed without delivering them.
type Copies struct{ Dead, Held int64 }

// UndeliveredCopies returns those counts by the replay's number.
func UndeliveredCopies(ctx context.Context, db *storage.DB) (map[int64]Copies, error) {
	byReplay := map[int64]Copies{}
	err := db.Query(ctx, query.New(`
		SELECT replay, count(CASE WHEN state = 'dead' THEN 1 END), count(CASE WHEN state <> 'dead' THEN 1 END) FROM (
			SELECT h.state, (SELECT l.replay FROM {waybill_log} AS l WHERE l.position = h.position) AS replay FROM {waybill_holds} AS h WHERE NOT h.discarded
		) AS held WHERE replay IS NOT NULL GROUP BY replay`),
		func(row query.Row) error {
			var (
				replay int64
				copies Copies
			)
			err := row.Scan(&replay, &copies.Dead, &copies.Held)
			byReplay[replay] = copies
			return err
		})
	return byReplay, err
}

// KeyHead is the first held message of a key on a route.
type KeyHead struct {
	// Position is zero if the key has no holds.
	Position int64
	// Waiting counts the holds behind it.
	Waiting int64
}

// ReadKeyHead finds the message that the others with a key wait for.
func ReadKeyHead(ctx context.Context, db *storage.DB, route routes.Route, key string) (head KeyHead, err error) {
	_, err = query.ScanOne(ctx, db, query.Bind(`
		SELECT coalesce(min(h.position), 0), count(*) - 1 FROM {waybill_holds} AS h WHERE @holds AND h.message_key = @key AND NOT h.discarded`,
		query.Args{"holds": route.Owns("h.route"), "key": key}), &head.Position, &head.Waiting)
	return head, err
}
