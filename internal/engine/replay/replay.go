// Package replay is the bulk operation that sends messages again on one route.
//
// It copies them to the end of the log, marked for that route, by way of waybill_scheduled.
// From there they are ordered, retried and held like any others. It copies one batch at a
// time, so live traffic is never far back in the queue.
package replay

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/engine/audit"
	"github.com/waybill/waybill/internal/engine/endpoints"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

const (
	minBatch = 16
	// batchTime is about how long live messages wait behind a batch of a replay.
	batchTime = time.Second
)

// Task replays the selected messages on a route.
type Task struct {
	*audit.Operation
	Route routes.Route
	// endpoint is set by Plan and Step if the replay is for only one.
	endpoint *endpoints.Endpoint
}

// withEndpoint reads the endpoint that the replay is for, if any. One that is gone takes nothing.
func (t Task) withEndpoint(ctx context.Context, db *storage.DB) (Task, error) {
	if t.Endpoint == "" {
		return t, nil
	}
	found, err := endpoints.ByNumber(ctx, db, []int64{endpoints.ParseID(t.Endpoint)})
	if t.endpoint = new(endpoints.Endpoint); len(found) > 0 {
		t.endpoint = found[0]
	}
	return t, err
}

// condition leaves out the route's held messages, which it will deliver anyway.
func (t Task) condition(dialect storage.Dialect) query.SQL {
	wanted := query.Bind(query.None(`{waybill_holds} AS h WHERE @route AND h.position = l.position AND NOT h.discarded`),
		query.Args{"route": t.Route.Owns("h.route")})
	if t.endpoint != nil {
		wanted = t.endpoint.Replayable(dialect)
	}
	return query.Bind(`@selected AND @routed AND l.replay IS NULL AND NOT l.erased AND @wanted`,
		query.Args{"selected": t.Condition(dialect), "routed": t.Route.Filter.Condition(dialect), "wanted": wanted})
}

// Plan counts the selected messages that the route has passed.
func (t Task) Plan(ctx context.Context, db *storage.DB) (err error) {
	if t.Route.ToEndpoints && t.Endpoint == "" {
		return fmt.Errorf("%w: the route %q sends to customers' endpoints; replay to one endpoint", storage.ErrRefused, t.Route.Name)
	}
	if t.Kind == audit.Repair {
		t.Left = messagelog.Span{After: t.Positions[0] - 1, Through: t.Positions[len(t.Positions)-1]}
		t.Total, t.NextBatch = int64(len(t.Positions)), minBatch
		return nil
	}
	if t, err = t.withEndpoint(ctx, db); err != nil {
		return err
	}
	if t.Left, err = messagelog.SpanOf(ctx, db, t.Selection); err != nil {
		return err
	}
	t.Left.Through, t.NextBatch = min(t.Left.Through, t.Route.FarthestCursor()), minBatch
	if t.Bound != nil {
		if err := t.applyBound(ctx, db); err != nil || t.Bound.Fixed {
			t.Total = t.Bound.Count
			return err
		}
	}
	t.Total, err = messagelog.Count(ctx, db, t.Selection, t.Left, t.condition(db))
	return err
}

// Step copies the next batch, once the route has passed the last one.
func (t Task) Step(ctx context.Context, tx *storage.DB, limit int, now int64) (int64, error) {
	if t.Batch > 0 {
		if passed, err := t.batchPassed(ctx, tx); err != nil || !passed {
			return 0, err
		}
		perBatchTime := t.Batch * batchTime.Microseconds() / max(now-t.BatchAt, 1)
		t.Done, t.Batch, t.NextBatch = t.Done+t.Batch, 0, max(min(perBatchTime, 4*t.NextBatch, audit.MaxStepRows), minBatch)
	}
	t, err := t.withEndpoint(ctx, tx)
	if err != nil {
		return 0, err
	}
	positions, part, err := t.next(ctx, tx, min(limit, int(t.NextBatch)))
	if err == nil {
		positions, err = t.withinBound(positions)
	}
	if t.Left.After = part.Through; err != nil || len(positions) == 0 {
		return 0, err
	}
	if t.endpoint != nil {
		if err := endpoints.ForgetDead(ctx, tx, t.Route, t.endpoint.Number, positions); err != nil {
			return 0, err
		}
	}
	t.Batch, t.BatchAt = int64(len(positions)), now
	return t.Batch, query.ExecAll(ctx, tx, query.Bind(`
		INSERT INTO {waybill_scheduled} (deliver_at, replay, replay_route, reapply, `+storage.MessageColumns+`)
		SELECT @now, @replay, @route, @reapply, `+storage.MessageColumns+` FROM {waybill_log} WHERE @chosen ORDER BY position`,
		query.Args{"now": now, "replay": t.Number, "route": t.Route.ID, "reapply": t.Reapply, "chosen": tx.OneOf("position", positions)}))
}

// next returns the next positions to copy, and the part of the log that it has searched.
func (t Task) next(ctx context.Context, tx *storage.DB, limit int) ([]int64, messagelog.Span, error) {
	if t.Kind != audit.Repair || t.Left.Empty() {
		return messagelog.Next(ctx, tx, t.Selection, t.Left, t.condition(tx), limit)
	}
	done, _ := slices.BinarySearch(t.Positions, t.Left.After+1)
	listed := t.Positions[done:min(done+limit, len(t.Positions))]
	where := query.Bind(`@listed AND @condition`, query.Args{"listed": tx.OneOf("l.position", listed), "condition": t.condition(tx)})
	return messagelog.Next(ctx, tx, t.Selection, messagelog.Span{After: listed[0] - 1, Through: listed[len(listed)-1]}, where, limit)
}

func (t Task) batchPassed(ctx context.Context, tx *storage.DB) (passed bool, err error) {
	_, err = query.ScanOne(ctx, tx, query.Bind(`
		SELECT NOT EXISTS (SELECT 1 FROM {waybill_scheduled} WHERE replay = @replay)
			AND NOT EXISTS (SELECT 1 FROM {waybill_log} WHERE replay = @replay AND position > @cursor)`,
		query.Args{"replay": t.Number, "cursor": t.Route.Cursor}), &passed)
	return passed, err
}

// Finished reports whether the route has passed the last batch.
func (t Task) Finished() bool { return t.Left.Empty() && t.Batch == 0 }
