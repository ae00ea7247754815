package storage

import (
	"context"
	"sync/atomic"

	"github.com/waybill/waybill"
)

// Observer is told what a store and its relays do. Its methods are called from many
// goroutines.
type Observer interface {
	// Enqueuing returns the valid messages to store in place of msgs, which it must
	// not modify, and a function for the outcome.
	Enqueuing(ctx context.Context, msgs []waybill.Message) ([]waybill.Message, func(error))
	// Sending returns the context for a call to a sink, and a function that takes the
	// error of each message.
	Sending(ctx context.Context, sink waybill.Sink, batch []waybill.Message) (context.Context, func(errOf func(i int) error))
	// Died reports a message that a route has given up on.
	Died(route string)
}

// Watch holds a store's Observer, which may come and go while relays run.
type Watch struct {
	observer atomic.Pointer[Observer]
}

// Attach sets the observer, unless there is one.
func (w *Watch) Attach(o Observer) bool { return w.observer.CompareAndSwap(nil, &o) }

// Detach removes the observer.
func (w *Watch) Detach() { w.observer.Store(nil) }

// Observer returns the observer, or nil.
func (w *Watch) Observer() Observer {
	if o := w.observer.Load(); o != nil {
		return *o
	}
	return nil
}

// IsHandler reports whether a sink does the application's own work, rather than
// passing messages on.
func IsHandler(sink waybill.Sink) bool {
	switch sink.(type) {
	case waybill.HandlerFunc, interface{ check() error }:
		return true
	}
	return false
}
