package storage

import (
	"context"
	"math"
	"slices"
)

// Shelf is a table where a message can be.
type Shelf string

// The shelves, in the order that a message passes them.
const (
	OutboxShelf    Shelf = "outbox"
	ScheduledShelf Shelf = "scheduled"
	LogShelf       Shelf = "log"
)

// table gives every shelf the log's columns. A position then is a row's number.
func (s Shelf) table(dialect Dialect) SQL {
	const asInLog = `n AS position, deliver_at, 0 AS replay, false AS reapply, false AS erased, ` + MessageColumns
	switch s {
	case OutboxShelf:
		return Q(`(SELECT `+asInLog+` FROM (?) AS outbox)`, dialect.Outbox())
	case ScheduledShelf:
		return Q(`(SELECT ` + asInLog + ` FROM waybill_scheduled WHERE replay IS NULL)`)
	default:
		return Q(`waybill_log`)
	}
}

// Standing is where a message is on a route: a [HoldState], or one of these.
type Standing string

// The standings of a message that has no hold.
const (
	Pending Standing = "pending"
	Sent    Standing = "sent"
	// Unknown is a message that the route passed under an earlier filter.
	Unknown Standing = "unknown"
)

// Search is a question about messages.
type Search struct {
	Selection
	// Routes are those to report on.
	Routes []Route
	// Routed asks only for messages that one of the routes takes.
	Routed bool
	// Standing and Error, if set, must hold on one of the routes. Error is a part of
	// the error's text.
	Standing Standing
	Error    string
	// Copies includes those that replays have made.
	Copies bool
	// PayloadBytes is how much of each payload to load.
	PayloadBytes int
}

// Found is a message that a search has found.
type Found struct {
	Item
	Shelf      Shelf
	Deliveries []Delivery
}

// Delivery is a message's standing on one route.
type Delivery struct {
	Route    string
	Standing Standing
	History
	Error string
	// FailedAt and DueAt are microseconds since 1970, or zero.
	FailedAt, DueAt int64
}

// Extent returns the positions on a shelf that can hold the selection.
func (db *DB) Extent(ctx context.Context, shelf Shelf, s Selection) (span Span, err error) {
	if shelf == LogShelf {
		return s.logSpan(ctx, db.conn)
	}
	table := `waybill_` + string(shelf)
	_, err = ScanOne(ctx, db.conn,
		Q(`SELECT coalesce((SELECT min(n) - 1 FROM `+table+`), 0), coalesce((SELECT max(n) FROM `+table+`), 0)`),
		&span.After, &span.Through)
	return span, err
}

// Newest searches the end of a span with one bounded statement, newest first, and
// returns what remains to be searched.
func (db *DB) Newest(ctx context.Context, shelf Shelf, s Search, span Span, limit int) ([]Found, Span, error) {
	part := s.last(span)
	found, err := db.find(ctx, shelf, s, part, "DESC", limit)
	if span.Through = part.After; len(found) == limit {
		span.Through = found[limit-1].Position - 1
	}
	return found, span, err
}

// Oldest is [DB.Newest] from the start of a span of the log.
func (db *DB) Oldest(ctx context.Context, s Search, span Span, limit int) ([]Found, Span, error) {
	part := s.first(span)
	found, err := db.find(ctx, LogShelf, s, part, "ASC", limit)
	if span.After = part.Through; len(found) == limit {
		span.After = found[limit-1].Position
	}
	return found, span, err
}

func (db *DB) find(ctx context.Context, shelf Shelf, s Search, span Span, direction string, limit int) ([]Found, error) {
	var scanner itemScanner
	columns := []SQL{Q(itemColumns), Q(`NULL`)}
	if s.PayloadBytes > 0 {
		columns[1] = Q(`substr(l.payload, 1, ?)`, min(s.PayloadBytes, math.MaxInt32))
	}
	fields, taken := scanner.fields(), make([]bool, len(s.Routes))
	for i, route := range s.Routes {
		columns, fields = append(columns, db.takenBy(route, shelf)), append(fields, &taken[i])
	}
	var all []Found
	err := db.conn.Query(ctx,
		Q(`SELECT ? FROM ? AS l WHERE ? AND ?`+s.order(direction)+` LIMIT ?`,
			Join(", ", columns), shelf.table(db.driver), span.condition("l.position"), db.searchCondition(shelf, s, span), limit),
		func(row Row) error {
			if err := row.Scan(fields...); err != nil {
				return err
			}
			found := Found{Item: *scanner.take(), Shelf: shelf}
			for i, route := range s.Routes {
				if standing := route.standing(shelf, &found.Item, taken[i]); standing != "" {
					found.Deliveries = append(found.Deliveries, Delivery{Route: route.Name, Standing: standing})
				}
			}
			all = append(all, found)
			return nil
		})
	if err != nil || shelf != LogShelf || len(all) == 0 || len(s.Routes) == 0 {
		return all, err
	}
	return all, db.addHolds(ctx, all, s.Routes)
}

func (db *DB) takenBy(route Route, shelf Shelf) SQL {
	if shelf != LogShelf {
		return route.Filter.condition(db.driver)
	}
	return Q(`(? AND (l.position > ? OR l.replay IS NOT NULL))`, route.takes(db.driver), route.BeganAfter)
}

// standing is that of a message without a hold, or empty if it is not the route's.
func (r Route) standing(shelf Shelf, item *Item, taken bool) Standing {
	switch {
	case !taken:
		return ""
	case shelf != LogShelf || item.Position > r.Cursor:
		return Pending
	case item.Position <= r.RevisedAfter && item.Message.Replay == 0:
		return Unknown
	}
	return Sent
}

func (db *DB) searchCondition(shelf Shelf, s Search, span Span) SQL {
	all := []SQL{s.condition(db.driver)}
	if shelf == LogShelf && !s.Copies {
		all = append(all, Q(`l.replay IS NULL`))
	}
	if s.Routed || s.Standing != "" || s.Error != "" {
		onAnyRoute := []SQL{Q(`false`)}
		for _, route := range s.Routes {
			onAnyRoute = append(onAnyRoute, db.standingCondition(shelf, s, route, span))
		}
		all = append(all, Q(`(?)`, Join(" OR ", onAnyRoute)))
	}
	return Join(" AND ", all)
}

func (db *DB) standingCondition(shelf Shelf, s Search, route Route, span Span) SQL {
	taken := db.takenBy(route, shelf)
	held := Q(`EXISTS (SELECT 1 FROM waybill_holds AS h WHERE h.route = ? AND h.position = l.position)`, route.Name)
	switch {
	case shelf != LogShelf:
		return taken
	case s.Standing == Pending:
		return Q(`? AND l.position > ?`, taken, route.Cursor)
	case s.Standing == Sent:
		return Q(`? AND l.position <= ? AND (l.position > ? OR l.replay IS NOT NULL) AND NOT ?`, taken, route.Cursor, route.RevisedAfter, held)
	case s.Standing == "" && s.Error == "":
		return Q(`? OR ?`, taken, held)
	}
	return db.driver.Among("l.position", Q(`SELECT h.position FROM waybill_holds AS h WHERE h.route = ? AND ? AND ?`,
		route.Name, span.condition("h.position"), holdCondition(db.driver, HoldState(s.Standing), s.Error)))
}

// holdState is a hold's state as an operator sees it.
const holdState = `CASE WHEN h.discarded THEN 'discarded' ELSE h.state END`

// holdCondition selects holds under the alias h. Either argument may be empty.
func holdCondition(dialect Dialect, state HoldState, errorPart string) SQL {
	all := []SQL{Q(`true`)}
	if state != "" {
		all = append(all, Q(holdState+` = ?`, string(state)))
	}
	if errorPart != "" {
		all = append(all, dialect.Match("h.error", "*"+errorPart+"*"))
	}
	return Join(" AND ", all)
}

// addHolds reads the holds after the cursors, so that a message which a cursor had
// passed is never called sent while it is held.
func (db *DB) addHolds(ctx context.Context, all []Found, routes []Route) error {
	byPosition := map[int64]*Found{}
	for i := range all {
		byPosition[all[i].Position] = &all[i]
	}
	names := pluck(routes, func(r *Route) SQL { return Q("?", r.Name) })
	positions := pluck(all, func(f *Found) int64 { return f.Position })
	return db.conn.Query(ctx, Q(`
		SELECT h.position, h.route, `+holdState+`, h.failures, h.attempts, h.error, coalesce(h.failed_at, 0), coalesce(h.due_at, 0)
		FROM waybill_holds AS h WHERE h.route IN (?) AND ? ORDER BY h.route`, Join(", ", names), db.driver.OneOf("h.position", positions)),
		func(row Row) error {
			var (
				position int64
				d        Delivery
			)
			if err := row.Scan(&position, &d.Route, (*string)(&d.Standing), &d.Failures, &d.Attempts, &d.Error, &d.FailedAt, &d.DueAt); err != nil {
				return err
			}
			found := byPosition[position]
			if i := slices.IndexFunc(found.Deliveries, func(other Delivery) bool { return other.Route == d.Route }); i >= 0 {
				found.Deliveries[i] = d
			} else {
				found.Deliveries = append(found.Deliveries, d)
			}
			return nil
		})
}
