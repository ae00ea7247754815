package endpoints

import (
	"context"
	"time"

	"github.com/waybill/waybill/internal/engine/features"
	"github.com/waybill/waybill/internal/engine/tokens"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

const (
	// minKept is the least time for which an undelivered message is kept, unless the route gives up
	// sooner. A short retention period must not cut the schedule of retries short.
	minKept   = 7 * 24 * time.Hour
	pruneRows = 2000
)

// KeptFor returns how long after entering the log an undelivered message expires.
func KeptFor(ctx context.Context, db *storage.DB, giveUpAfter time.Duration) (time.Duration, error) {
	if giveUpAfter > 0 {
		return giveUpAfter, nil
	}
	retention, err := query.ScanInt(ctx, db, query.New(`SELECT messages FROM {waybill_retention}`))
	return max(time.Duration(retention)*time.Microsecond, minKept), err
}

// PruneAttempts deletes the attempts of messages that are being pruned.
func PruneAttempts(ctx context.Context, tx *storage.DB, positions []int64) error {
	return query.ExecAll(ctx, tx, query.Bind(`DELETE FROM {waybill_attempts} WHERE @chosen AND dropped_at IS NULL`, query.Args{"chosen": tx.OneOf("position", positions)}))
}

// EraseAttempts deletes the attempts of messages that are being erased, if the store has endpoints.
func EraseAttempts(ctx context.Context, tx *storage.DB, positions []int64) error {
	if used, err := features.Read(ctx, tx); err != nil || !used.Has(features.Endpoints) {
		return err
	}
	return query.ExecAll(ctx, tx, query.Bind(`DELETE FROM {waybill_attempts} WHERE @chosen`, query.Args{"chosen": tx.OneOf("position", positions)}))
}

// OldestRecord returns when the oldest record of a dropped message or a removed endpoint was written,
// or zero, and how long those are kept.
func OldestRecord(ctx context.Context, db *storage.DB) (oldest int64, kept time.Duration, err error) {
	oldest, err = query.ScanInt(ctx, db, query.New(`
		SELECT coalesce(min(written_at), 0) FROM (
			SELECT `+query.Lowest("dropped_at", "{waybill_attempts} WHERE dropped_at IS NOT NULL")+` AS written_at
			UNION ALL SELECT `+query.Lowest("removed_at", "{waybill_endpoints} WHERE removed_at > 0")+`
		) AS records`))
	if err == nil {
		kept, err = KeptFor(ctx, db, 0)
	}
	return oldest, kept, err
}

// Prune deletes some of the old records of dropped messages, removed endpoints and expired tokens.
// It reports whether there may be more.
func Prune(ctx context.Context, db *storage.DB) (more bool, err error) {
	if more, err := tokens.Prune(ctx, db); err != nil || more {
		return more, err
	}
	kept, err := KeptFor(ctx, db, 0)
	if err != nil {
		return false, err
	}
	before := query.Bind(`@now - @kept`, query.Args{"now": db.Now(), "kept": kept.Microseconds()})
	positions, err := query.CollectInts(ctx, db, query.Bind(`SELECT position FROM {waybill_attempts} WHERE dropped_at < @before LIMIT @limit`,
		query.Args{"before": before, "limit": pruneRows}))
	if err != nil {
		return false, err
	}
	if len(positions) > 0 {
		return true, query.ExecAll(ctx, db, query.Bind(`DELETE FROM {waybill_attempts} WHERE @chosen AND dropped_at < @before`,
			query.Args{"chosen": db.OneOf("position", positions), "before": before}))
	}
	numbers, err := query.CollectInts(ctx, db, query.Bind(`
		SELECT number FROM {waybill_endpoints} AS e WHERE removed_at > 0 AND removed_at < @before
			AND `+query.None(`{waybill_holds} WHERE route = e.queue`)+` LIMIT @limit`, query.Args{"before": before, "limit": pruneRows}))
	if err != nil || len(numbers) == 0 {
		return false, err
	}
	if _, err := db.Delete(ctx, db, "waybill_endpoint_health", "endpoint", db.OneOf("endpoint", numbers)); err != nil {
		return false, err
	}
	_, err = db.Delete(ctx, db, "waybill_endpoints", "number", db.OneOf("number", numbers))
	return err == nil, err
}
