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
		// The first page may meet a database that is still down, so nobody waits for it.
		err := l.movePage(ctx, storage.CallTimeout)
		if err == nil {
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

// catchUp takes turns with new calls, a page for each batch. If they ran freely, steady
// traffic could keep the spool from ever being empty, or even fill it.
func (l *lane) catchUp(ctx context.Context) error {
	for !l.queue.Empty() {
		l.turn <- struct{}{}
		err := l.movePage(ctx, l.patience)
		<-l.turn
		if err != nil {
			return err
		}
	}
	l.logger.Info("the spool is empty, so calls go to the database again")
	return nil
}

func (l *lane) movePage(ctx context.Context, timeout time.Duration) error {
	page, err := l.queue.Front(batchBounds)
	if err != nil {
		return err
	}
	if err := l.attempt(ctx, timeout, page.Calls); err != nil {
		return err
	}
	return l.queue.Remove(page)
}
