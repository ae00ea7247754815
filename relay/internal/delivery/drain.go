package delivery

import (
	"cmp"
	"context"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/backoff"
)

// untilAsked is a pause that no test outlasts.
const untilAsked = 365 * 24 * time.Hour

// Drain is [Route.Work] for a test. It makes one call at a time, keeps no pace, and
// returns once nothing is due. A message that fails is not due again by itself.
func (r *Route) Drain(ctx context.Context, report func(waybill.Message, error)) error {
	term, stored, err := r.DB.BeginRoute(ctx, r.Definition, r.Holder)
	if err != nil || stored.Paused {
		return err
	}
	for found := r.SkipDead; found; {
		if found, err = term.SkipDead(ctx); err != nil {
			return err
		}
	}
	r.Backoff = backoff.Schedule{First: untilAsked, Longest: untilAsked}
	w := newWorker(r, term, stored, standardLimits)
	for {
		next := &round{inHand: map[int64]bool{}, read: true}
		if w.unsaved() {
			next.checkpoint = w.takeCheckpoint(time.Now())
		}
		if err := cmp.Or(next.run(ctx, term, w.window.limits.page), w.endRound(next)); err != nil {
			return err
		}
		if w.window.ready.empty() && !w.unsaved() {
			return nil
		}
		for !w.window.ready.empty() {
			if err := w.callAndWait(ctx, report); err != nil {
				return err
			}
		}
	}
}

func (w *worker) callAndWait(ctx context.Context, report func(waybill.Message, error)) error {
	pick := w.window.ready.oldest
	if len(w.window.ready.retries) > 0 {
		pick = w.window.ready.nextRetries()
	}
	entries := w.gather(func() *entry {
		e := pick()
		if e == nil || e.item.Withdrawn {
			return e
		}
		// As if refused while others passed, so that a refusal sets it aside too.
		e.refused, e.refusedAfter = true, -1
		if flaw := cmp.Or(e.item.Flaw, w.Mapping.apply(&e.item.Message)); flaw != nil {
			report(w.asSent(e), waybill.Permanent(flaw))
		}
		return e
	}, w.slots.room())
	if len(entries) == 0 {
		return nil
	}
	w.startCall(ctx, &call{entries: entries})
	o := <-w.caller.outcomes
	if !o.returned {
		return o.err
	}
	for i, e := range entries {
		report(w.asSent(e), o.errOf(i))
	}
	w.land(o)
	return nil
}

func (w *worker) asSent(e *entry) waybill.Message {
	msg := e.item.Message
	msg.Route, msg.Attempt = w.Name, e.item.Failures+1
	return msg
}
