package admin

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/engine/audit"
	"github.com/waybill/waybill/internal/engine/operations"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/tuning"
)

// Operation is an entry of the audit trail: who did what, when, and how far it got.
type Operation struct {
	Number int64 `json:"number"`
	Request
	// NewName is the new name of a renamed route. Target is the operation that a Stop stopped.
	NewName string `json:"new_name,omitempty"`
	Target  int64  `json:"target,omitempty"`
	// Workflow has the instances that were acted on. Key names one of them.
	Workflow string `json:"workflow,omitempty"`
	// Endpoint is the one that was changed, or the only one that a replay is for. Change says how, such as "rotate".
	Endpoint string `json:"endpoint,omitempty"`
	Change   string `json:"change,omitempty"`
	// Customer and TokenID are set if the change was to a customer's API tokens.
	Customer string `json:"customer,omitempty"`
	TokenID  string `json:"token_id,omitempty"`
	// Entries are the numbers in the quarantine that a Drop was given, separated by spaces.
	Entries string `json:"entries,omitempty"`
	// Total is the number of messages that matched at the start. The final Done can differ from it
	// if messages are delivered, pruned or erased while the operation runs.
	Total     int64     `json:"total"`
	Done      int64     `json:"done"`
	StartedAt time.Time `json:"started_at"`
	// FinishedAt is zero while the operation is running.
	FinishedAt time.Time `json:"finished_at,omitzero"`
	// Stopped means that it was ended early, or that its route was removed.
	Stopped bool `json:"stopped,omitempty"`
	// Dead and Held count the copies of a replay or a repair that are undelivered now, although Done
	// includes them. Held ones are retrying, or waiting behind another message.
	Dead int64 `json:"dead,omitempty"`
	Held int64 `json:"held,omitempty"`
}

func operationOf(o audit.Operation) Operation {
	request := Request{
		Kind: Kind(o.Kind), Reapply: o.Reapply, Rate: o.Rate, By: By{Actor: o.Actor, Reason: o.Reason},
		Selection: Selection{
			Route: o.Route, State: State(o.State), Error: o.Error, Group: o.Group,
			ID: o.ID, Key: o.Key, Topic: o.Topic, Source: o.Source, Since: o.Since, Until: o.Until,
		},
	}
	request.All = o.RouteID != 0 && o.Kind != audit.Repair && request.Selection == Selection{Route: o.Route}
	return Operation{
		Number: o.Number, Request: request, NewName: o.NewName, Target: o.Target, Entries: strings.Trim(fmt.Sprint(o.Entries), "[]"), Total: o.Total, Done: o.Done,
		Endpoint: o.Endpoint, Change: o.Change, Customer: o.Customer, TokenID: o.Token,
		StartedAt: storage.Time(o.StartedAt), FinishedAt: storage.Time(o.FinishedAt), Stopped: o.Stopped, Workflow: o.Workflow,
	}
}

// Count returns how many messages a request would act on now, and changes nothing.
func (a *Admin) Count(ctx context.Context, request Request) (_ int64, err error) {
	defer wrap(&err, "count")
	if err := a.connect(); err != nil {
		return 0, err
	}
	planned, err := a.plan(ctx, request)
	return planned.Total, err
}

func (a *Admin) plan(ctx context.Context, request Request) (audit.Operation, error) {
	o, err := request.operation()
	if err != nil {
		return o, err
	}
	if err := request.applyBound(&o); err != nil {
		return o, err
	}
	return operations.Plan(ctx, a.db, o)
}

// Start records a bulk operation and returns at once. The operation is carried out in short
// steps by [Admin.Wait] and by any running relay that has a route, so it continues if the
// caller exits. A request with a Bound is refused if it can no longer be limited to it.
func (a *Admin) Start(ctx context.Context, request Request) (_ Operation, err error) {
	defer wrap(&err, "start")
	if err := a.connect(); err != nil {
		return Operation{}, err
	}
	o, err := a.plan(ctx, request)
	if err == nil {
		o, err = operations.Start(ctx, a.db, o)
	} else {
		err = audit.UnlessRepeated(ctx, a.db, &o, err)
	}
	return operationOf(o), err
}

// Wait runs an operation's steps until it finishes, and calls progress, unless that is
// nil, after each step. If ctx ends first, the operation is not stopped.
//
// A retry or discard finishes when the messages are marked. A replay finishes when its
// route has delivered or held each message, so it needs a relay that runs the route.
func (a *Admin) Wait(ctx context.Context, number int64, progress func(Operation)) (last Operation, err error) {
	defer wrap(&err, "wait")
	if err := a.connect(); err != nil {
		return Operation{}, err
	}
	for {
		o, delay, err := operations.Step(ctx, a.db, number)
		if err != nil {
			return last, err
		}
		if last = operationOf(o); o.FinishedAt != 0 {
			err = a.addUndelivered(ctx, &last)
		}
		if progress != nil {
			progress(last)
		}
		if o.FinishedAt != 0 {
			return last, err
		}
		if !backoff.Sleep(ctx, delay) {
			return last, ctx.Err()
		}
	}
}

// Stop ends a running operation. It does not undo the steps that have already run.
func (a *Admin) Stop(ctx context.Context, number int64, by By) (err error) {
	defer wrap(&err, "stop")
	if err := a.connect(); err != nil {
		return err
	}
	return a.command(ctx, Stop, audit.Request{Target: number}, by)
}

// Operation returns one entry of the audit trail.
func (a *Admin) Operation(ctx context.Context, number int64) (_ Operation, err error) {
	defer wrap(&err, "audit")
	if err := a.connect(); err != nil {
		return Operation{}, err
	}
	found, err := audit.List(ctx, a.db, min(number, math.MaxInt64-1)+1, 1)
	if err != nil {
		return Operation{}, err
	}
	if len(found) == 0 || found[0].Number != number {
		return Operation{}, fmt.Errorf("operation %d %w", number, ErrNotFound)
	}
	o := operationOf(found[0])
	err = a.addUndelivered(ctx, &o)
	return o, err
}

// Operations returns the audit trail, newest first: up to limit entries (50 if it is
// zero) from before the given number (any, if it is zero). It is never pruned.
func (a *Admin) Operations(ctx context.Context, before int64, limit int) (_ []Operation, err error) {
	defer wrap(&err, "audit")
	if err := a.connect(); err != nil {
		return nil, err
	}
	if limit, err = pageSize(limit, tuning.DefaultPage); err != nil {
		return nil, err
	}
	if before == 0 {
		before = math.MaxInt64
	}
	stored, err := audit.List(ctx, a.db, before, limit)
	if err != nil {
		return nil, err
	}
	trail, each := make([]Operation, len(stored)), make([]*Operation, len(stored))
	for i, o := range stored {
		trail[i], each[i] = operationOf(o), &trail[i]
	}
	return trail, a.addUndelivered(ctx, each...)
}
