package storage

import (
	"context"
	"time"

	"github.com/waybill/waybill/internal/query"
)

const (
	minSweepInterval = 2 * time.Second
	// sweepSpacing is the wait after a sweep, as a multiple of the time that it took.
	sweepSpacing = 100
)

// Sweeper searches the parts of the outbox that a [Mover] no longer reads. Rows appear there when
// the outbox's numbering is restarted. A long-running transaction makes the search slow, so it runs
// beside the moves.
type Sweeper struct {
	// Next is when the next sweep is due.
	Next time.Time
	// MaxInterval limits the wait after a slow sweep.
	MaxInterval time.Duration

	cancel context.CancelFunc
	// result is nil unless a sweep has started and its result has not been used.
	result chan Sweep
}

// Sweep is the outcome of one search.
type Sweep struct {
	// Found is false for a search that failed, which says nothing about the outbox.
	Found, Failed bool
	Took          time.Duration
}

// Postpone sets when the next sweep is due, from the time that one takes.
func (s *Sweeper) Postpone(took time.Duration) {
	s.Next = time.Now().Add(min(max(minSweepInterval, sweepSpacing*took), s.MaxInterval))
}

// Poll starts a sweep if one is due, and returns the outcome of one that has ended. The statement
// selects the number of a row that moves would miss.
func (s *Sweeper) Poll(ctx context.Context, conn Conn, statement func() query.SQL) (sweep Sweep, ended bool) {
	if s.result == nil && time.Now().After(s.Next) {
		s.start(ctx, conn, statement().Routine())
	}
	select {
	case sweep = <-s.result:
		s.result = nil
		s.Postpone(sweep.Took)
		return sweep, true
	default:
		return sweep, false
	}
}

func (s *Sweeper) start(ctx context.Context, conn Conn, statement query.SQL) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), CallTimeout)
	result := make(chan Sweep, 1)
	s.cancel, s.result = cancel, result
	go func() {
		defer cancel()
		began := time.Now()
		found, err := query.ScanOne(ctx, conn, statement, new(int64))
		result <- Sweep{Found: found, Failed: err != nil, Took: time.Since(began)}
	}()
}

// Stop ends a sweep that is running, and discards its outcome.
func (s *Sweeper) Stop() {
	if s.result != nil {
		s.cancel()
		<-s.result
		s.result = nil
	}
}
