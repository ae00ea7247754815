package delivery

import (
	"context"
	"errors"
	"time"

	"github.com/waybill/waybill/internal/storage"
)

// saveEvery is how much work a crash can repeat, and spaces out the commits.
const saveEvery = 50 * time.Millisecond

// ledger is the part of a [storage.Term] that a worker uses.
type ledger interface {
	Save(ctx context.Context, c storage.Checkpoint) error
	Withdrawn(ctx context.Context, positions []int64) (map[int64]bool, error)
	Resume(ctx context.Context, bounds storage.Bounds, inHand map[int64]bool) (storage.Resumed, error)
	Read(ctx context.Context, bounds storage.Bounds) (storage.Page, error)
}

// round is one turn of storage work: a checkpoint, then due holds, then the log.
// One runs at a time, so whatever it reads reflects every checkpoint before it.
type round struct {
	// checkpoint is nil once it is saved.
	checkpoint *storage.Checkpoint
	// review is the positions that an operator may have withdrawn.
	review []int64
	// inHand is nil unless the round is to resume holds.
	inHand map[int64]bool
	read   bool

	withdrawn map[int64]bool
	resumed   *storage.Resumed
	page      *storage.Page
	err       error
}

func (r *round) run(ctx context.Context, term ledger, bounds storage.Bounds) (err error) {
	ctx, cancel := context.WithTimeout(ctx, storage.CallTimeout)
	defer cancel()
	if r.checkpoint != nil {
		if err := term.Save(ctx, *r.checkpoint); err != nil {
			return err
		}
		r.checkpoint = nil
	}
	if r.review != nil {
		if r.withdrawn, err = term.Withdrawn(ctx, r.review); err != nil {
			return err
		}
	}
	if r.inHand != nil {
		resumed, err := term.Resume(ctx, bounds, r.inHand)
		if err != nil {
			return err
		}
		r.resumed = &resumed
	}
	if r.read {
		page, err := term.Read(ctx, bounds)
		if err != nil {
			return err
		}
		r.page = &page
	}
	return nil
}

// startRound begins whatever storage work is due.
func (w *worker) startRound(ctx context.Context, now time.Time) {
	if w.current != nil {
		return
	}
	if now.Before(w.nextRound) {
		w.wakeIn(now, w.nextRound.Sub(now))
		return
	}
	r := &round{checkpoint: w.unconfirmed}
	if r.checkpoint == nil {
		r = w.planRound(now)
	}
	if r.checkpoint == nil && r.review == nil && r.inHand == nil && !r.read {
		return
	}
	w.current = r
	go func() {
		r.err = r.run(ctx, w.term, w.window.limits.page)
		w.rounds <- r
	}()
}

func (w *worker) planRound(now time.Time) *round {
	r := &round{}
	loading := !w.stopping && !w.paused
	resumeDue := func() bool { return loading && w.wantResume && !now.Before(w.resumeAt) && w.window.canResume() }
	if w.unsaved() {
		// Holds cannot be resumed while the database has an old picture of them.
		pressing := w.stopping || w.window.urgent || resumeDue() || len(w.window.ahead) >= w.window.limits.ahead/2
		if pressing || !now.Before(w.nextSave) {
			r.checkpoint = w.takeCheckpoint(now)
		} else {
			w.wakeIn(now, w.nextSave.Sub(now))
		}
	}
	if w.wantReview && !w.stopping {
		w.wantReview = false
		for _, e := range w.window.unsettled() {
			r.review = append(r.review, e.position)
		}
	}
	if resumeDue() {
		w.wantResume, w.resumeBlocked, r.inHand = false, false, make(map[int64]bool, len(w.window.inHand))
		for position := range w.window.inHand {
			r.inHand[position] = true
		}
	} else if w.wantResume && now.Before(w.resumeAt) {
		w.wakeIn(now, w.resumeAt.Sub(now))
	}
	if loading && w.wantRead && w.window.canRead() {
		w.wantRead, w.readBlocked, r.read = false, false, true
	}
	return r
}

func (w *worker) unsaved() bool { return w.window.unsaved() || w.verdict() != w.savedVerdict }

// verdict is what status says about a route's destination.
type verdict struct {
	lastError string
	probing   bool
}

func (w *worker) verdict() verdict { return verdict{w.lastError, w.pace.probing()} }

func (w *worker) takeCheckpoint(now time.Time) *storage.Checkpoint {
	c, wakes := w.window.checkpoint()
	c.Delivered, c.LastError, c.Probing = w.delivered, w.lastError, w.pace.probing()
	w.savedVerdict, w.nextSave = w.verdict(), now.Add(saveEvery)
	w.step++
	if wakes {
		w.resumeIn(0)
	}
	return &c
}

// resumeIn asks for a look at the holds, no later than after the wait.
func (w *worker) resumeIn(wait time.Duration) {
	if at := time.Now().Add(wait); !w.wantResume || at.Before(w.resumeAt) {
		w.wantResume, w.resumeAt = true, at
	}
}

// endRound takes in what a round found. It fails if the term is over.
func (w *worker) endRound(r *round) error {
	w.current, w.unconfirmed = nil, r.checkpoint
	if errors.Is(r.err, storage.ErrFenced) {
		return r.err
	}
	w.reportRound(r.err)
	w.trouble.Note(w.Logger, "read and save the route's progress", r.err)
	if r.err != nil {
		w.nextRound = time.Now().Add(w.trouble.Pause())
		w.wantRead, w.wantReview = true, w.wantReview || r.review != nil
		w.resumeIn(0)
	}
	if len(r.withdrawn) > 0 {
		for _, e := range w.window.unsettled() {
			e.item.Withdrawn = e.item.Withdrawn || r.withdrawn[e.position]
		}
	}
	if r.resumed != nil {
		for _, run := range r.resumed.Runs {
			w.window.resume(run)
		}
		if r.resumed.Again {
			w.resumeIn(r.resumed.In)
		}
	}
	if r.page != nil {
		w.window.admit(*r.page)
		w.wantRead = w.wantRead || r.page.More
	}
	return nil
}
