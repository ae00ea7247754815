package storage

import (
	"context"
	"errors"

	"github.com/waybill/waybill"
)

// Transactor runs the application's transactions, of type Tx, for a store.
type Transactor[Tx any] struct {
	Backend *Backend
	// Run commits if fn returns nil, and rolls back if it fails or panics.
	Run func(ctx context.Context, fn func(Tx) error) error
	// Querier adapts a transaction.
	Querier func(Tx) Querier
	// Parallel is how many handler transactions the database can usefully run.
	Parallel int
}

// Transact runs fn in a transaction and nudges the relay after the commit.
func (t Transactor[Tx]) Transact(ctx context.Context, fn func(Tx) error) error {
	if err := t.Run(ctx, fn); err != nil {
		return err
	}
	t.Backend.Nudges.Notify()
	return nil
}

// Once returns a sink that commits fn's writes together with a receipt.
func (t Transactor[Tx]) Once(scope string, fn func(context.Context, Tx, waybill.Message) error) waybill.Sink {
	return handlerSink{
		scope:    scope,
		capacity: waybill.Capacity{Batch: 1, Calls: t.Parallel},
		Sink: waybill.HandlerFunc(func(ctx context.Context, msg waybill.Message) error {
			return t.handle(ctx, scope, msg, fn)
		}),
	}
}

func (t Transactor[Tx]) handle(ctx context.Context, scope string, msg waybill.Message, fn func(context.Context, Tx, waybill.Message) error) error {
	enqueuesBefore := t.Backend.enqueues.Load()
	reachedHandler := false
	err := t.Run(ctx, func(tx Tx) error {
		first, err := t.Backend.Claim(ctx, t.Querier(tx), scope, msg)
		if err != nil || !first {
			return err
		}
		reachedHandler = true
		return fn(ctx, tx, msg)
	})
	if _, permanent := errors.AsType[*waybill.PermanentError](err); !reachedHandler && !permanent {
		return waybill.Unavailable(err)
	}
	if err == nil && t.Backend.enqueues.Load() != enqueuesBefore {
		t.Backend.Nudges.Notify()
	}
	return err
}

type handlerSink struct {
	waybill.Sink
	scope    string
	capacity waybill.Capacity
}

func (s handlerSink) Capacity() waybill.Capacity { return s.capacity }

// CheckSink reports a mistake in how a store's handler was set up, so that a
// relay can refuse to start rather than fail every message.
func CheckSink(sink waybill.Sink) error {
	if handler, ok := sink.(handlerSink); ok {
		return CheckName("scope", handler.scope)
	}
	return nil
}
