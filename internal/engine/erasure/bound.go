package erasure

import (
	"context"

	"github.com/waybill/waybill/internal/engine/audit"
	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/engine/quarantine"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// fixBound limits the erasure to the newest message that matches now. It does not use the
// clock, because a received message is dated by its receiver, whose clock may be ahead.
func (t Task) fixBound(ctx context.Context, db *storage.DB) (err error) {
	t.Bound.Time, err = query.ScanInt(ctx, db, query.Bind(`
		SELECT coalesce(max(created_at), 0) FROM (
			SELECT created_at FROM (@outbox) AS l WHERE @selected
			UNION ALL SELECT created_at FROM {waybill_scheduled} AS l WHERE @selected
			UNION ALL SELECT created_at FROM {waybill_log} AS l WHERE @selected
		) AS matching`, query.Args{"outbox": storage.OutboxMessages(db), "selected": t.unbounded().Condition(db)}))
	if err != nil {
		return err
	}
	if err := t.boundResponses(ctx, db); err != nil {
		return err
	}
	if err := t.boundKeptEvents(ctx, db); err != nil {
		return err
	}
	_, err = quarantine.Find(ctx, db, func(e quarantine.Entry) bool {
		if t.selects(e.Message) {
			t.Bound.Time = max(t.Bound.Time, e.Message.CreatedAt.UnixMicro())
		}
		return false
	})
	return err
}

// quarantined returns the numbers of the selected entries. A conflict is selected whenever it
// arrived, because it may be a copy of a message that is being erased.
func (t Task) quarantined(ctx context.Context, db *storage.DB) ([]int64, error) {
	return quarantine.Find(ctx, db, func(e quarantine.Entry) bool {
		return t.selects(e.Message) && (t.Bound == nil || e.Kind != quarantine.Rejected || e.Message.CreatedAt.UnixMicro() <= t.Bound.Time)
	})
}

// Explain notes what a planned erasure destroys besides the content of delivered messages.
func (t Task) Explain(ctx context.Context, db *storage.DB, notes *audit.Notes) {
	all, err := routes.List(ctx, db)
	if notes.Err = err; err != nil {
		return
	}
	undelivered := []query.SQL{
		query.Bind(query.Some(`{waybill_holds} AS h WHERE @of_any_route AND h.position = l.position AND NOT h.discarded`),
			query.Args{"of_any_route": holds.OfAnyRoute(db, "h.route")}),
		query.New(query.Some(`{waybill_holds} AS h WHERE h.endpoint IS NOT NULL AND h.position = l.position AND NOT h.discarded`)),
	}
	for _, route := range all {
		undelivered = append(undelivered, query.Bind(`l.position > @cursor AND @routed`, query.Args{"cursor": route.Cursor, "routed": route.Condition(db)}))
	}
	selected := t.selection().Condition(db)
	notes.Count(ctx, db, "It destroys", query.Bind(`FROM (
			SELECT 1 AS one FROM (@outbox) AS l WHERE @selected AND l.deliver_at IS NULL
			UNION ALL SELECT 1 FROM {waybill_log} AS l WHERE @selected AND NOT l.erased AND (@undelivered)
		) AS matching`, query.Args{"outbox": storage.OutboxMessages(db), "selected": selected, "undelivered": query.Join(" OR ", undelivered)}),
		"still undelivered, which will never be sent.")
	notes.Count(ctx, db, "It destroys", query.Bind(`FROM (
			SELECT 1 AS one FROM (@outbox) AS l WHERE @selected AND l.deliver_at IS NOT NULL
			UNION ALL SELECT 1 FROM {waybill_scheduled} AS l WHERE @selected AND l.replay IS NULL
		) AS matching`, query.Args{"outbox": storage.OutboxMessages(db), "selected": selected}),
		"scheduled for later, such as a timer, which will never fire.")
	if notes.Err == nil {
		var numbers []int64
		numbers, notes.Err = t.quarantined(ctx, db)
		notes.Add("It deletes", int64(len(numbers)), "from the quarantine.")
	}
	t.explainResponses(ctx, db, notes)
	t.explainWorkflows(ctx, db, notes)
}
