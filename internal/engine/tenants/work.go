package tenants

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/engine/delivery"
	"github.com/waybill/waybill/internal/engine/endpoints"
	"github.com/waybill/waybill/internal/engine/features"
	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/engine/watchers"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// This file is all that a process knows about why a tenant needs a relay. A feature that adds
// work which no message, operation or due time announces must add it here.

// summary is a few numbers of which one changes whenever another process gives a tenant work.
type summary struct {
	// outbox and unchecked are 1 if there are such rows.
	outbox, unchecked int64
	stamp, operation  int64
	// nextTimer is when the first delayed message is due, or zero.
	nextTimer int64
	claimant  int64
	features  int64
}

var hasOutboxRows = query.New(`coalesce((SELECT 1 FROM {waybill_outbox} ORDER BY n LIMIT 1), 0)`)

func summaryExpressions(group watchers.Group) []query.SQL {
	return []query.SQL{
		hasOutboxRows,
		query.New(`coalesce((SELECT 1 FROM {waybill_quarantine} WHERE kind = 'unchecked' LIMIT 1), 0)`),
		query.New(`coalesce((SELECT stamp FROM {waybill_head} LIMIT 1), 0)`),
		query.New(`coalesce((SELECT number FROM {waybill_operations} ORDER BY number DESC LIMIT 1), 0)`),
		query.New(`coalesce((SELECT deliver_at FROM {waybill_scheduled} ORDER BY deliver_at LIMIT 1), 0)`),
		watchers.Claimant(group),
		features.Stored,
	}
}

func (s *summary) fields() []*int64 {
	return []*int64{&s.outbox, &s.unchecked, &s.stamp, &s.operation, &s.nextTimer, &s.claimant, &s.features}
}

func summaryOf(values []int64) (s summary) {
	for i, field := range s.fields() {
		*field = values[i]
	}
	return s
}

// never is a due time that is later than any other.
const never = math.MaxInt64

// work is what a tenant's tables hold for a relay to do. Times are on the database's clock.
type work struct {
	summary
	readAt        time.Time
	now, head     int64
	hasOperations bool
	routes        []routes.Route
	// nextHold is the earliest due time among the holds of each partition's row.
	nextHold map[string]int64
	// hasHolds is by partition's row too, and includes dead messages.
	hasHolds           map[string]bool
	messages, receipts expiry
	// optional has an entry for each of the [expiringTables] that is in use, and one for endpoints.
	optional []expiry
}

// expiry is when a table's oldest row was written, or zero, and how long its rows are kept.
type expiry struct{ oldest, period int64 }

// expiringTables belong to optional features. Each row has its own expires_at.
var expiringTables = []struct {
	feature         features.Set
	name, writtenAt query.Text
}{
	{features.Responses, "waybill_responses", "created_at"},
	{features.Workflows, "waybill_workflows", "updated_at"},
}

// expiringLookInterval is how often a sleeping tenant's [expiringTables] are read. An application
// can write to them without a message, and the shared poll cannot read them without their grants.
const expiringLookInterval = time.Hour

func (w *work) readExpiries(ctx context.Context, db *storage.DB) error {
	for _, table := range expiringTables {
		if !features.Set(w.features).Has(table.feature) {
			continue
		}
		var first expiry
		_, err := query.ScanOne(ctx, db, query.Bind(`
			SELECT `+table.writtenAt+`, expires_at - `+table.writtenAt+` FROM @table WHERE expires_at IS NOT NULL ORDER BY expires_at LIMIT 1`,
			query.Args{"table": query.Table(table.name)}), &first.oldest, &first.period)
		if err != nil {
			return err
		}
		w.optional = append(w.optional, first)
	}
	if !features.Set(w.features).Has(features.Endpoints) {
		return nil
	}
	oldest, kept, err := endpoints.OldestRecord(ctx, db)
	w.optional = append(w.optional, expiry{oldest, kept.Microseconds()})
	return err
}

// readWork reads the summary first, so that whatever the later statements miss changes it. It
// reads the tables in the order in which messages pass through them.
func readWork(ctx context.Context, db *storage.DB, group watchers.Group) (*work, error) {
	w := &work{nextHold: map[string]int64{}, hasHolds: map[string]bool{}}
	into := []any{&w.now, &w.head, &w.hasOperations, &w.messages.oldest, &w.messages.period, &w.receipts.oldest, &w.receipts.period}
	for _, field := range w.fields() {
		into = append(into, field)
	}
	err := db.Transact(ctx, func(tx *storage.DB) error {
		_, err := query.ScanOne(ctx, tx, query.Bind(`
			SELECT @now, (SELECT position FROM {waybill_head}), EXISTS (SELECT 1 FROM {waybill_operations} WHERE finished_at IS NULL),
				coalesce((SELECT logged_at FROM {waybill_log} ORDER BY position LIMIT 1), 0), messages,
				coalesce((SELECT created_at FROM {waybill_receipts} ORDER BY created_at LIMIT 1), 0), receipts, @summary
			FROM {waybill_retention}`, query.Args{"now": tx.Now(), "summary": query.Join(", ", summaryExpressions(group))}), into...)
		if w.readAt = time.Now(); err != nil {
			return err
		}
		if err := w.readExpiries(ctx, tx); err != nil {
			return err
		}
		if w.routes, err = routes.List(ctx, tx); err != nil {
			return err
		}
		return tx.Query(ctx, query.Bind(`
			SELECT r.name, coalesce((SELECT h.due_at @from_holds LIMIT 1), @never), `+query.Some(`{waybill_holds} WHERE route = r.name`)+`
			FROM {waybill_routes} AS r`,
			query.Args{"from_holds": holds.FromByDueTime(tx, query.New(`r.name`), query.New(`true`)), "never": int64(never)}), func(row query.Row) error {
			var (
				name string
				due  int64
				held bool
			)
			err := row.Scan(&name, &due, &held)
			w.nextHold[name], w.hasHolds[name] = due, held
			return err
		})
	})
	return w, err
}

func (w *work) route(name string) (routes.Route, bool) {
	if i := slices.IndexFunc(w.routes, func(r routes.Route) bool { return r.Name == name }); i >= 0 {
		return w.routes[i], true
	}
	return routes.Route{}, false
}

// owes reports whether a route may have messages that it has not delivered.
func (w *work) owes(route routes.Route) bool {
	return route.Cursor < w.head || slices.ContainsFunc(route.Partitions, func(p routes.Partition) bool { return w.hasHolds[p.Row] })
}

// local converts a due time to this process's clock. It is zero for never.
func (w *work) local(due int64) time.Time {
	const farthest = 24 * time.Hour
	if due == never {
		return time.Time{}
	}
	return w.readAt.Add(time.Duration(min(max(due, w.now)-w.now, farthest.Microseconds())) * time.Microsecond)
}

// deliveryDue returns when a relay with these routes next has something to do, other than pruning.
func (w *work) deliveryDue(own []delivery.Settings) time.Time {
	due := int64(never)
	if w.nextTimer != 0 {
		due = w.nextTimer
	}
	if w.outbox != 0 || w.unchecked != 0 || w.hasOperations {
		due = w.now
	}
	for _, settings := range own {
		route, found := w.route(settings.Name)
		if !found || route.Paused {
			continue
		}
		if route.Cursor < w.head {
			due = w.now
		}
		for _, partition := range route.Partitions {
			if next, found := w.nextHold[partition.Row]; found {
				due = min(due, next)
			}
		}
	}
	return w.local(due)
}

// readDeadlines brings forward the due time of each partition that will give up on a held message.
func (w *work) readDeadlines(ctx context.Context, db *storage.DB, own []delivery.Settings) error {
	for _, settings := range own {
		route, found := w.route(settings.Name)
		if found && route.ToEndpoints {
			if err := w.readEndpointsDue(ctx, db, settings); err != nil {
				return err
			}
			continue
		}
		if !found || settings.GiveUpAfter == 0 {
			continue
		}
		for _, partition := range route.Partitions {
			if !w.hasHolds[partition.Row] {
				continue
			}
			since, err := holds.EarliestDeliverable(ctx, db, query.Bind(`h.route = @route AND h.state <> 'dead' AND NOT h.discarded`, query.Args{"route": partition.Row}))
			if err != nil {
				return err
			}
			if since != 0 {
				w.nextHold[partition.Row] = min(w.nextHold[partition.Row], since+settings.GiveUpAfter.Microseconds())
			}
		}
	}
	return nil
}

// readEndpointsDue gives the route to endpoints the time at which it next sends or drops a held message.
func (w *work) readEndpointsDue(ctx context.Context, db *storage.DB, settings delivery.Settings) error {
	since, err := holds.EarliestDeliverable(ctx, db, query.New(`h.endpoint IS NOT NULL`))
	if err != nil || since == 0 {
		return err
	}
	kept, err := endpoints.KeptFor(ctx, db, settings.GiveUpAfter)
	if err != nil {
		return err
	}
	due, err := endpoints.NextDue(ctx, db)
	w.nextHold[settings.Name], w.hasHolds[settings.Name] = min(due, since+kept.Microseconds()), true
	return err
}

// pruningDue lets a row outlive its period by a twentieth, so that expired rows are pruned
// together. A row that is held stays expired, so passes are that far apart too.
func (w *work) pruningDue(prunedAt int64) time.Time {
	due := int64(never)
	if len(w.optional) > 0 {
		// The look at that time puts this off again, so it does not wake the tenant.
		due = w.now + expiringLookInterval.Microseconds()
	}
	for _, table := range append([]expiry{w.messages, w.receipts}, w.optional...) {
		if table.oldest != 0 {
			due = min(due, max(table.oldest+table.period, prunedAt)+max(table.period/20, minPruneInterval.Microseconds()))
		}
	}
	return w.local(due)
}

const minPruneInterval = time.Second

// isRegistered reports whether registering the routes would change nothing. The number of
// partitions counts only for a new plan, because replicas may disagree on it.
func (w *work) isRegistered(own []delivery.Settings, isNewPlan bool) bool {
	return !slices.ContainsFunc(own, func(settings delivery.Settings) bool {
		stored, found := w.route(settings.Name)
		return !found || stored.Revision < settings.Revision || stored.Revision == settings.Revision &&
			(!stored.Filter.Equal(settings.Filter) || isNewPlan && len(stored.Partitions) != max(settings.Partitions, 1))
	})
}

// hasKeysToUnblock reports whether a route that now skips dead messages has keys that one blocks.
func (w *work) hasKeysToUnblock(ctx context.Context, db *storage.DB, own []delivery.Settings) (bool, error) {
	for _, settings := range own {
		if route, found := w.route(settings.Name); found && settings.SkipDead {
			blocked, err := query.ScanOne(ctx, db, query.Bind(`
				SELECT 1 FROM {waybill_holds} WHERE @of_route AND state = 'dead' AND message_key IS NOT NULL LIMIT 1`,
				query.Args{"of_route": holds.OfRoute(db, "route", route.ID)}), new(int))
			if err != nil || blocked {
				return blocked, err
			}
		}
	}
	return false, nil
}
