package storage

import "context"

// redrive marks holds to be tried again or to be dropped. The route's leaseholder
// acts on the marks.
type redrive struct {
	db *DB
	*Operation
	route Route
}

// holds completes a query for the selected holds. A waiting message has done no
// wrong, so it is selected only by its id or its state.
func (r *redrive) holds(failedBy SQL) SQL {
	failed := Q(`h.state IN ('dead', 'retrying')`)
	if r.Kind == Discard && (r.ID != "" || r.State == Waiting) {
		failed = Q(`true`)
	}
	// A message that fails only after it has been let through was never counted.
	return Q(`
		FROM waybill_holds AS h LEFT JOIN waybill_log AS l ON l.position = h.position
		WHERE h.route = ? AND ? AND NOT h.discarded AND coalesce(h.failed_at <= ?, true) AND ? AND ? AND ?`,
		r.route.Name, r.Left.condition("h.position"), failedBy, failed,
		holdCondition(r.db.driver, r.State, r.Error), r.condition(r.db.driver))
}

func (r *redrive) plan(ctx context.Context, q Querier) (err error) {
	r.Left = Span{Through: r.route.Cursor}
	r.Total, err = scanInt(ctx, q, Q(`SELECT count(*) ?`, r.holds(r.db.driver.Now())))
	return err
}

func (r *redrive) step(ctx context.Context, tx Querier, limit int, now int64) (int64, error) {
	// The route's row comes first, as it does in a checkpoint.
	edit := `edits = edits`
	if r.Kind == Discard {
		edit = `edits = edits + 1`
	}
	if _, err := tx.Exec(ctx, Q(`UPDATE waybill_routes SET `+edit+` WHERE name = ?`, r.route.Name)); err != nil {
		return 0, err
	}
	positions, err := collectInts(ctx, tx, Q(`SELECT h.position ? ORDER BY h.position LIMIT ?`, r.holds(Q("?", r.StartedAt)), limit+1))
	if err != nil {
		return 0, err
	}
	if r.Left.After = r.Left.Through; len(positions) > limit {
		positions, r.Left.After = positions[:limit], positions[limit-1]
	}
	if len(positions) == 0 {
		return 0, nil
	}
	mark := Q(`state = 'retrying', attempts = 0, due_at = ?`, now)
	if r.Kind == Discard {
		mark = discardMark(now)
	}
	r.Done += int64(len(positions))
	return int64(len(positions)), execAll(ctx, tx,
		Q(`UPDATE waybill_holds SET ? WHERE route = ? AND ?`, mark, r.route.Name, r.db.driver.OneOf("position", positions)))
}

func (r *redrive) finished() bool { return r.Left.Empty() }

// discardMark makes a failed hold due, so that its route drops it at once. A waiting
// one is dropped when its turn comes.
func discardMark(now int64) SQL {
	return Q(`discarded = true, due_at = CASE WHEN state IN ('dead', 'retrying') THEN ? ELSE due_at END`, now)
}
