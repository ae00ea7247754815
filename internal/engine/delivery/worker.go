package delivery

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/engine/conflicts"
	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/engine/routes"
)

// slowCheckInterval is how often a worker checks for a slow message that blocks the
// cursor, or a slow key that fills the window. Whatever is still blocking at the next
// check is moved into holds.
const slowCheckInterval = 500 * time.Millisecond

// worker has the in-memory state of one session of a route. Only the goroutine that
// calls run may change it.
type worker struct {
	*Route
	// partition is the one that the worker delivers, of so many partitions.
	partition, partitions int
	store                 routeStore
	window                *window
	caller                caller
	slots                 slots
	throttle              throttle
	speed                 speedMeter
	handover              handover
	slowTopics            slowTopics
	// fanOut is nil unless the route sends to endpoints.
	fanOut *fanOut
	// stuck has the messages in abandoned calls that have not returned.
	stuck  map[holds.Ref]bool
	giveUp giveUpTimer
	// noticeBytes is the size of the dead messages whose notices are not checkpointed yet. Sending
	// waits while it is large.
	noticeBytes int64

	// These mirror counters in the route's row: messages delivered, checkpoints taken, and
	// operators' edits.
	delivered, step, edits int64
	lastError              string
	savedSinkStatus        sinkStatus
	paused, stopping       bool
	// sendsCancelled means that a stop has cancelled the sends in flight.
	sendsCancelled bool

	taskDone chan *storageTask
	// runningTask is nil unless a storage task is running.
	runningTask *storageTask
	// unconfirmed is a checkpoint whose save returned an error. It may or may not have
	// committed, and must be repeated before any other database work.
	unconfirmed *Checkpoint
	// storeFailure saves a task's error where the doctor finds it, or clears that. It may be nil.
	storeFailure                             func(context.Context, error)
	failures                                 backoff.Tracker
	wantRead, wantResume, wantWithdrawnCheck bool
	wantVerify, wantLookAhead                bool
	resumeAt, nextSave, nextTask, lastSave   time.Time

	// These record what spillSlowKeys saw at its last check: whether a full window was
	// blocking reads of the log or of holds, and the highest settled position.
	readBlocked, resumeBlocked bool
	settledBefore              int64

	// wakeAt is the earliest time at which delayed work can continue.
	wakeAt time.Time
}

func newWorker(route *Route, store routeStore, stored routes.Route, partition int, limits limits) *worker {
	slots, progress := newSlots(route.Sink, route.Concurrency), stored.Partitions[partition]
	w := &worker{
		Route: route, partition: partition, partitions: len(stored.Partitions), store: store,
		window: newWindow(progress.Cursor, limits, route.Shared.memory),
		caller: caller{
			sink: route.Sink, store: store, timeout: route.Timeout, logger: route.Logger, observers: route.Observers, checkScope: route.CheckScope,
			skipped:  conflicts.Skips{DB: route.DB, Logger: route.Logger, Route: stored}.Check,
			outcomes: make(chan outcome, 2*slots.maxCalls), connections: route.Connections,
		},
		slots:    slots,
		throttle: newThrottle(route.Rate / float64(len(stored.Partitions))),
		stuck:    map[holds.Ref]bool{},
		taskDone: make(chan *storageTask, 1),

		delivered: progress.Delivered, step: progress.Step, edits: stored.Edits, paused: stored.Paused,
		lastError: progress.LastError, savedSinkStatus: sinkStatus{lastError: progress.LastError, probing: progress.Probing},
		lastSave: time.Now(), wantRead: true, wantResume: true,
	}
	if index, ok := store.(endpointStore); ok && route.Endpoints != nil {
		w.fanOut = newFanOut(index.lastClock(), limits)
		w.window.ready.fanOut, w.window.sending.account, w.wantResume = w.fanOut, route.Shared.memory.Open(), false
	}
	if route.KeyBatch > 1 {
		w.caller.ordered, _ = route.Sink.(waybill.OrderedSink)
	}
	w.giveUpIn(0)
	w.slowTopics = slowTopics{inFlight: map[*call]bool{}, perMessage: map[string]time.Duration{}}
	w.window.ready.isolated = isolation{byTag: map[holds.Tag]*destination{}, limit: maxIsolated, mapping: route.Mapping}
	if w.partitions > 1 {
		w.caller.slots = route.slots.sizedAs(slots)
	}
	return w
}

func (w *worker) reportStorageHealth(err error) {
	w.Health.Report("progress of "+strings.Replace(string(routes.Job(w.Name, w.partition)), ":", " ", 1), err)
}

// run delivers messages until stopping is closed, and then stops gracefully. It starts
// sends only while leased reports true.
func (w *worker) run(ctx context.Context, stopping <-chan struct{}, leased func() bool) error {
	defer w.window.close()
	ctx, cancel := context.WithCancel(ctx)
	sendCtx, cancelSends := context.WithCancel(ctx)
	defer cancelSends()
	defer w.awaitGoroutines()
	defer cancel()

	if err := w.deliver(ctx, sendCtx, stopping, leased); err != nil {
		return err
	}
	return w.stop(ctx, cancelSends)
}

// deliver is the event loop. Each iteration starts whatever sends and database work it
// can, and then waits for one event.
func (w *worker) deliver(ctx, sendCtx context.Context, stopping <-chan struct{}, leased func() bool) error {
	ticks, wakeTimer := time.NewTicker(slowCheckInterval), time.NewTimer(0)
	defer ticks.Stop()
	logGrew, refreshed := w.Shared.LogGrew.Next(), w.Monitor.refreshed.Next()
	// Checked first, because the calls that a cancellation has failed must not lead to more sends.
	for ctx.Err() == nil {
		now := time.Now()
		w.wakeAt = time.Time{}
		if w.handover.begun() && w.slots.messages == 0 {
			return nil
		}
		w.scheduleEndpoints(now)
		if !w.paused && !w.checkingWithdrawn() && !w.handover.withholdsSends(now) && leased() {
			w.dispatch(sendCtx, now)
		}
		w.parkNewMessages()
		w.window.reportMemory()
		w.startTask(ctx, now)
		if !w.wakeAt.IsZero() {
			wakeTimer.Reset(w.wakeAt.Sub(now))
		}

		var err error
		select {
		case o := <-w.caller.outcomes:
			w.handleOutcome(o)
			for range len(w.caller.outcomes) {
				w.handleOutcome(<-w.caller.outcomes)
			}
		case task := <-w.taskDone:
			err = w.finishTask(task)
		case <-logGrew:
			logGrew, w.wantRead = w.Shared.LogGrew.Next(), true
		case <-refreshed:
			refreshed = w.Monitor.refreshed.Next()
			err = w.applyRouteState()
		case <-ticks.C:
			w.speed.recordLimit(w.currentLimit(time.Now()))
			w.isolateSlowTopic(time.Now())
			w.unloadOverdue(time.Now())
			w.spillSlowKeys()
			w.window.ready.isolated.endIsolation(time.Now())
		case <-wakeTimer.C:
		case <-w.handover.requested:
			w.handover = handover{beganAt: time.Now()}
		case <-stopping:
			return nil
		case <-ctx.Done():
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (w *worker) wakeIn(now time.Time, wait time.Duration) {
	if at := now.Add(wait); w.wakeAt.IsZero() || at.Before(w.wakeAt) {
		w.wakeAt = at
	}
}

// applyRouteState reacts to the route's row as the monitor last read it. It returns an
// error if a newer revision has replaced this one.
func (w *worker) applyRouteState() error {
	stored, found := w.Monitor.route(w.Name)
	if stored.Revision > w.Revision {
		return fmt.Errorf("revision %d of the route has been registered", stored.Revision)
	}
	w.paused = stored.Paused
	if stored.Edits > w.edits {
		// The last error may quote a message that has been erased.
		w.edits, w.wantWithdrawnCheck = stored.Edits, true
		w.clearErrors()
		w.store.ForgetPages()
		if w.fanOut != nil {
			w.fanOut.recheckHolds(time.Now())
		}
		w.giveUp.rescan = true
		w.giveUpIn(0)
	}
	var progress routes.Partition
	if found = found && len(stored.Partitions) == w.partitions; found {
		progress = stored.Partitions[w.partition]
	}
	if progress.HoldsDue {
		w.resumeIn(0)
	}
	// A missing row or a different checkpoint number may mean that the session was fenced off, or only
	// that the monitor's copy is stale. Checking the fence finds out.
	w.wantVerify = w.wantVerify || !found || progress.Step != w.step
	return nil
}

func (w *worker) clearErrors() {
	w.lastError = ""
	for _, d := range w.window.ready.isolated.byTag {
		d.lastError = ""
	}
}

// checkingWithdrawn reports whether a check for withdrawn messages is pending or
// running. Nothing is sent until it has finished.
func (w *worker) checkingWithdrawn() bool {
	return w.wantWithdrawnCheck || w.runningTask != nil && w.runningTask.checkWithdrawn != nil
}

// spillSlowKeys keeps slow messages and keys from delaying the others. It lets the
// cursor pass any message below one that was already settled at the last check. And if
// the window has been full since that check while the sink has free slots, it spills the
// lanes to make room for other keys.
func (w *worker) spillSlowKeys() {
	window := w.window
	window.passUpTo, w.settledBefore = w.settledBefore, window.highestSettled

	if f := w.fanOut; f != nil {
		if (w.readBlocked || w.resumeBlocked) && !w.paused {
			w.makeRoom(time.Now())
		}
		w.readBlocked = w.wantRead && !window.read.hasRoom(window.limits.page)
		w.resumeBlocked = len(f.hungry) > 0 && !window.canResume()
		f.wantSync = f.wantSync || w.wantRead
		return
	}
	if (w.readBlocked || w.resumeBlocked) && !w.paused {
		w.parkBacklogs()
	}
	sinkIsIdle := w.slots.room() > 0 && len(window.ready.untried) == 0 && !w.paused
	// While many keys fail, spilling would only copy an outage's backlog into holds.
	outage := w.throttle.probing() && len(window.lanes) >= outageThreshold
	if (w.readBlocked || w.resumeBlocked) && sinkIsIdle && !outage {
		window.spillAll()
	}
	w.readBlocked = w.wantRead && !window.read.hasRoom(window.limits.page)
	w.resumeBlocked = w.wantResume && !window.canResume()
}
