package storage

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
)

// Errors from [DB.Register].
var (
	ErrStartUnset    = errors.New("the route is new and the log already holds messages, so it must say where to start")
	ErrFilterChanged = errors.New("the filter has changed, which needs a higher revision")
)

// Start is where a new route begins.
type Start int

// The places where a new route can begin.
const (
	StartUnset Start = iota
	StartOldest
	StartNow
)

// Definition is what a relay declares about a route.
type Definition struct {
	Name     string
	Filter   Filter
	Revision int
	Start    Start
}

// Route is a route's stored state.
type Route struct {
	Name string
	// ID stays the same through a rename.
	ID       int64
	Filter   Filter
	Revision int
	Paused   bool
	// Cursor is the position up to which every message is delivered or held.
	Cursor int64
	// BeganAfter and RevisedAfter are the cursor when the route was created, and
	// when its filter last changed.
	BeganAfter, RevisedAfter int64
	// Edits rises whenever an operator withdraws messages from the route.
	Edits int64
	// Probing means that the route has slowed down, because everything fails.
	Probing bool
	// Step counts checkpoints.
	Step int64
	// Delivered counts acknowledgements.
	Delivered int64
	LastError string
	// HoldsDue means that some held message may be tried now.
	HoldsDue bool
}

// takes is true for the route's rows of the log, under the alias l.
func (r Route) takes(dialect Dialect) SQL {
	return Q(`(CASE WHEN l.replay_route IS NULL THEN ? ELSE l.replay_route = ? END)`, r.Filter.condition(dialect), r.ID)
}

// Routes returns every route, by name.
func (db *DB) Routes(ctx context.Context) ([]Route, error) {
	return db.readRoutes(ctx, db.conn, Q(`true`))
}

func (db *DB) readRoutes(ctx context.Context, q Querier, where SQL) ([]Route, error) {
	return collect(ctx, q, Q(`
		SELECT name, id, source, topics, revision, paused, cursor_position, began_after, revised_after,
			edits, probing, step, delivered, last_error,
			coalesce((SELECT h.due_at ? LIMIT 1) <= ?, false)
		FROM waybill_routes AS r WHERE ? ORDER BY name`, db.timedHolds(Q(`r.name`)), db.driver.Now(), where).Routinely(),
		func(r *Route) []any {
			return []any{
				&r.Name, &r.ID, &r.Filter.Source,
				jsonColumn[[]string]{&r.Filter.Topics},
				&r.Revision, &r.Paused,
				&r.Cursor, &r.BeganAfter, &r.RevisedAfter, &r.Edits, &r.Probing, &r.Step, &r.Delivered, &r.LastError, &r.HoldsDue,
			}
		})
}

// Register records all of the routes or none. A definition older than the stored
// one changes nothing.
func (db *DB) Register(ctx context.Context, definitions []Definition) error {
	return db.inTurn(ctx, func(tx Querier) error {
		if err := lockHead(ctx, tx); err != nil {
			return err
		}
		for _, definition := range definitions {
			if err := db.register(ctx, tx, definition); err != nil {
				return fmt.Errorf("route %q: %w", definition.Name, err)
			}
		}
		return nil
	})
}

func (db *DB) register(ctx context.Context, tx Querier, wanted Definition) error {
	found, err := db.readRoutes(ctx, tx, Q(`name = ?`, wanted.Name))
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return insertRoute(ctx, tx, wanted)
	}
	switch stored := found[0]; {
	case wanted.Revision > stored.Revision:
		// Clearing the token stops the old filter from moving the cursor any further.
		_, err = tx.Exec(ctx, Q(`
			UPDATE waybill_routes SET revised_after = CASE WHEN ? THEN revised_after ELSE cursor_position END,
				source = ?, topics = ?, revision = ?, token = '' WHERE name = ?`,
			wanted.Filter.equal(stored.Filter), wanted.Filter.Source, jsonText(wanted.Filter.Topics), wanted.Revision, wanted.Name))
		return err
	case wanted.Revision == stored.Revision && !wanted.Filter.equal(stored.Filter):
		return fmt.Errorf("%w (revision %d is %q, not %q)", ErrFilterChanged, stored.Revision, stored.Filter, wanted.Filter)
	}
	return nil
}

func insertRoute(ctx context.Context, tx Querier, wanted Definition) error {
	var head, beforeOldest int64
	_, err := ScanOne(ctx, tx, Q(`
		SELECT position, coalesce((SELECT min(position) - 1 FROM waybill_log), position) FROM waybill_head`),
		&head, &beforeOldest)
	if err != nil {
		return err
	}
	cursor := head
	switch {
	case wanted.Start == StartOldest:
		cursor = beforeOldest
	case wanted.Start == StartUnset && beforeOldest < head:
		return ErrStartUnset
	}
	_, err = tx.Exec(ctx, Q(`
		INSERT INTO waybill_routes (name, id, source, topics, revision, began_after, revised_after, cursor_position)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		wanted.Name, rand.Int64(), wanted.Filter.Source, jsonText(wanted.Filter.Topics), wanted.Revision, cursor, cursor, cursor))
	return err
}
