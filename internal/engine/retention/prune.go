package retention

import (
	"context"
	"time"

	"github.com/waybill/waybill/internal/engine/audit"
	"github.com/waybill/waybill/internal/engine/endpoints"
	"github.com/waybill/waybill/internal/engine/features"
	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/receipts"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// pruneRows keeps each deletion short.
const pruneRows = 4000

// notHeld is true for the rows of the log that no route has a hold on.
func notHeld(dialect storage.Dialect) query.SQL {
	return query.Bind(query.None(`{waybill_holds} AS h WHERE @of_any_route AND h.position = l.position AND h.state <> 'discarded'`)+
		` AND `+query.None(`{waybill_holds} AS h WHERE h.endpoint IS NOT NULL AND h.position = l.position AND NOT h.discarded`),
		query.Args{"of_any_route": holds.OfAnyRoute(dialect, "h.route")})
}

// findExpired plans a pass by the stored periods. If before is not zero, messages have expired
// if they were logged before it.
func findExpired(ctx context.Context, db *storage.DB, before time.Time) (expired audit.Expired, err error) {
	var expiry int64
	_, err = query.ScanOne(ctx, db, query.Bind(`
		SELECT @now - messages, @now - receipts, coalesce(`+query.Lowest("created_at", "{waybill_receipts}")+` - 1, @now)
		FROM {waybill_retention}`, query.Args{"now": db.Now()}), &expiry, &expired.Receipts.Through, &expired.Receipts.After)
	if err != nil {
		return expired, err
	}
	if !before.IsZero() {
		expiry = before.UnixMicro()
	}
	if expired.Log, err = messagelog.SpanOf(ctx, db, messagelog.Selection{}); err != nil {
		return expired, err
	}
	if expired.Log, err = alreadyRead(ctx, db, expired.Log); err != nil {
		return expired, err
	}
	expired.Log.Through, err = messagelog.LastLoggedBefore(ctx, db, expired.Log, expiry)
	return expired, err
}

// alreadyRead shortens a span to the positions that every route and running replay has read.
func alreadyRead(ctx context.Context, db *storage.DB, span messagelog.Span) (messagelog.Span, error) {
	slowest, err := query.ScanInt(ctx, db, query.Bind(`SELECT coalesce(min(cursor_position), @through) FROM {waybill_routes} WHERE @not_orphan`,
		query.Args{"through": span.Through, "not_orphan": routes.NotOrphan}))
	if err != nil {
		return span, err
	}
	span.Through = min(span.Through, slowest)
	replays, err := audit.UnfinishedOfKind(ctx, db, audit.Replay, audit.Repair)
	for _, replay := range replays {
		if !replay.Left.Empty() {
			span.Through = min(span.Through, replay.Left.After)
		}
	}
	return span, err
}

// prune takes one short step, and returns how many messages it deleted. It needs the
// maintenance lock.
func prune(ctx context.Context, tx *storage.DB, expired *audit.Expired, limit int) (int64, error) {
	if expired.Log.Empty() {
		return 0, pruneReceipts(ctx, tx, &expired.Receipts)
	}
	// A route or a replay may have begun since the pass did.
	var err error
	if expired.Log, err = alreadyRead(ctx, tx, expired.Log); err != nil {
		return 0, err
	}
	// Skip the long empty range that follows an old held message.
	var used features.Set
	_, err = query.ScanOne(ctx, tx, query.Bind(`SELECT position - 1, @used FROM {waybill_log} WHERE position > @after ORDER BY position LIMIT 1`,
		query.Args{"used": features.Stored, "after": expired.Log.After}), &expired.Log.After, (*int64)(&used))
	if err != nil || expired.Log.Empty() {
		return 0, err
	}
	positions, part, err := messagelog.Next(ctx, tx, messagelog.Selection{}, expired.Log, notHeld(tx), limit)
	if expired.Log.After = part.Through; err != nil || len(positions) == 0 {
		return 0, err
	}
	if used.Has(features.Endpoints) {
		if err := endpoints.PruneAttempts(ctx, tx, positions); err != nil {
			return 0, err
		}
	}
	if _, err := tx.Exec(ctx, query.Bind(`DELETE FROM {waybill_log} WHERE @chosen`, query.Args{"chosen": tx.OneOf("position", positions)})); err != nil {
		return 0, err
	}
	// On MySQL a plain DELETE would lock the routes and their other holds, and deadlock with checkpoints.
	_, err = tx.Delete(ctx, tx, "waybill_holds", holds.Key, query.Bind(`@of_any_route AND l.state = 'discarded' AND @in_part
		AND `+query.None(`{waybill_log} AS logged WHERE logged.position = l.position`),
		query.Args{"of_any_route": holds.OfAnyRoute(tx, "l.route"), "in_part": part.Contains("l.position")}))
	return int64(len(positions)), err
}

// pruneReceipts deletes one batch of expired receipts. It keeps a receipt whose message is
// still in the log or scheduled, because that message can be sent again.
func pruneReceipts(ctx context.Context, tx *storage.DB, times *messagelog.Span) error {
	part := *times
	_, err := query.ScanOne(ctx, tx, query.Bind(`
		SELECT created_at FROM {waybill_receipts} WHERE @expired ORDER BY created_at LIMIT 1 OFFSET @rows`,
		query.Args{"expired": times.Contains("created_at"), "rows": pruneRows}), &part.Through)
	if err != nil {
		return err
	}
	times.After = part.Through
	_, err = tx.Delete(ctx, tx, "waybill_receipts", receipts.Key, query.Bind(`@in_part
		AND `+query.None(`{waybill_log} AS logged WHERE logged.id = l.id AND logged.source = l.source`)+`
		AND `+query.None(`{waybill_scheduled} AS queued WHERE queued.id = l.id AND queued.source = l.source`),
		query.Args{"in_part": part.Contains("l.created_at")}))
	return err
}
