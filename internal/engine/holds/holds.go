// Package holds defines the rows of waybill_holds. A hold is a message that a route's cursor
// has passed without delivering it. Package delivery writes and resumes holds; this package has
// what it shares with operators' commands. Its SQL fragments refer to the table by the alias h.
package holds

import (
	"context"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Key is the table's primary key.
const Key = "route, position"

// State says why a message below a route's cursor is not yet delivered.
type State string

// The states of a hold.
const (
	// Waiting is a message that has not failed, but was passed by the cursor.
	Waiting  State = "waiting"
	Retrying State = "retrying"
	Dead     State = "dead"
	// Discarded will never be delivered. Its hold is kept so that it is not reported as sent.
	Discarded State = "discarded"
)

// History is what a route remembers about a message's failures.
type History struct {
	// Failures counts every recorded failure.
	Failures int
	// Attempts counts the failures that count towards the route's limit.
	Attempts int
	// DeliveredBefore is the route's count of deliveries at the last failure. For an endpoint it is
	// the time of that failure.
	DeliveredBefore int64
}

// VisibleState is a hold's state as an operator sees it.
const VisibleState = `CASE WHEN h.discarded THEN 'discarded' ELSE h.state END`

// OfAnyRoute is always true for a route's hold, whose column route is given. It lets the database
// find a position in the primary key, which begins with the route.
func OfAnyRoute(dialect storage.Dialect, column query.Text) query.SQL {
	return dialect.Among(column, query.New(`SELECT name FROM {waybill_routes}`))
}

// OfRoute is true for the holds of any partition of a route.
func OfRoute(dialect storage.Dialect, column query.Text, id int64) query.SQL {
	return dialect.Among(column, query.Bind(`SELECT name FROM {waybill_routes} WHERE id = @id`, query.Args{"id": id}))
}

// Matching is true for the holds in a state whose error contains some text. Either may be empty.
func Matching(dialect storage.Dialect, state State, errorPart string) query.SQL {
	all := []query.SQL{query.New(`true`)}
	if state != "" {
		all = append(all, query.Bind(VisibleState+` = @state`, query.Args{"state": string(state)}))
	}
	if errorPart != "" {
		all = append(all, dialect.Match("h.error", "*"+errorPart+"*"))
	}
	return query.Join(" AND ", all)
}

// FromByDueTime completes a query for a route's holds that have a due time and meet a
// condition, earliest first.
func FromByDueTime(dialect storage.Dialect, route, condition query.SQL) query.SQL {
	return query.Bind(`FROM {waybill_holds} AS h`+dialect.UsingIndex("waybill_holds_by_time")+` WHERE @has_due_time AND @condition ORDER BY h.due_at, h.position`,
		query.Args{"has_due_time": dialect.HasDueTime(route), "condition": condition})
}

// MarkDiscarded is the assignments that discard a hold. A failed or parked hold becomes due, so that its
// route drops it at once. Another is dropped when its turn comes.
func MarkDiscarded(now int64) query.SQL {
	return query.Bind(`discarded = true, due_at = CASE WHEN state IN ('dead', 'retrying') OR due_at < 0 THEN @now ELSE due_at END`, query.Args{"now": now})
}

// EarliestDeliverable returns the earliest time from which a route's time limit counts for any of
// the holds that meet a condition, or zero if there are none. It looks only at the oldest.
func EarliestDeliverable(ctx context.Context, db *storage.DB, where query.SQL) (int64, error) {
	return query.ScanInt(ctx, db, query.Bind(`
		SELECT coalesce(min(coalesce(h.retried_at, l.logged_at)), 0) 
		FROM (SELECT h.position, h.retried_at FROM {waybill_holds} AS h WHERE @where ORDER BY h.position LIMIT 1000) AS h
		JOIN {waybill_log} AS l ON l.position = h.position`, query.Args{"where": where}))
}
