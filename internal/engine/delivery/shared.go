package delivery

import (
	"sync"
	"time"

	"github.com/waybill/waybill/internal/engine/memory"
	"github.com/waybill/waybill/internal/engine/sharedlog"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/wake"
)

const (
	// checkpointInterval is the usual time between a route's checkpoints. It limits both the
	// rate of commits and how much work is repeated after a crash.
	checkpointInterval = 50 * time.Millisecond
	// When many routes are busy, their checkpoints are checkpointSpacing apart, but each route
	// still has one every maxCheckpointInterval.
	checkpointSpacing     = 20 * time.Millisecond
	maxCheckpointInterval = time.Second

	// A route that has only skipped other routes' messages has nothing to repeat after a crash.
	// It waits skipDelayPerRoute for each other route before it saves its cursor, up to
	// maxSkipDelay or maxSkippedRows. The cursor still matters, because pruning waits for it.
	skipDelayPerRoute = 100 * time.Millisecond
	maxSkipDelay      = 30 * time.Second
	maxSkippedRows    = 50_000
)

// Shared is what the routes of one store have in common in one process.
type Shared struct {
	// LogGrew fires when the log may have new messages.
	LogGrew wake.Signal
	Log     *sharedlog.Reader

	db     *storage.DB
	memory *memory.Budget

	mu sync.Mutex
	// lastCheckpoint is the latest time that has been given out for a checkpoint.
	lastCheckpoint time.Time
}

// NewShared returns what a store's routes share. Several stores may share the budget.
func NewShared(db *storage.DB, budget *memory.Budget) *Shared {
	s := &Shared{db: db, memory: budget}
	s.Log = sharedlog.New(db, &s.LogGrew, budget)
	return s
}

// nextCheckpoint returns the time for the next checkpoint of a route that is saving one now.
func (s *Shared) nextCheckpoint(now time.Time) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	wait := min(max(s.lastCheckpoint.Add(checkpointSpacing).Sub(now), 0), maxCheckpointInterval)
	s.lastCheckpoint = now.Add(wait)
	return now.Add(max(wait, checkpointInterval))
}

func (s *Shared) skipDelay() time.Duration {
	return min(time.Duration(max(s.Log.Subscribers()-1, 0))*skipDelayPerRoute, maxSkipDelay)
}
