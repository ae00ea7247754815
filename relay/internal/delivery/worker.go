package delivery

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/storage"
)

// patience is how long a slow message may keep the cursor, or a slow key the
// window, before it is moved into holds.
const patience = 500 * time.Millisecond

// worker is one term of a route.
type worker struct {
	*Route
	term   ledger
	window *window
	caller caller
	slots  slots
	pace   pace
	// stuck is the messages that a sink still has, long after their time-out.
	stuck map[int64]bool

	delivered, step, edits int64
	lastError              string
	savedVerdict           verdict
	paused, stopping       bool
	// cutShort means that a stop has cancelled the sends in flight.
	cutShort bool

	rounds chan *round
	// current is the round that is running, if any.
	current *round
	// unconfirmed is a checkpoint that must be repeated before anything else.
	unconfirmed                      *storage.Checkpoint
	trouble                          backoff.Trouble
	wantRead, wantResume, wantReview bool
	resumeAt, nextSave, nextRound    time.Time

	// These are as of the last tick of patience.
	readBlocked, resumeBlocked bool
	settledBefore              int64

	// wakeAt is the earliest time at which something that had to wait can go on.
	wakeAt time.Time
}

func newWorker(route *Route, term ledger, stored storage.Route, limits limits) *worker {
	slots := newSlots(route.Sink, route.Concurrency)
	return &worker{
		Route: route, term: term,
		window: newWindow(stored.Cursor, limits),
		caller: caller{
			sink: route.Sink, timeout: route.Timeout, logger: route.Logger, watch: route.Watch,
			outcomes: make(chan outcome, 2*slots.maxCalls),
		},
		slots:  slots,
		pace:   newPace(route.Rate),
		stuck:  map[int64]bool{},
		rounds: make(chan *round, 1),

		delivered: stored.Delivered, step: stored.Step, edits: stored.Edits, paused: stored.Paused,
		lastError: stored.LastError, savedVerdict: verdict{stored.LastError, stored.Probing},
		wantRead: true, wantResume: true,
	}
}

// run works until stopping closes. It starts sends only while leased reports true.
func (w *worker) run(ctx context.Context, stopping <-chan struct{}, leased func() bool) error {
	ctx, cancel := context.WithCancel(ctx)
	sendCtx, cancelSends := context.WithCancel(ctx)
	defer cancelSends()
	defer w.awaitHelpers()
	defer cancel()

	if err := w.deliver(ctx, sendCtx, stopping, leased); err != nil {
		return err
	}
	return w.stop(ctx, cancelSends)
}

func (w *worker) deliver(ctx, sendCtx context.Context, stopping <-chan struct{}, leased func() bool) error {
	ticks, alarm := time.NewTicker(patience), time.NewTimer(0)
	defer ticks.Stop()
	grown, surveyed := w.Grown.Next(), w.Survey.refreshed.Next()
	for {
		now := time.Now()
		w.wakeAt = time.Time{}
		if !w.paused && !w.reviewing() && leased() {
			w.dispatch(sendCtx, now)
		}
		w.startRound(ctx, now)
		if !w.wakeAt.IsZero() {
			alarm.Reset(w.wakeAt.Sub(now))
		}

		var err error
		select {
		case o := <-w.caller.outcomes:
			w.land(o)
			for range len(w.caller.outcomes) {
				w.land(<-w.caller.outcomes)
			}
		case r := <-w.rounds:
			err = w.endRound(r)
		case <-grown:
			grown, w.wantRead = w.Grown.Next(), true
		case <-surveyed:
			surveyed = w.Survey.refreshed.Next()
			err = w.heedSurvey()
		case <-ticks.C:
			w.losePatience()
		case <-alarm.C:
		case <-stopping:
			return nil
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
	}
}

func (w *worker) wakeIn(now time.Time, wait time.Duration) {
	if at := now.Add(wait); w.wakeAt.IsZero() || at.Before(w.wakeAt) {
		w.wakeAt = at
	}
}

func (w *worker) heedSurvey() error {
	stored, found := w.Survey.route(w.Name)
	if stored.Revision > w.Revision {
		return fmt.Errorf("revision %d of the route has been registered", stored.Revision)
	}
	w.paused = stored.Paused
	if stored.Edits > w.edits {
		// The last error may quote a message that has been erased.
		w.edits, w.wantReview, w.lastError = stored.Edits, true, ""
	}
	if stored.HoldsDue {
		w.resumeIn(0)
	}
	// The survey may only be stale. A read finds out whether the term still stands.
	w.wantRead = w.wantRead || !found || stored.Step != w.step
	return nil
}

// reviewing reports whether a message in memory may have been withdrawn.
func (w *worker) reviewing() bool { return w.wantReview || w.current != nil && w.current.review != nil }

// losePatience keeps slow messages and keys from holding back the others.
func (w *worker) losePatience() {
	window := w.window
	window.overtake, w.settledBefore = w.settledBefore, window.highestSettled

	sinkIsIdle := w.slots.room() > 0 && len(window.ready.untried) == 0 && !w.paused
	// While many keys fail, spilling would only copy an outage's backlog into holds.
	outage := w.pace.probing() && len(window.lanes) >= slowAfter
	if (w.readBlocked || w.resumeBlocked) && sinkIsIdle && !outage {
		window.spillAll()
	}
	w.readBlocked = w.wantRead && !window.read.hasRoom(window.limits.page)
	w.resumeBlocked = w.wantResume && !window.canResume()
}
