package storage

import (
	"context"
	"time"
)

const (
	minStride = 16
	// batchTime is about how long live messages wait behind a batch of a replay.
	batchTime = time.Second
)

// replay copies messages to the end of the log, marked for one route, by way of
// waybill_scheduled. From there they are ordered, retried and held like any others.
// It hands over one batch at a time, so live traffic is never far back in the queue.
type replay struct {
	db *DB
	*Operation
	route Route
}

// condition leaves out what the route still owes, which it will deliver anyway.
func (r *replay) condition() SQL {
	return Q(`? AND ? AND l.replay IS NULL AND NOT l.erased AND NOT EXISTS (
		SELECT 1 FROM waybill_holds AS h WHERE h.route = ? AND h.position = l.position AND NOT h.discarded)`,
		r.Selection.condition(r.db.driver), r.route.Filter.condition(r.db.driver), r.route.Name)
}

func (r *replay) plan(ctx context.Context, q Querier) (err error) {
	if r.Left, err = r.logSpan(ctx, q); err != nil {
		return err
	}
	r.Left.Through, r.Stride = min(r.Left.Through, r.route.Cursor), minStride
	r.Total, err = r.countLog(ctx, q, r.Left, r.condition())
	return err
}

func (r *replay) step(ctx context.Context, tx Querier, limit int, now int64) (int64, error) {
	if r.Batch > 0 {
		if passed, err := r.batchPassed(ctx, tx); err != nil || !passed {
			return 0, err
		}
		pace := r.Batch * batchTime.Microseconds() / max(now-r.BatchAt, 1)
		r.Done, r.Batch, r.Stride = r.Done+r.Batch, 0, max(min(pace, 4*r.Stride, stepRows), minStride)
	}
	positions, part, err := nextRows(ctx, tx, r.Selection, r.Left, r.condition(), min(limit, int(r.Stride)))
	if r.Left.After = part.Through; err != nil || len(positions) == 0 {
		return 0, err
	}
	r.Batch, r.BatchAt = int64(len(positions)), now
	return r.Batch, execAll(ctx, tx, Q(`
		INSERT INTO waybill_scheduled (deliver_at, replay, replay_route, reapply, `+MessageColumns+`)
		SELECT ?, ?, ?, ?, `+MessageColumns+` FROM waybill_log WHERE ? ORDER BY position`,
		now, r.Number, r.route.ID, r.Reapply, r.db.driver.OneOf("position", positions)))
}

func (r *replay) batchPassed(ctx context.Context, tx Querier) (passed bool, err error) {
	_, err = ScanOne(ctx, tx, Q(`
		SELECT NOT EXISTS (SELECT 1 FROM waybill_scheduled WHERE replay = ?)
			AND NOT EXISTS (SELECT 1 FROM waybill_log WHERE replay = ? AND position > ?)`,
		r.Number, r.Number, r.route.Cursor), &passed)
	return passed, err
}

func (r *replay) finished() bool { return r.Left.Empty() && r.Batch == 0 }
