package storage

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Errors from operators' commands.
var (
	ErrNotFound = errors.New("does not exist")
	ErrRefused  = errors.New("refused")
)

// FindRoute picks a route by name, or fails with a list of the known ones.
func FindRoute(routes []Route, name string) (Route, error) {
	for _, route := range routes {
		if route.Name == name {
			return route, nil
		}
	}
	known := "there are no routes yet"
	if len(routes) > 0 {
		known = "the routes are " + strings.Join(pluck(routes, func(r *Route) string { return r.Name }), ", ")
	}
	return Route{}, fmt.Errorf("the route %.80q %w; %s", name, ErrNotFound, known)
}

func (db *DB) routeNamed(ctx context.Context, q Querier, name string) (Route, error) {
	routes, err := db.readRoutes(ctx, q, Q(`true`))
	if err != nil {
		return Route{}, err
	}
	return FindRoute(routes, name)
}

// Command carries out an operation that is over at once, together with its row in
// the audit trail.
func (db *DB) Command(ctx context.Context, o Operation) (Operation, error) {
	err := db.inTurn(ctx, func(tx Querier) (err error) {
		switch o.Kind {
		case Cancel:
			err = db.cancel(ctx, tx, &o)
		case Stop:
			err = db.stop(ctx, tx, o.Target)
		default:
			err = db.changeRoute(ctx, tx, o)
		}
		if err != nil {
			return err
		}
		return db.record(ctx, tx, &o, true)
	})
	return o, err
}

func (db *DB) cancel(ctx context.Context, tx Querier, o *Operation) (err error) {
	if err := lockHead(ctx, tx); err != nil {
		return err
	}
	o.Done, err = db.deleteUnlogged(ctx, tx, o.Selection, Q(`l.deliver_at IS NOT NULL`))
	if o.Total = o.Done; err == nil && o.Done == 0 {
		err = fmt.Errorf("a delayed message with the id %q %w, or it has fallen due already", o.ID, ErrNotFound)
	}
	return err
}

func (db *DB) stop(ctx context.Context, tx Querier, number int64) error {
	target, err := readOperation(ctx, tx, number)
	if err != nil {
		return err
	}
	if target.FinishedAt != 0 {
		return fmt.Errorf("%w: operation %d is over already", ErrRefused, number)
	}
	now, err := scanInt(ctx, tx, Q(`SELECT ?`, db.driver.Now()))
	if err != nil {
		return err
	}
	// A replay's last batch is in its route's hands, and will be sent.
	target.Stopped, target.Done, target.Batch = true, target.Done+target.Batch, 0
	return finish(ctx, tx, &target, now)
}

func (db *DB) changeRoute(ctx context.Context, tx Querier, o Operation) error {
	if _, err := db.routeNamed(ctx, tx, o.Route); err != nil {
		return err
	}
	if o.Kind == Pause || o.Kind == Resume {
		return execAll(ctx, tx, Q(`UPDATE waybill_routes SET paused = ? WHERE name = ?`, o.Kind == Pause, o.Route))
	}
	var owner string
	job := string(RouteJob(o.Route))
	running, err := ScanOne(ctx, tx, Q(`SELECT owner FROM waybill_leases WHERE job = ? AND expires_at > ?`, job, db.driver.Now()), &owner)
	if err != nil {
		return err
	}
	if running {
		return fmt.Errorf("%w: %s is running the route %q and would bring it back; stop running it first", ErrRefused, owner, o.Route)
	}
	dropLease := Q(`DELETE FROM waybill_leases WHERE job = ?`, job)
	if o.Kind == Remove {
		return execAll(ctx, tx, Q(`DELETE FROM waybill_routes WHERE name = ?`, o.Route), Q(`DELETE FROM waybill_holds WHERE route = ?`, o.Route), dropLease)
	}
	switch _, err := db.routeNamed(ctx, tx, o.NewName); {
	case err == nil:
		return fmt.Errorf("%w: there is a route %q already", ErrRefused, o.NewName)
	case !errors.Is(err, ErrNotFound):
		return err
	}
	return execAll(ctx, tx,
		Q(`UPDATE waybill_routes SET name = ?, token = '' WHERE name = ?`, o.NewName, o.Route),
		Q(`UPDATE waybill_holds SET route = ? WHERE route = ?`, o.NewName, o.Route), dropLease)
}
