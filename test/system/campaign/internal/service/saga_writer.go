package service

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/test/system/campaign/internal/history"
)

// Workload says how many sagas and timers there are.
type Workload int

// The workloads.
const (
	NoWorkflows Workload = iota
	// FewWorkflows is one saga of each plan whenever a writer starts, so that they end about when the faults do.
	FewWorkflows
	// ManyWorkflows goes on for as long as the faults, and partitions the routes.
	ManyWorkflows
)

// pause lengthens the pause between sagas or webhooks in a long campaign, where they would otherwise
// build up a backlog that outweighs the entries.
func (w Workload) pause(usual time.Duration) time.Duration {
	if w == ManyWorkflows {
		return 4 * usual
	}
	return usual
}

const (
	sagaEvery  = 300 * time.Millisecond
	timerDelay = 1500 * time.Millisecond
)

var (
	sagaPlans  = []string{history.Quick, history.Silent, history.Hanging, history.Full, history.Refused, history.Declined}
	timerPlans = []string{history.Cancelled, history.Replaced, history.Kept, history.Unchanged}
)

// writeSagasAndTimers always writes one of each plan, even if the other writing has stopped.
func (p *process) writeSagasAndTimers(ctx context.Context) {
	flow := p.newSaga()
	for n := 0; n < len(sagaPlans) || p.Workflows == ManyWorkflows && !StopWriting.Exists(p.Dir); n++ {
		key := newSubject(sagaPlans[n%len(sagaPlans)])
		p.commitFact(ctx, key, history.SagaStarted, func(ctx context.Context, tx *sql.Tx) error {
			// The second start must change nothing.
			return errors.Join(flow.Start(ctx, tx, key, saga{}), flow.Start(ctx, tx, key, saga{}))
		})
		p.writeTimer(ctx, newSubject(timerPlans[n%len(timerPlans)]))
		if ctx.Err() != nil || !StopWriting.Exists(p.Dir) && !backoff.Sleep(ctx, p.Workflows.pause(sagaEvery)) {
			return
		}
	}
}

func newSubject(plan string) string { return fmt.Sprint(plan, "-", rand.Int64N(1<<48)) }

func (p *process) writeTimer(ctx context.Context, name string) {
	timer := func(fact string) waybill.Message {
		return waybill.Message{Topic: "timer", Key: name, Payload: []byte(fact), DeliverAt: time.Now().Add(timerDelay)}
	}
	first, plan := timer(history.FirstFired), history.PlanOf(name)
	set := p.commitFact(ctx, name, history.TimerSet, func(ctx context.Context, tx *sql.Tx) error {
		if plan == history.Replaced {
			return p.db.Replace(ctx, tx, name, first)
		}
		first.ID = name
		return p.db.Enqueue(ctx, tx, first)
	})
	// A timer whose commit is in doubt could still commit after its change.
	if !set || plan == history.Kept {
		return
	}
	// Some changes find the timer still in the outbox.
	backoff.Sleep(ctx, rand.N(100*time.Millisecond))
	fact := history.TimerCancelled
	if plan == history.Replaced {
		fact = history.TimerReplaced
	}
	changed := p.commitFact(ctx, name, fact, func(ctx context.Context, tx *sql.Tx) error {
		switch plan {
		case history.Replaced:
			return p.db.Replace(ctx, tx, name, timer(history.ReplacementFired))
		case history.Unchanged:
			return errors.Join(p.db.Cancel(ctx, tx, name), errRollBack)
		}
		return p.db.Cancel(ctx, tx, name)
	})
	// The servers share this process's clock. SQLite rounds to the millisecond.
	if changed && time.Until(first.DeliverAt) > time.Millisecond {
		p.journal.Record(history.Event{Kind: history.ChangedInTime, Text: name})
	}
}

// commitFact reports whether it is sure that fn has committed, together with the fact.
func (p *process) commitFact(ctx context.Context, subject, what string, fn func(context.Context, *sql.Tx) error) bool {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := p.db.Transact(ctx, func(tx *sql.Tx) error {
		if p.db.limitIdling != "" {
			if _, err := tx.ExecContext(ctx, p.db.limitIdling); err != nil {
				return err
			}
		}
		if err := insertFact(ctx, tx, subject, what); err != nil {
			return err
		}
		return fn(ctx, tx)
	})
	if err != nil && !errors.Is(err, errRollBack) {
		p.logger.Warn("a transaction failed", "error", err)
	}
	return err == nil
}
