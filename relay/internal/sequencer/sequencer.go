// Package sequencer moves committed messages into the log, and tells the routes of
// its process when the log has grown.
package sequencer

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/wake"
	"github.com/waybill/waybill/relay/internal/lease"
)

// Sequencer is one process's part in sequencing.
type Sequencer struct {
	DB     *storage.DB
	Holder storage.Holder
	Logger *slog.Logger
	// Nudges says that the outbox may have something new.
	Nudges *wake.Signal
	// Grown fires when the log may have.
	Grown *wake.Signal

	leading atomic.Bool
}

// Lead is the sequencer's job.
func (s *Sequencer) Lead(ctx context.Context, tenure *lease.Tenure) error {
	sequence, err := storage.Call(ctx, func(ctx context.Context) (*storage.Sequence, error) {
		return s.DB.BeginSequence(ctx, s.Holder)
	})
	if err != nil {
		return err
	}
	s.leading.Store(true)
	defer s.leading.Store(false)
	s.Grown.Notify()
	bell, removeBell := s.DB.Doorbell(ctx, s.Logger)
	defer removeBell()

	pace := pace{activeAt: time.Now()}
	for cause := timer; cause != stop; {
		nudged, rings := s.Nudges.Next(), bell.Rings()
		select {
		case <-rings: // This move answers it.
		default:
		}
		step, err := storage.Call(ctx, func(ctx context.Context) (storage.Step, error) {
			return sequence.Advance(ctx, cause != timer)
		})
		if err != nil {
			return err
		}
		if step.Appended > 0 {
			s.Grown.Notify()
		}
		pace.note(step, cause == wakeUp)
		if bell.Arm(!pace.crowded()); pace.crowded() {
			nudged, rings = nil, nil
		}
		cause = wait(pace.pause(step, bell.Armed()), nudged, rings, tenure.Stopping)
	}
	return nil
}

// cause is what ended a wait.
type cause int

const (
	timer cause = iota
	wakeUp
	// earlyWakeUp came before the wait began.
	earlyWakeUp
	stop
)

func wait(pause time.Duration, nudged, rings, stopping <-chan struct{}) cause {
	select {
	case <-stopping:
		return stop
	case <-nudged:
		return earlyWakeUp
	case <-rings:
		return earlyWakeUp
	default:
	}
	select {
	case <-stopping:
		return stop
	case <-nudged:
		return wakeUp
	case <-rings:
		return wakeUp
	case <-time.After(pause):
		return timer
	}
}

// Follow watches the log while another process leads, until ctx ends.
func (s *Sequencer) Follow(ctx context.Context) {
	var (
		seen     storage.Mark
		activeAt time.Time
		trouble  backoff.Trouble
	)
	for backoff.Sleep(ctx, pollPause(activeAt)) {
		if s.leading.Load() {
			continue
		}
		head, err := storage.Call(ctx, s.DB.Head)
		if ctx.Err() != nil {
			return
		}
		trouble.Note(s.Logger, "watch the log", err)
		if err == nil && head != seen {
			seen, activeAt = head, time.Now()
			s.Grown.Notify()
		}
	}
}
