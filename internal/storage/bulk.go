package storage

import (
	"context"
	"fmt"
	"time"
)

const (
	// stepRows keeps each step's transaction short.
	stepRows = 2000
	// stepPoll is how often a step that waits for a route looks again.
	stepPoll = 50 * time.Millisecond
)

// task is the work of one kind of bulk operation.
type task interface {
	// plan sets the operation's Total and whatever its steps start from.
	plan(ctx context.Context, q Querier) error
	// step handles up to limit messages, and returns how many.
	step(ctx context.Context, tx Querier, limit int, now int64) (int64, error)
	finished() bool
}

func (db *DB) taskOf(o *Operation, route Route) (task, error) {
	switch o.Kind {
	case Retry, Discard:
		return &redrive{db, o, route}, nil
	case Replay:
		return &replay{db, o, route}, nil
	case Erase:
		return &erasure{db, o}, nil
	case Prune:
		return &pruning{db, o}, nil
	default:
		return nil, fmt.Errorf("this release cannot carry out an operation of the kind %q", o.Kind)
	}
}

// Plan counts what a bulk operation would act on, and changes nothing.
func (db *DB) Plan(ctx context.Context, o Operation) (Operation, error) {
	var (
		route Route
		err   error
	)
	if o.Route != "" {
		if route, err = db.routeNamed(ctx, db.conn, o.Route); err != nil {
			return o, err
		}
	}
	o.RouteID = route.ID
	task, err := db.taskOf(&o, route)
	if err == nil {
		err = task.plan(ctx, db.conn)
	}
	return o, err
}

// Start records a planned operation. Any process may then take its steps.
func (db *DB) Start(ctx context.Context, o Operation) (Operation, error) {
	err := db.inTurn(ctx, func(tx Querier) error { return db.record(ctx, tx, &o, false) })
	return o, err
}

// Step takes one short step of an operation, unless it is over, and says how long
// to wait before the next.
func (db *DB) Step(ctx context.Context, number int64) (o Operation, wait time.Duration, err error) {
	err = db.inTurn(ctx, func(tx Querier) (err error) {
		if o, err = readOperation(ctx, tx, number); err == nil && o.FinishedAt == 0 {
			wait, err = db.step(ctx, tx, &o)
		}
		return err
	})
	return o, wait, err
}

func (db *DB) step(ctx context.Context, tx Querier, o *Operation) (time.Duration, error) {
	now, err := scanInt(ctx, tx, Q(`SELECT ?`, db.driver.Now()))
	if err != nil {
		return 0, err
	}
	routes, err := db.readRoutes(ctx, tx, Q(`id = ?`, o.RouteID))
	if err != nil {
		return 0, err
	}
	if o.Route != "" && len(routes) == 0 {
		o.Stopped = true
		return 0, finish(ctx, tx, o, now)
	}
	task, err := db.taskOf(o, append(routes, Route{})[0])
	if err != nil {
		return 0, err
	}
	limit, wait := o.allowance(now)
	if limit == 0 {
		return wait, nil
	}
	before := o.Progress
	count, err := task.step(ctx, tx, limit, now)
	if err != nil {
		return 0, err
	}
	if count > 0 && o.Rate > 0 {
		o.PacedAt = max(o.PacedAt, now-o.burst()) + int64(float64(count)*1e6/o.Rate)
	}
	switch {
	case task.finished():
		return 0, finish(ctx, tx, o, now)
	case o.Progress == before:
		return stepPoll, nil
	}
	return 0, execAll(ctx, tx, Q(`UPDATE waybill_operations SET progress = ? WHERE number = ?`, jsonText(o.Progress), o.Number))
}

// burst is how much unused time the rate may save up: half a second, or one message.
func (o *Operation) burst() int64 { return int64(max(5e5, 1e6/o.Rate+1)) }

// allowance returns how many messages the rate allows now, or else how long to wait.
func (o *Operation) allowance(now int64) (int, time.Duration) {
	if o.Rate == 0 {
		return stepRows, 0
	}
	saved := float64(min(now-o.PacedAt, o.burst())) / 1e6
	if count := saved * o.Rate; count >= 1 && saved >= stepPoll.Seconds() || count >= stepRows {
		return int(min(count, stepRows)), 0
	}
	return 0, time.Duration(min(max(1/o.Rate-saved, stepPoll.Seconds()), 1) * float64(time.Second))
}

// pruning is a pass of retention that an operator has asked for.
type pruning struct {
	db *DB
	*Operation
}

func (p *pruning) plan(ctx context.Context, q Querier) (err error) {
	if p.Sweep, err = p.db.beginSweep(ctx, q, p.Until); err == nil {
		p.Total, err = Selection{}.countLog(ctx, q, p.Sweep.Log, notHeld)
	}
	return err
}

func (p *pruning) step(ctx context.Context, tx Querier, limit int, _ int64) (int64, error) {
	deleted, err := p.db.prune(ctx, tx, &p.Sweep, limit)
	p.Done += deleted
	return deleted, err
}

func (p *pruning) finished() bool { return p.Sweep.Finished() }
