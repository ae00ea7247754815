package intake

import (
	"context"
	"time"

	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/plaintext"
	"github.com/waybill/waybill/internal/storage"
)

// drain moves spooled calls into the database, oldest first, until ctx ends.
func (l *lane) drain(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; {
		spooled := l.spooled.Next()
		if l.queue.Empty() {
			select {
			case <-spooled:
			case <-ctx.Done():
			}
			continue
		}
		more, err := l.movePage(ctx, storage.CallTimeout)
		if err == nil && !more {
			err = l.catchUp(ctx)
		}
		if err == nil || ctx.Err() != nil {
			failures = 0
			continue
		}
		failures++
		l.drainWarning.Do(func() { l.logger.Warn("calls are waiting in the spool", "error", plaintext.Error(err)) })
		backoff.Sleep(ctx, backoff.Background.After(failures))
	}
}

// catchUp holds new calls back while it moves the last few. Otherwise steady traffic
// would keep the spool from ever being empty.
func (l *lane) catchUp(ctx context.Context) error {
	l.turn.Lock()
	defer l.turn.Unlock()
	_, err := l.movePage(ctx, l.patience)
	if l.queue.Empty() {
		l.logger.Info("the spool is empty, so calls go to the database again")
	}
	return err
}

func (l *lane) movePage(ctx context.Context, timeout time.Duration) (more bool, err error) {
	page, err := l.queue.Front(batchBounds)
	if err != nil || len(page.Calls) == 0 {
		return false, err
	}
	if err := l.attempt(ctx, timeout, page.Calls); err != nil {
		return false, err
	}
	return page.Full, l.queue.Remove(page)
}
