// Package retention prunes what has expired.
package retention

import (
	"context"
	"time"

	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/relay/internal/lease"
)

// Pruner is the retention job.
type Pruner struct {
	DB *storage.DB
}

// Work makes a pass now and then, often enough that nothing outstays its retention
// by more than a tenth.
func (p Pruner) Work(ctx context.Context, tenure *lease.Tenure) error {
	ctx, cancel := tenure.UntilStopping(ctx)
	defer cancel()
	for {
		pause, err := p.pass(ctx)
		if ctx.Err() == nil && err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
}

func (p Pruner) pass(ctx context.Context) (time.Duration, error) {
	sweep, err := storage.Call(ctx, p.DB.BeginSweep)
	for err == nil && !sweep.Finished() {
		sweep, err = storage.Call(ctx, func(ctx context.Context) (storage.Sweep, error) { return p.DB.Prune(ctx, sweep) })
	}
	if err != nil {
		return 0, err
	}
	kept, err := storage.Call(ctx, p.DB.Retention)
	return min(max(min(kept.Messages, kept.Receipts)/10, 100*time.Millisecond), time.Minute), err
}
