package endpoints

import (
	"context"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// MaxCounted bounds the count of one endpoint's held messages.
const MaxCounted = 10_000

// Backlog counts an endpoint's first [MaxCounted] held messages.
type Backlog struct{ Pending, Dead int64 }

// ReadBacklogs returns the backlogs of up to a few hundred endpoints.
func ReadBacklogs(ctx context.Context, db *storage.DB, of []*Endpoint) (map[int64]Backlog, error) {
	backlogs := map[int64]Backlog{}
	if len(of) == 0 {
		return backlogs, nil
	}
	counts := query.Map(of, func(e **Endpoint) query.SQL {
		return query.Bind(`
			SELECT coalesce(max(endpoint), 0), count(CASE WHEN state <> 'dead' THEN 1 END), count(CASE WHEN state = 'dead' THEN 1 END)
			FROM (SELECT endpoint, state FROM {waybill_holds} WHERE route = @queue AND NOT discarded LIMIT @limit) AS held`,
			query.Args{"queue": holds.QueueOf((*e).Number), "limit": MaxCounted})
	})
	return backlogs, db.Query(ctx, query.Join(" UNION ALL ", counts), func(row query.Row) error {
		var (
			number  int64
			backlog Backlog
		)
		err := row.Scan(&number, &backlog.Pending, &backlog.Dead)
		backlogs[number] = backlog
		return err
	})
}

// Replayable is true for the rows of the log, under the alias l, that an endpoint subscribes to now
// and is not waiting to be sent.
func (e *Endpoint) Replayable(dialect storage.Dialect) query.SQL {
	topics := e.Topics()
	if len(topics) == 0 {
		return query.New(`false`)
	}
	matches := query.Map(topics, func(pattern *string) query.SQL { return dialect.Match("l.topic", *pattern) })
	return query.Bind(`(@topics) AND @customer = @name AND @dead_id IS NULL AND `+query.None(`{waybill_holds} AS h WHERE h.route = @queue AND h.position = l.position AND h.state <> 'dead' AND NOT h.discarded`),
		query.Args{
			"topics": query.Join(" OR ", matches), "customer": dialect.Header("l.headers", CustomerHeader), "name": e.Customer,
			"dead_id": dialect.Header("l.headers", waybill.DeadIDHeader), "queue": holds.QueueOf(e.Number),
		})
}

// HasPendingCopies reports whether an endpoint has yet to take a message that a replay has copied for it.
func HasPendingCopies(ctx context.Context, db *storage.DB, endpoint int64) (bool, error) {
	var position int64
	return query.ScanOne(ctx, db, query.Bind(`
		SELECT h.position FROM {waybill_holds} AS h JOIN {waybill_log} AS l ON l.position = h.position
		WHERE h.route = @queue AND h.state <> 'dead' AND NOT h.discarded AND coalesce(l.replay, 0) <> 0 LIMIT 1`,
		query.Args{"queue": holds.QueueOf(endpoint)}), &position)
}

// ForgetDead deletes an endpoint's dead holds on messages that a replay is copying for it, and on
// their earlier copies. Otherwise each replay to an endpoint that rejects them would add holds.
func ForgetDead(ctx context.Context, tx *storage.DB, route routes.Route, endpoint int64, positions []int64) error {
	if _, err := tx.Exec(ctx, lockRoute(route)); err != nil {
		return err
	}
	queue := holds.QueueOf(endpoint)
	copies, err := query.CollectInts(ctx, tx, query.Bind(`
		SELECT c.position FROM {waybill_log} AS l
		JOIN {waybill_log} AS c ON c.id = l.id AND c.source = l.source AND c.created_at = l.created_at AND coalesce(c.replay, 0) <> 0
		WHERE @chosen AND (SELECT h.state FROM {waybill_holds} AS h WHERE h.route = @queue AND h.position = c.position) = 'dead'`,
		query.Args{"queue": queue, "chosen": tx.OneOf("l.position", positions)}))
	if err != nil {
		return err
	}
	return query.ExecAll(ctx, tx, query.Bind(`DELETE FROM {waybill_holds} WHERE route = @queue AND state = 'dead' AND @chosen`,
		query.Args{"queue": queue, "chosen": tx.OneOf("position", append(copies, positions...))}))
}

// RetryHeld makes a message due now if it has failed. It reports whether the endpoint holds the
// message at all.
func RetryHeld(ctx context.Context, tx *storage.DB, route routes.Route, endpoint int64, messageID string) (held bool, err error) {
	if _, err := tx.Exec(ctx, lockRoute(route)); err != nil {
		return false, err
	}
	queue := holds.QueueOf(endpoint)
	positions, err := query.CollectInts(ctx, tx, query.Bind(`
		SELECT l.position FROM {waybill_log} AS l JOIN {waybill_holds} AS h ON h.route = @queue AND h.position = l.position
		WHERE l.id = @id AND NOT h.discarded`, query.Args{"queue": queue, "id": messageID}))
	if err != nil || len(positions) == 0 {
		return false, err
	}
	return true, query.ExecAll(ctx, tx, query.Bind(`
		UPDATE {waybill_holds} SET state = 'retrying', attempts = 0, due_at = 0, retried_at = @now WHERE route = @queue AND state <> 'waiting' AND @chosen`,
		query.Args{"now": tx.Now(), "queue": queue, "chosen": tx.OneOf("position", positions)}))
}

// lockRoute comes before any write to holds, as it does in a checkpoint.
func lockRoute(route routes.Route) query.SQL {
	return query.Bind(`UPDATE {waybill_routes} SET edits = edits WHERE id = @id`, query.Args{"id": route.ID})
}
