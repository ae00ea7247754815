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

// The bounds of the pause between two polls.
const (
	busyPoll = 2 * time.Millisecond
	idlePoll = 200 * time.Millisecond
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

	activeAt := time.Now()
	for {
		nudged := s.Nudges.Next()
		callCtx, cancel := context.WithTimeout(ctx, storage.CallTimeout)
		grew, more, err := sequence.Advance(callCtx)
		cancel()
		if err != nil {
			return err
		}
		if grew {
			activeAt = time.Now()
			s.Grown.Notify()
		}
		pause := pollPause(activeAt)
		if more {
			pause = 0
		}
		select {
		case <-tenure.Stopping:
			return nil
		case <-nudged:
		case <-time.After(pause):
		}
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

// pollPause grows with the silence, so a wait adds little to the gap between two
// messages, and an idle relay costs little.
func pollPause(activeAt time.Time) time.Duration {
	return min(max(time.Since(activeAt)/8, busyPoll), idlePoll)
}
