package lease

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/waybill/waybill/internal/backoff"
)

// ErrInDoubt means that another process may have taken the job.
var ErrInDoubt = errors.New("the lease has not been renewed")

// Tenure is one spell of holding a lease.
type Tenure struct {
	// Stopping closes when the job should finish what it has begun and return.
	Stopping <-chan struct{}

	expires atomic.Pointer[time.Time]
	cancel  context.CancelCauseFunc
}

// Valid reports whether the lease is known to be held still. While it is not, a
// job starts nothing new. What it has begun may go on, since a late renewal is
// more often a slow database than a rival.
func (t *Tenure) Valid() bool { return time.Now().Before(*t.expires.Load()) }

// UntilStopping returns a context for work that has nothing to finish on a stop.
func (t *Tenure) UntilStopping(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-t.Stopping:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// WhileValid returns a context for work that must not overlap a rival's, and that no
// fence in the database can stop. It ends with the cause [ErrInDoubt].
func (t *Tenure) WhileValid(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for t.Valid() {
			if !backoff.Sleep(ctx, time.Until(*t.expires.Load())) {
				return
			}
		}
		cancel(ErrInDoubt)
	}()
	return ctx, func() { cancel(nil) }
}

// extend records a grant that was asked for at the given time.
func (t *Tenure) extend(asked time.Time) {
	expires := asked.Add(lifetime)
	t.expires.Store(&expires)
}
