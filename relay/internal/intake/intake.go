// Package intake stores what a source offers before the source acknowledges it.
package intake

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/wake"
	"github.com/waybill/waybill/relay/internal/health"
	"github.com/waybill/waybill/relay/internal/lease"
)

// Reader reads one source into the outbox.
type Reader struct {
	Name   string
	Source waybill.Source
	DB     *storage.DB
	Nudges *wake.Signal
	Logger *slog.Logger
	Health *health.Board
}

// Work is the source's job. It ends with the lease, even if the database cannot say who
// has that now: a source that kept its messages would let a successor take later ones first.
func (r *Reader) Work(ctx context.Context, tenure *lease.Tenure) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the source panicked: %v", cause)
		}
	}()
	ctx, cancel := tenure.UntilStopping(ctx)
	defer cancel()
	ctx, release := tenure.WhileValid(ctx)
	defer release()
	err = r.Source.Receive(ctx, receiver{r, tenure})
	if cause := context.Cause(ctx); errors.Is(cause, lease.ErrInDoubt) {
		return cause
	}
	return err
}

type receiver struct {
	*Reader
	tenure *lease.Tenure
}

// Accept keeps trying for as long as the lease lasts. Handing the batch back at each
// failure would use up the broker's limit on deliveries.
func (r receiver) Accept(ctx context.Context, batch []waybill.Message) (int, error) {
	var trouble backoff.Trouble
	loop := "intake of source " + r.Name
	defer r.Health.Report(loop, nil)
	for {
		err := r.store(ctx, batch)
		if err != nil && ctx.Err() != nil {
			return 0, ctx.Err()
		}
		r.Health.Report(loop, err)
		trouble.Note(r.Logger, "store received messages", err)
		if err == nil {
			return len(batch), nil
		}
		backoff.Sleep(ctx, trouble.Pause())
	}
}

func (r receiver) store(ctx context.Context, batch []waybill.Message) error {
	if !r.tenure.Valid() {
		return lease.ErrInDoubt
	}
	intake, err := storage.Call(ctx, func(ctx context.Context) (storage.Intake, error) {
		return r.DB.TakeIn(ctx, r.Name, batch)
	})
	if err != nil {
		return err
	}
	if intake.Quarantined > 0 {
		r.Logger.Warn("quarantined messages that break a limit", "count", intake.Quarantined)
	}
	r.Nudges.Notify()
	return nil
}
