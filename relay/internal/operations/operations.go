// Package operations carries on with operators' bulk operations, so that they
// outlive the command that started them.
package operations

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/wake"
	"github.com/waybill/waybill/relay/internal/lease"
)

const lookEvery = 2 * time.Second

// Runner is the operations job.
type Runner struct {
	DB     *storage.DB
	Logger *slog.Logger
	// Nudges wakes the sequencer for what a replay has queued.
	Nudges *wake.Signal
}

// Work gives each unfinished operation a step in turn.
func (r Runner) Work(ctx context.Context, tenure *lease.Tenure) error {
	ctx, cancel := tenure.UntilStopping(ctx)
	defer cancel()
	var trouble backoff.Trouble
	for {
		pause, err := r.stepEach(ctx)
		if ctx.Err() == nil {
			trouble.Note(r.Logger, "carry on with operations", err)
		}
		if !backoff.Sleep(ctx, pause) {
			return nil
		}
	}
}

// stepEach goes on past an operation that fails, which must not stall the others.
func (r Runner) stepEach(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, storage.CallTimeout)
	defer cancel()
	pause := lookEvery
	underWay, failures := r.DB.UnderWay(ctx)
	for _, operation := range underWay {
		_, wait, err := r.DB.Step(ctx, operation.Number)
		if failures = errors.Join(failures, err); err == nil {
			pause = min(pause, wait)
			r.Nudges.Notify()
		}
	}
	return pause, failures
}
