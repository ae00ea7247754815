package relay

import (
	"time"

	"github.com/waybill/waybill/internal/engine/reconcile"
)

// Receiver is a value from admin.StoreReceiver or admin.ConsoleReceiver.
type Receiver interface {
	Handle() reconcile.Handle
}

// Reconciliation says what [Relay.Reconcile] compares. Route, Receiver and Source are required.
// The fields that it shares with admin.Comparison mean the same.
type Reconciliation struct {
	Route    string
	Receiver Receiver
	// Source is the receiver's name for the source or hook that the messages arrive through.
	Source string
	// Scope, if set, is the receiver's Once handler that must have applied each message.
	Scope         string
	ReceiverRoute string
	Topic         string
	Since         time.Time
	Wait          time.Duration
	// Every is the time between runs. The default is one minute.
	Every time.Duration
}

// Reconcile declares that one relay at a time keeps comparing a route with its receiver. Each run
// examines the messages that were sent since the last, and those that were not yet accounted for.
// The result is stored under the name, for the doctor, the metrics and the console. Nothing is
// repaired automatically, and a receiver that cannot be read affects neither delivery nor [Relay.Ready].
func (r *Relay) Reconcile(name string, c Reconciliation) {
	r.engine().Declare().AddReconciliation(c.named(name))
}

func (c Reconciliation) named(name string) reconcile.Continuous {
	request := reconcile.Request{
		Route: c.Route, Inbox: reconcile.Inbox{Source: c.Source, Scope: c.Scope, Route: c.ReceiverRoute},
		Topic: c.Topic, Since: c.Since, Wait: c.Wait,
	}
	if c.Receiver != nil {
		request.Receiver = reconcile.ReceiverOf(c.Receiver.Handle())
	}
	return reconcile.Continuous{Name: name, Request: request, Every: c.Every}
}
