package delivery

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/waybill/waybill/internal/engine/endpoints"
	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/storage"
)

// routeStore is the part of a route's database session that a worker uses.
type routeStore interface {
	Save(ctx context.Context, c Checkpoint) error
	Withdrawn(ctx context.Context, refs []holds.Ref) (map[holds.Ref]bool, error)
	OtherTopicAhead(ctx context.Context, topic string) (bool, error)
	GiveUp(ctx context.Context, request GiveUpRequest) (GivenUp, error)
	Resume(ctx context.Context, request ResumeRequest) (Resumed, error)
	Read(ctx context.Context, bounds messagelog.Bounds) (Page, error)
	Verify(ctx context.Context) error
	LoadPayloads(ctx context.Context, records []messagelog.Record, failing bool) (payloads [][]byte, release func(), err error)
	ForgetPages()
	StoreID() string
}

// endpointStore is the further part that a route to endpoints uses.
type endpointStore interface {
	syncEndpoints(ctx context.Context) error
	takeChangedEndpoints() []*endpoints.Endpoint
	lastClock() databaseClock
}

// storageTask is one batch of database work. In order, it saves a checkpoint or checks the
// fence, checks for withdrawn messages, gives up overdue holds, loads due holds and reads the log; each
// step is optional. Only one task runs at a time, so what it reads reflects every earlier checkpoint.
type storageTask struct {
	// checkpoint is nil once it is saved.
	checkpoint *Checkpoint
	verify     bool
	// checkWithdrawn lists the messages in memory that an operator may have discarded or
	// erased.
	checkWithdrawn []holds.Ref
	syncEndpoints  bool
	// giveUp and resume are nil unless the task takes that step.
	giveUp *GiveUpRequest
	resume *ResumeRequest
	// read bounds the page to load. With no rows, none is read.
	read messagelog.Bounds
	// lookPast, if set, is a slow topic, behind which to look for others.
	lookPast string

	// The remaining fields are the task's results.
	changedEndpoints []*endpoints.Endpoint
	withdrawn        map[holds.Ref]bool
	givenUp          *GivenUp
	resumed          *Resumed
	page             *Page
	othersAhead      bool
	err              error
}

func (task *storageTask) run(ctx context.Context, store routeStore) (err error) {
	ctx, cancel := context.WithTimeout(ctx, storage.CallTimeout)
	defer cancel()
	index, hasIndex := store.(endpointStore)
	if hasIndex {
		defer func() { task.changedEndpoints = index.takeChangedEndpoints() }()
	}
	if task.checkpoint != nil {
		if err := store.Save(ctx, *task.checkpoint); err != nil {
			return err
		}
		task.checkpoint = nil
	} else if task.verify {
		if err := store.Verify(ctx); err != nil {
			return err
		}
	}
	if task.syncEndpoints {
		if err := index.syncEndpoints(ctx); err != nil {
			return err
		}
	}
	if task.checkWithdrawn != nil {
		if task.withdrawn, err = store.Withdrawn(ctx, task.checkWithdrawn); err != nil {
			return err
		}
	}
	if task.giveUp != nil {
		givenUp, err := store.GiveUp(ctx, *task.giveUp)
		if err != nil {
			return err
		}
		task.givenUp = &givenUp
	}
	return task.load(ctx, store)
}

func (task *storageTask) load(ctx context.Context, store routeStore) (err error) {
	if task.lookPast != "" {
		if task.othersAhead, err = store.OtherTopicAhead(ctx, task.lookPast); err != nil {
			return err
		}
	}
	if task.resume != nil {
		resumed, err := store.Resume(ctx, *task.resume)
		if err != nil {
			return err
		}
		task.resumed = &resumed
	}
	if task.read.Rows > 0 {
		page, err := store.Read(ctx, task.read)
		if err != nil {
			return err
		}
		task.page = &page
	}
	return nil
}

func (task *storageTask) empty() bool {
	return task.checkpoint == nil && task.checkWithdrawn == nil && task.giveUp == nil && task.resume == nil && task.read.Rows == 0 &&
		!task.verify && task.lookPast == "" && !task.syncEndpoints
}

// startTask starts a storage task if there is work to do and none is running. A
// checkpoint that failed is repeated before anything else.
func (w *worker) startTask(ctx context.Context, now time.Time) {
	if w.runningTask != nil {
		return
	}
	if now.Before(w.nextTask) {
		w.wakeIn(now, w.nextTask.Sub(now))
		return
	}
	task := &storageTask{checkpoint: w.unconfirmed}
	if task.checkpoint == nil {
		task = w.planNextTask(now)
	}
	if task.empty() {
		return
	}
	w.runningTask = task
	// One failure is usually a lost connection, and the next task should not wait for its report.
	failedBefore := w.failures.Failing()
	go func() {
		task.err = task.run(ctx, w.store)
		if w.storeFailure != nil && (task.err == nil || failedBefore) {
			w.storeFailure(ctx, task.err)
		}
		w.taskDone <- task
	}()
}

// planNextTask gives a route to endpoints its reads in tasks of their own, in turn with the other work.
// A flood makes that work slow, and new messages for other customers would wait for all of it.
func (w *worker) planNextTask(now time.Time) *storageTask {
	if w.fanOut == nil {
		task := w.planTask(now)
		w.planRead(task)
		return task
	}
	task := new(storageTask)
	if !w.fanOut.justRead {
		w.planRead(task)
	}
	if task.empty() {
		task = w.planTask(now)
	}
	if task.empty() {
		w.planRead(task)
	}
	w.fanOut.justRead = task.read.Rows > 0
	return task
}

func (w *worker) planRead(task *storageTask) {
	if !w.stopping && !w.paused && w.wantRead && w.window.canRead() {
		task.read = w.window.read.reserve(w.window.limits.page)
		w.wantRead, w.readBlocked = task.read.Rows == 0, false
	}
}

// planTask collects the database work that is due now, other than reading the log, and schedules a wake-up for the
// work that is due later.
func (w *worker) planTask(now time.Time) *storageTask {
	task := &storageTask{verify: w.wantVerify && !w.stopping}
	w.wantVerify = false
	loading := !w.stopping && !w.paused
	if w.wantLookAhead && loading {
		w.wantLookAhead, task.lookPast = false, w.slowTopics.suspect
	}
	if f := w.fanOut; f != nil && !w.stopping {
		task.syncEndpoints, f.wantSync = f.wantSync, false
		w.wantResume, w.resumeAt = len(f.hungry) > 0, now
	}
	satisfied, anyHungry := w.satisfied()
	if anyHungry {
		w.resumeIn(0)
	}
	// Decided once, because other routes change how much memory is free, and holds may be loaded
	// only after a checkpoint.
	canResume := loading && w.window.canResume()
	resumeDue := func() bool { return canResume && w.wantResume && !now.Before(w.resumeAt) }
	if w.unsaved() {
		// Checkpoint early if something is waiting for it. In particular, holds cannot be
		// loaded while their rows are out of date.
		saveNow := w.stopping || w.window.urgent && !w.throttle.probing() || resumeDue() || w.giveUpDue(now) ||
			len(w.window.ahead) >= w.window.limits.ahead/2
		switch due := w.checkpointDue(); {
		case !now.Before(due):
			task.checkpoint, w.nextSave = w.takeCheckpoint(), w.Shared.nextCheckpoint(now)
		case saveNow:
			task.checkpoint, w.nextSave = w.takeCheckpoint(), now.Add(checkpointInterval)
		default:
			w.wakeIn(now, due.Sub(now))
		}
	}
	if w.wantWithdrawnCheck && !w.stopping {
		w.wantWithdrawnCheck = false
		for _, e := range w.window.unsettled() {
			task.checkWithdrawn = append(task.checkWithdrawn, e.ref())
		}
	}
	w.planGiveUp(task, now)
	if resumeDue() {
		w.wantResume, w.resumeBlocked = false, false
		task.resume = &ResumeRequest{
			Bounds: w.window.resumed.reserve(w.window.limits.page), Loaded: w.window.loadedRefs(),
			Satisfied: satisfied, ParkedAfter: w.window.ready.isolated.takeRefused(satisfied),
		}
		if w.fanOut != nil {
			task.resume.Endpoints = w.fanOut.takeHungry(task.resume.Bounds.Rows, now)
		}
	} else if w.wantResume && now.Before(w.resumeAt) {
		w.wakeIn(now, w.resumeAt.Sub(now))
	}
	return task
}

// checkpointDue returns when to save the progress, unless something needs it sooner.
func (w *worker) checkpointDue() time.Time {
	// A partition does not put it off, because the route's cursor is the lowest of them all.
	if skipped := w.window.skippedRows(); skipped > 0 && skipped < maxSkippedRows && w.sinkStatus() == w.savedSinkStatus && w.partitions == 1 &&
		!w.fanOut.unsaved() {
		return w.lastSave.Add(max(w.Shared.skipDelay(), checkpointInterval))
	}
	return w.nextSave
}

func (w *worker) unsaved() bool {
	return w.window.unsaved() || w.sinkStatus() != w.savedSinkStatus || w.fanOut.unsaved()
}

// sinkStatus is what the route's status shows about its destination.
type sinkStatus struct {
	lastError          string
	probing, topicDown bool
}

func (w *worker) sinkStatus() sinkStatus {
	isolated := &w.window.ready.isolated
	return sinkStatus{cmp.Or(w.lastError, isolated.lastError()), w.throttle.probing() || isolated.onlyFailing(w.delivered), isolated.anyDown()}
}

func (w *worker) takeCheckpoint() *Checkpoint {
	c, mayMakeDue := w.window.checkpoint()
	c.Bottleneck = w.bottleneck()
	w.window.ready.isolated.recordParked(c.Held)
	w.savedSinkStatus, w.lastSave = w.sinkStatus(), time.Now()
	c.Delivered, c.LastError, c.Probing = w.delivered, w.savedSinkStatus.lastError, w.savedSinkStatus.probing
	w.step++
	if w.fanOut != nil {
		w.fanOut.addTo(&c, time.Now())
	}
	for _, change := range c.Held {
		if change.State == holds.Dead && w.DeadTopic != "" {
			w.noticeBytes -= change.Size
		}
	}
	if len(c.Held) > 0 {
		w.giveUpIn(slowCheckInterval)
	}
	if mayMakeDue {
		w.resumeIn(0)
	}
	return &c
}

// resumeIn schedules a check for due holds after wait, unless one is scheduled sooner.
func (w *worker) resumeIn(wait time.Duration) {
	if w.fanOut != nil {
		return // Each endpoint knows when its own holds are due.
	}
	if w.throttle.probing() {
		// Every failure asks for a check, and a check reads past all the holds that are in memory.
		wait = max(wait, slowCheckInterval)
	}
	if at := time.Now().Add(wait); !w.wantResume || at.Before(w.resumeAt) {
		w.wantResume, w.resumeAt = true, at
	}
}

// finishTask applies a task's results to the window, and schedules a retry if the task
// failed. It returns an error only if the session has been fenced off.
func (w *worker) finishTask(task *storageTask) error {
	w.runningTask, w.unconfirmed = nil, task.checkpoint
	w.window.read.loading, w.window.resumed.loading = messagelog.Bounds{}, messagelog.Bounds{}
	if errors.Is(task.err, storage.ErrFenced) {
		return task.err
	}
	w.reportStorageHealth(task.err)
	w.failures.Record(w.Logger, "read and save the route's progress", task.err)
	if task.err != nil {
		w.nextTask = time.Now().Add(w.failures.Delay())
		w.wantRead, w.wantWithdrawnCheck = true, w.wantWithdrawnCheck || task.checkWithdrawn != nil
		w.resumeIn(0)
	}
	if len(task.withdrawn) > 0 {
		for _, e := range w.window.unsettled() {
			e.item.Withdrawn = e.item.Withdrawn || task.withdrawn[e.ref()]
		}
		w.window.ready.releaseWithdrawn()
	}
	w.slowTopics.othersAhead = w.slowTopics.othersAhead || task.othersAhead && task.lookPast == w.slowTopics.suspect
	if w.fanOut != nil {
		w.applyEndpointResults(task)
	}
	if task.giveUp != nil {
		w.applyGivenUp(task)
	}
	if task.resumed != nil {
		w.applyParked(task.resumed.Parked)
		for _, held := range task.resumed.Queues {
			w.window.addResumed(held)
		}
		if task.resumed.Again {
			w.resumeIn(task.resumed.In)
		}
	}
	if task.page != nil {
		w.window.addPage(*task.page)
		w.wantRead = w.wantRead || task.page.More
	}
	return nil
}
