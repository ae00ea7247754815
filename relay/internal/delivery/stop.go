package delivery

import (
	"context"
	"time"
)

// stop lets the sends in flight finish and saves every delivery, so that whoever
// comes next repeats none. It keeps the last fifth of the grace for the database.
func (w *worker) stop(ctx context.Context, cancelSends func()) error {
	w.stopping = true
	cut, giveUp := time.After(w.Grace*7/10), time.After(w.Grace*8/10)
	for {
		now := time.Now()
		w.wakeAt = now.Add(patience)
		sending := w.slots.messages > 0 && giveUp != nil
		if !sending {
			w.window.overtake = w.window.highestSettled
		}
		w.startRound(ctx, now)
		if !sending && w.current == nil && w.unconfirmed == nil && !w.unsaved() {
			return nil
		}

		select {
		case o := <-w.caller.outcomes:
			w.land(o)
		case r := <-w.rounds:
			if err := w.endRound(r); err != nil {
				return err
			}
		case <-cut:
			w.cutShort = true
			cancelSends()
		case <-giveUp:
			giveUp = nil
		case <-time.After(w.wakeAt.Sub(now)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// awaitHelpers waits for the goroutines of a cancelled term, so that the next one
// does not overlap it. A sink that ignores its context is left behind.
func (w *worker) awaitHelpers() {
	if w.current != nil {
		<-w.rounds
	}
	if w.cutShort {
		return
	}
	w.cutShort = true
	for deadline := time.After(min(abandonAfter, w.Grace/10)); w.slots.calls > 0; {
		select {
		case o := <-w.caller.outcomes:
			w.land(o)
		case <-deadline:
			return
		}
	}
}
