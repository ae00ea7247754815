// Package search finds messages for an operator, and says what has become of each on every route.
package search

import (
	"context"
	"math"
	"slices"

	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Request says which messages to find.
type Request struct {
	messagelog.Selection
	// Routes are those to report on.
	Routes []routes.Route
	// Routed asks only for messages that one of the routes takes.
	Routed bool
	// State and Error, if set, must hold on one of the routes. Error is a part of
	// the error's text, in any letter case.
	State DeliveryState
	Error string
	// Copies includes those that replays have made.
	Copies bool
	// PayloadBytes is how much of each payload to load.
	PayloadBytes int
}

// Found is a message that a search has found.
type Found struct {
	messagelog.Record
	Table       Table
	PayloadSize int64
	Deliveries  []Delivery
}

// Newest searches the end of a span with one bounded statement, newest first, and
// returns what remains to be searched.
func Newest(ctx context.Context, db *storage.DB, table Table, r Request, span messagelog.Span, limit int) ([]Found, messagelog.Span, error) {
	part := r.LastPart(span)
	found, err := find(ctx, db, table, r, part, "DESC", limit)
	if span.Through = part.After; len(found) == limit {
		span.Through = found[limit-1].Position - 1
	}
	return r.inWantedState(found), span, err
}

// Oldest is like [Newest], but searches a span of the log from its start, oldest first.
func Oldest(ctx context.Context, db *storage.DB, r Request, span messagelog.Span, limit int) ([]Found, messagelog.Span, error) {
	part := r.FirstPart(span)
	found, err := find(ctx, db, Log, r, part, "ASC", limit)
	if span.After = part.Through; len(found) == limit {
		span.After = found[limit-1].Position
	}
	return r.inWantedState(found), span, err
}

// inWantedState finishes what the statement could not do: which cursor decides between pending
// and sent depends on a message's partition.
func (r Request) inWantedState(found []Found) []Found {
	if r.State != Pending && r.State != Sent || !slices.ContainsFunc(r.Routes, func(route routes.Route) bool { return len(route.Partitions) > 1 }) {
		return found
	}
	return slices.DeleteFunc(found, func(f Found) bool {
		return !slices.ContainsFunc(f.Deliveries, func(d Delivery) bool { return d.State == r.State })
	})
}

func find(ctx context.Context, db *storage.DB, table Table, r Request, span messagelog.Span, direction query.Text, limit int) ([]Found, error) {
	payload := query.New(`NULL`)
	if r.PayloadBytes > 0 {
		payload = query.Bind(`substr(l.payload, 1, @bytes)`, query.Args{"bytes": min(r.PayloadBytes, math.MaxInt32)})
	}
	var scanner messagelog.Scanner
	columns, fields := []query.SQL{query.New(messagelog.Columns), payload}, scanner.Fields()
	taken := make([]bool, len(r.Routes))
	for i, route := range r.Routes {
		columns, fields = append(columns, takenBy(db, route, table)), append(fields, &taken[i])
	}
	var all []Found
	err := db.Query(ctx, query.Bind(`SELECT @columns FROM @table AS l WHERE @in_span AND @wanted`+r.OrderBy(direction)+` LIMIT @limit`,
		query.Args{
			"columns": query.Join(", ", columns), "table": r.rowsOf(db, table), "in_span": span.Contains("l.position"),
			"wanted": r.wanted(db, table, span), "limit": limit,
		}),
		func(row query.Row) error {
			if err := row.Scan(fields...); err != nil {
				return err
			}
			found := Found{Record: scanner.Record(), Table: table, PayloadSize: scanner.PayloadSize()}
			for i, route := range r.Routes {
				if taken[i] {
					found.Deliveries = append(found.Deliveries, Delivery{Route: route.Name, State: stateWithoutHold(route, &found)})
				}
			}
			all = append(all, found)
			return nil
		})
	if err != nil || table != Log || len(all) == 0 || len(r.Routes) == 0 {
		return all, err
	}
	return all, addHolds(ctx, db, all, r.Routes)
}

func takenBy(dialect storage.Dialect, route routes.Route, table Table) query.SQL {
	if table != Log {
		return route.Filter.Condition(dialect)
	}
	return query.Bind(`(@routed AND (l.position > @began_after OR l.replay IS NOT NULL))`,
		query.Args{"routed": route.Condition(dialect), "began_after": route.BeganAfter})
}

func (r Request) wanted(dialect storage.Dialect, table Table, span messagelog.Span) query.SQL {
	all := []query.SQL{r.Condition(dialect)}
	if table == Log && !r.Copies {
		all = append(all, query.New(`l.replay IS NULL`))
	}
	switch asksForState := r.State != "" || r.Error != ""; {
	case asksForState && table == Log && len(r.Routes) > 0 && r.State != Pending && r.State != Sent:
		// With one subquery for all routes, the database can look its results up in the log.
		all = append(all, dialect.Among("l.position", r.heldPositions(dialect, span)))
	case asksForState || r.Routed:
		onAnyRoute := []query.SQL{query.New(`false`)}
		for _, route := range r.Routes {
			onAnyRoute = append(onAnyRoute, r.wantedOn(dialect, table, route))
		}
		all = append(all, query.Bind(`(@any)`, query.Args{"any": query.Join(" OR ", onAnyRoute)}))
	}
	return query.Join(" AND ", all)
}

func (r Request) heldPositions(dialect storage.Dialect, span messagelog.Span) query.SQL {
	onEach := query.Map(r.Routes, func(route *routes.Route) query.SQL {
		return query.Bind(`SELECT h.position FROM {waybill_holds} AS h WHERE @route AND @in_span AND @matches`,
			query.Args{"route": route.Holds(), "in_span": span.Contains("h.position"), "matches": r.holdMatches(dialect)})
	})
	return query.Bind(`SELECT position FROM (@on_each) AS held`, query.Args{"on_each": query.Join(" UNION ALL ", onEach)})
}

func (r Request) wantedOn(dialect storage.Dialect, table Table, route routes.Route) query.SQL {
	taken := takenBy(dialect, route, table)
	held := query.Bind(query.Some(`{waybill_holds} AS h WHERE @route AND h.position = l.position`),
		query.Args{"route": route.Holds()})
	switch {
	case table != Log:
		return taken
	case r.State == Pending:
		return query.Bind(`@taken AND l.position > @cursor`, query.Args{"taken": taken, "cursor": route.Cursor})
	case r.State == Sent:
		return query.Bind(`@taken AND l.position <= @cursor AND (l.position > @revised_after OR l.replay IS NOT NULL) AND NOT @held`,
			query.Args{"taken": taken, "cursor": route.FarthestCursor(), "revised_after": route.RevisedAfter, "held": held})
	}
	return query.Bind(`@taken OR @held`, query.Args{"taken": taken, "held": held})
}

// holdMatches ignores letter case, unlike a retry or a discard, which must take no more than was asked.
func (r Request) holdMatches(dialect storage.Dialect) query.SQL {
	all := []query.SQL{holds.Matching(dialect, holds.State(r.State), "")}
	if r.Error != "" {
		all = append(all, dialect.MatchAnyCase("h.error", "*"+r.Error+"*"))
	}
	return query.Join(" AND ", all)
}
