// Package sequencer moves committed messages from the outbox into the log, where they get
// their positions, and tells the routes of every process when the log has grown.
package sequencer

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/waybill/waybill/internal/engine/lease"
	"github.com/waybill/waybill/internal/engine/sharedlog"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/wake"
)

// Sequencer is one process's part in sequencing. The process with the lease leads, and the
// others follow.
type Sequencer struct {
	DB     *storage.DB
	Holder lease.Holder
	Logger *slog.Logger
	// LogGrew fires when the log may have grown.
	LogGrew *wake.Signal
	// Log reads for this process's routes, and has the same signal.
	Log *sharedlog.Reader

	leading atomic.Bool
	// roleChanged fires when leading has changed.
	roleChanged wake.Signal
	// size outlasts a session, because a failed move ends the session.
	size moveSize
}

// Lead is the sequencer's job.
func (s *Sequencer) Lead(ctx context.Context, held *lease.Lease) error {
	session, err := storage.Call(ctx, func(ctx context.Context) (*Session, error) { return Begin(ctx, s.DB, s.Holder) })
	if err != nil {
		return err
	}
	defer session.Close()
	session.Log = s.Log
	s.setLeading(true)
	defer s.setLeading(false)
	s.LogGrew.Notify()
	notifier, stopNotifier := s.DB.NewNotifier(ctx, s.Logger)
	defer stopNotifier()
	announce, stopAnnouncing := s.startAnnouncing(ctx)
	defer stopAnnouncing()

	pacer := pacer{activeAt: time.Now()}
	for cause := timeout; cause != stop; {
		committedHere, notified := s.DB.Backend.Committed.Next(), notifier.Notifications()
		select {
		case <-notified: // The next move covers that commit.
		default:
		}
		session.Halvings = s.size.halvings
		step, err := storage.Call(ctx, func(ctx context.Context) (Step, error) { return session.Advance(ctx, cause != timeout) })
		if s.size.record(step, err); err != nil {
			return err
		}
		held.Report(ctx, nil)
		if step.Appended > 0 && !step.HandedOff {
			s.LogGrew.Notify()
		}
		if step.Appended > 0 && held.HasPeers() {
			announce()
		}
		pacer.record(step, cause == wakeUp)
		if notifier.Enable(!pacer.batching()); pacer.batching() {
			committedHere, notified = nil, nil
		}
		cause = wait(pacer.delay(step, notifier.Enabled()), committedHere, notified, held.Stopping)
	}
	return nil
}

func (s *Sequencer) setLeading(leading bool) {
	s.leading.Store(leading)
	s.roleChanged.Notify()
}

// cause is what ended a wait.
type cause int

const (
	timeout cause = iota
	wakeUp
	// earlyWakeUp came before the wait began.
	earlyWakeUp
	stop
)

func wait(delay time.Duration, committedHere, notified, stopping <-chan struct{}) cause {
	select {
	case <-stopping:
		return stop
	case <-committedHere:
		return earlyWakeUp
	case <-notified:
		return earlyWakeUp
	default:
	}
	select {
	case <-stopping:
		return stop
	case <-committedHere:
		return wakeUp
	case <-notified:
		return wakeUp
	case <-time.After(delay):
		return timeout
	}
}
