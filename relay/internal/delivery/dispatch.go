package delivery

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/storage"
)

const defaultCalls = 16

// slots counts what a sink has in hand.
type slots struct {
	batch, maxCalls, maxMessages int
	calls, retryCalls, messages  int
	lastWasRetry                 bool
}

func newSlots(sink waybill.Sink, concurrency int) slots {
	var capacity waybill.Capacity
	if sized, ok := sink.(waybill.SizedSink); ok {
		capacity = sized.Capacity()
	}
	batch, calls := max(capacity.Batch, 1), cmp.Or(max(capacity.Calls, 0), defaultCalls)
	if concurrency == 0 {
		return slots{batch: batch, maxCalls: calls, maxMessages: batch * calls}
	}
	calls = max(min(calls, concurrency), (concurrency+batch-1)/batch)
	return slots{batch: batch, maxCalls: calls, maxMessages: concurrency}
}

// room is the size of the next call.
func (s *slots) room() int {
	if s.calls == s.maxCalls {
		return 0
	}
	return min(s.batch, s.maxMessages-s.messages)
}

// dispatch starts every call that it may, and says when it could start another.
func (w *worker) dispatch(ctx context.Context, now time.Time) {
	for w.slots.room() > 0 && !w.window.ready.empty() {
		allowed, wait := w.pace.allowance(now)
		if allowed == 0 {
			w.wakeIn(now, wait)
			return
		}
		pick, isRetry := w.choosePicker()
		if pick == nil {
			return
		}
		if entries := w.gather(pick, min(allowed, w.slots.room())); len(entries) > 0 {
			w.pace.sent(now, len(entries))
			w.startCall(ctx, &call{entries: entries, isRetry: isRetry, deliveredBefore: w.delivered})
		}
	}
}

// choosePicker says where the next call's messages come from. Retries travel apart
// and get half of the calls at most, so that messages which hang cannot take every
// slot.
func (w *worker) choosePicker() (pick picker, isRetry bool) {
	ready, s := &w.window.ready, &w.slots
	probing := w.pace.probing()
	if !probing {
		ready.restoreRefused()
	}
	mayRetry := len(ready.retries) > 0 && s.retryCalls < max(s.maxCalls/2, 1)
	switch {
	case len(ready.untried) > 0 && probing && w.pace.probes%2 == 1:
		// Bad messages come in runs, so look at the other end too.
		return ready.newestFirst(), false
	case len(ready.untried) > 0 && (probing || !mayRetry || s.lastWasRetry):
		return ready.oldest, false
	case mayRetry && (len(ready.refused) == 0 || !s.lastWasRetry):
		return ready.nextRetries(), true
	case len(ready.refused) > 0:
		return ready.nextRefused, false
	}
	return nil, false
}

// gather picks up to limit entries, in order, and settles those that need no sink.
func (w *worker) gather(pick picker, limit int) []*entry {
	var entries []*entry
	for len(entries) < limit {
		e := pick()
		if e == nil {
			break
		}
		switch flaw := cmp.Or(e.item.Flaw, w.Mapping.apply(&e.item.Message)); {
		case e.item.Withdrawn:
			tombstone := e.holdAs(storage.Discarded)
			tombstone.Key = ""
			w.window.fail(e, tombstone)
			w.lastError = "" // It may quote the message.
		case w.stuck[e.position]:
			// Sending it again would only strand another call.
			w.judgeFailure(nil, e, errAbandoned, new(tally))
		case flaw != nil:
			w.setAside(e, storage.Dead, 0, flaw)
		default:
			entries = append(entries, e)
		}
	}
	slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(a.position, b.position) })
	return entries
}

func (w *worker) startCall(ctx context.Context, c *call) {
	batch := make([]waybill.Message, len(c.entries))
	for i, e := range c.entries {
		batch[i] = e.item.Message
		batch[i].Route, batch[i].Attempt = w.Name, e.item.Failures+1
	}
	w.slots.calls++
	w.slots.messages += len(batch)
	if w.slots.lastWasRetry = c.isRetry; c.isRetry {
		w.slots.retryCalls++
	}
	go w.caller.send(ctx, c, batch)
}

// land takes in an outcome. An abandoned call keeps its slot until it returns, which
// bounds the goroutines that a sink can strand.
func (w *worker) land(o outcome) {
	c := o.call
	if c.entries != nil {
		if w.slots.messages -= len(c.entries); c.isRetry {
			w.slots.retryCalls--
		}
		if !o.returned {
			for _, e := range c.entries {
				c.stuck, w.stuck[e.position] = append(c.stuck, e.position), true
			}
		}
		w.judge(o)
		c.entries = nil
	}
	if o.returned {
		w.slots.calls--
		for _, position := range c.stuck {
			delete(w.stuck, position)
		}
	}
}
