package intake

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/waybill/waybill/callback/internal/spool"
	"github.com/waybill/waybill/internal/plaintext"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/wake"
)

const warnInterval = 10 * time.Second

var (
	batchBounds = storage.Bounds{Rows: 500, Bytes: 4 << 20}
	errClosed   = errors.New("the handler is closed")
)

// writeFunc commits calls to the database. Writing a call twice stores it once, so
// a commit that was never confirmed is simply treated as failed.
type writeFunc func(context.Context, []storage.Callback) error

// lane commits one batch at a time. The calls that arrive meanwhile form the next,
// so a lone call waits for nothing and a crowd shares its commits.
type lane struct {
	write    writeFunc
	patience time.Duration
	logger   *slog.Logger
	// tickets has no buffer, so every ticket that is taken gets an answer.
	tickets chan ticket
	closing <-chan struct{}

	queue   *spool.Queue // Nil without a spool.
	caps    spool.Caps
	spooled wake.Signal
	// turn is held to store a batch, and by the drain to hold new calls back. Unlike
	// a mutex, it is first come, first served.
	turn chan struct{}

	lossWarning, drainWarning rate.Sometimes
}

type ticket struct {
	call   storage.Callback
	issued time.Time
	result chan error
}

func newLane(closing <-chan struct{}, write writeFunc, patience time.Duration, logger *slog.Logger) *lane {
	return &lane{
		write: write, patience: patience, logger: logger, closing: closing,
		tickets: make(chan ticket), turn: make(chan struct{}, 1),
		lossWarning: rate.Sometimes{Interval: warnInterval}, drainWarning: rate.Sometimes{Interval: warnInterval},
	}
}

func (l *lane) submit(call storage.Callback) error {
	t := ticket{call: call, issued: time.Now(), result: make(chan error, 1)}
	select {
	case l.tickets <- t:
	case <-l.closing:
		return errClosed
	}
	err := <-t.result
	if err != nil {
		l.lossWarning.Do(func() {
			l.logger.Error("a call could not be stored", "hook", call.Message.Source, "error", plaintext.Error(err))
		})
	}
	return err
}

func (l *lane) commitBatches() {
	for {
		select {
		case <-l.closing:
			return
		case first := <-l.tickets:
			batch := l.gather(first)
			calls := make([]storage.Callback, len(batch))
			for i, t := range batch {
				calls[i] = t.call
			}
			for i, err := range l.store(calls, first.issued) {
				batch[i].result <- err
			}
		}
	}
}

func (l *lane) gather(first ticket) []ticket {
	batch, bytes := []ticket{first}, int64(len(first.call.Message.Payload))
	for len(batch) < batchBounds.Rows && bytes < batchBounds.Bytes {
		select {
		case t := <-l.tickets:
			batch, bytes = append(batch, t), bytes+int64(len(t.call.Message.Payload))
		default:
			return batch
		}
	}
	return batch
}

// store returns a result per call. While anything is spooled, calls go behind it.
func (l *lane) store(calls []storage.Callback, waitingSince time.Time) []error {
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	if l.queue == nil || l.queue.Empty() {
		// Time spent behind the last batch counts, but the database always gets a chance.
		err := l.attempt(context.Background(), max(l.patience-time.Since(waitingSince), l.patience/4), calls)
		if err == nil || l.queue == nil {
			return slices.Repeat([]error{err}, len(calls))
		}
		l.logger.Warn("the database did not take a call, so calls go to the spool", "error", plaintext.Error(err))
	}
	defer l.spooled.Notify()
	return l.queue.Append(calls, l.caps)
}

// attempt returns on time even if the driver does not, as when SQLite waits for a lock.
func (l *lane) attempt(ctx context.Context, timeout time.Duration, calls []storage.Callback) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result := make(chan error, 1)
	go func() {
		err := l.write(ctx, calls)
		if err != nil && ctx.Err() == nil {
			err = l.write(ctx, calls) // The connection may only have been stale.
		}
		result <- err
	}()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return fmt.Errorf("the database did not answer within %s", timeout.Round(time.Millisecond))
	}
}
