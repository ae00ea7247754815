package delivery

import (
	"errors"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/plaintext"
	"github.com/waybill/waybill/internal/storage"
)

// judge settles each message of a call by its result.
func (w *worker) judge(o outcome) {
	var t tally
	for i, e := range o.call.entries {
		if o.errOf(i) == nil {
			t.delivered++
			w.window.finish(e)
		}
	}
	if t.delivered > 0 {
		w.delivered += int64(t.delivered)
		w.lastError = ""
	}
	if w.cutShort {
		// A failure that the stop may have caused is not the message's.
		return
	}
	logged := false
	for i, e := range o.call.entries {
		err := o.errOf(i)
		if err == nil {
			continue
		}
		if !logged && !e.item.Withdrawn {
			logged, w.lastError = true, plaintext.Error(err)
			w.Logger.Warn("a send failed", "id", e.item.Message.ID, "error", w.lastError, "messages", len(o.call.entries)-t.delivered)
		}
		w.judgeFailure(o.call, e, err, &t)
	}
	w.pace.answered(time.Now(), t)
}

func (w *worker) judgeFailure(c *call, e *entry, err error, t *tally) {
	if _, permanent := errors.AsType[*waybill.PermanentError](err); permanent {
		w.setAside(e, storage.Dead, 0, err)
		return
	}
	if refusal, ok := errors.AsType[*waybill.UnavailableError](err); ok {
		t.retryAfter = max(t.retryAfter, refusal.RetryAfter)
		// Refused again while others get through, it has a destination of its own that is
		// down, such as a subject without a stream. Then only its key waits.
		if e.item.Failures > 0 || e.refused && w.delivered > e.refusedAfter {
			t.held = append(t.held, e.position)
			w.setAside(e, storage.Retrying, w.blamelessPause(e), err)
			return
		}
		t.refused++
		e.refused, e.refusedAfter = true, c.deliveredBefore
		w.window.ready.refused = append(w.window.ready.refused, e)
		return
	}

	history := &e.item.History
	t.held, t.answered = append(t.held, e.position), t.answered || history.Failures == 0
	// Only a success since the message's last try shows that the fault is its own.
	if history.Failures == 0 || w.delivered <= history.DeliveredBefore {
		history.Attempts = max(history.Attempts, 1)
		w.setAside(e, storage.Retrying, w.blamelessPause(e), err)
		return
	}
	if history.Attempts++; history.Attempts >= w.MaxAttempts {
		w.setAside(e, storage.Dead, 0, err)
		return
	}
	w.setAside(e, storage.Retrying, w.Backoff.After(history.Attempts), err)
}

// blamelessPause stays short, so that a route drains soon after an outage, unless
// the route's own first pause is longer.
func (w *worker) blamelessPause(e *entry) time.Duration {
	schedule := w.Backoff
	schedule.Longest = min(schedule.Longest, max(whileDown.Longest, schedule.First))
	return schedule.After(e.item.Failures + 1)
}

// setAside turns a failed message into a hold.
func (w *worker) setAside(e *entry, state storage.HoldState, retryIn time.Duration, err error) {
	change := e.holdAs(state)
	change.Failures++
	change.DeliveredBefore, change.RetryIn, change.Error = w.delivered, retryIn, plaintext.Error(err)
	if state == storage.Dead {
		w.Logger.Error("a message is dead", "id", e.item.Message.ID, "topic", e.item.Message.Topic, "error", change.Error)
		if observer := w.Watch.Observer(); observer != nil {
			observer.Died(w.Name)
		}
		if w.SkipDead {
			change.Key = ""
		}
	}
	w.window.fail(e, change)
}
