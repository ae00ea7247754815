package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/engine/audit"
	"github.com/waybill/waybill/internal/engine/operations"
	"github.com/waybill/waybill/internal/engine/reconcile"
	"github.com/waybill/waybill/internal/engine/reconcile/remote"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Repair is the kind of operation that [Admin.Repair] records.
const Repair Kind = "repair"

// Receiver is the service that a route's messages go to. Reconciliation only reads from it.
type Receiver struct {
	end reconcile.Receiver
}

// StoreReceiver returns the receiver that has the given store, which may be on any kind of database.
func StoreReceiver(store Store) Receiver { return Receiver{reconcile.Local{Store: store}} }

// ConsoleReceiver returns the receiver whose console is at the given URL, without connecting.
// Read-only access is enough. The token is sent as a bearer token, unless it is empty.
func ConsoleReceiver(url, token string) (_ Receiver, err error) {
	defer wrap(&err, "receiver")
	end, err := remote.New(url, token)
	if err != nil {
		return Receiver{}, invalid("%v", err)
	}
	return Receiver{end}, nil
}

// Handle is for Waybill's own packages.
func (r Receiver) Handle() reconcile.Handle { return reconcile.HandleOf(r.end) }

// Comparison says what [Admin.Reconcile] compares.
type Comparison struct {
	// Route is the sender's route.
	Route    string
	Receiver Receiver
	// Source is the receiver's name for the source or hook that the messages arrive through.
	Source string
	// Scope, if set, is the receiver's Once handler that must have applied each message.
	Scope string
	// ReceiverRoute is the receiver's route that handles the messages. The default is the route that
	// has the name of the scope, or else all routes of the source.
	ReceiverRoute string
	// Topic is a pattern that narrows the messages, for a receiver that subscribes to only some.
	Topic string
	// Since leaves out the messages that were enqueued earlier.
	Since time.Time
	// Wait is how long a running receiver must go without receiving any of the absent messages
	// before they count as missing. The default is 5 seconds.
	Wait time.Duration
}

// Verdict sums up a [Reconciliation].
type Verdict string

// The verdicts.
const (
	// Agree means that every message that was sent is accounted for.
	Agree Verdict = "agree"
	// Differ means that some message is missing, changed or unapplied.
	Differ Verdict = "differ"
	// Incomplete means that no difference was found, but something could not be checked.
	Incomplete Verdict = "incomplete"
)

// Reconciliation is the result of comparing the two ends of a route. Its ids are the sender's.
type Reconciliation struct {
	Route   string  `json:"route"`
	Verdict Verdict `json:"verdict"`
	// Checked counts the messages that were looked for at the receiver, and Matched those among
	// them that it has as they were sent, and has applied.
	Checked int64 `json:"checked"`
	Matched int64 `json:"matched"`
	// Missing messages were sent and did not arrive.
	Missing []string `json:"missing"`
	// Changed messages have another payload or topic at the receiver.
	Changed []string `json:"changed"`
	// Unapplied messages arrived, but their handler has failed or has passed them without a receipt.
	Unapplied []string `json:"unapplied"`
	// Others counts the messages that are in none of those lists and did not match.
	Others []MessageGroup `json:"others"`
	// Reordered are the keys on which a repair would deliver a message after a later one.
	Reordered []string `json:"reordered_keys"`
	// Notes are sentences that say what was not checked, and why.
	Notes []string `json:"notes"`

	routeID   int64
	missingAt []int64
}

// MessageGroup counts the messages that a reconciliation found in one state.
type MessageGroup struct {
	// State is pending, held, repairing, in_transit, processing, filtered, discarded, erased,
	// quarantined, pruned, expired or not_comparable. Meaning explains it in a few words.
	State   string `json:"state"`
	Meaning string `json:"meaning"`
	Count   int64  `json:"count"`
	// IDs are those of up to 20 of the messages.
	IDs []string `json:"ids"`
}

func reconciliationOf(route string, r reconcile.Report) Reconciliation {
	return Reconciliation{
		Route: route, Verdict: Verdict(r.Verdict), Checked: r.Checked, Matched: r.Matched,
		Missing: r.Missing, Changed: r.Changed, Unapplied: r.Unapplied, Reordered: r.Reordered, Notes: r.Notes,
		Others: query.Map(r.Others, func(g *reconcile.Group) MessageGroup {
			return MessageGroup{State: string(g.State), Meaning: g.Meaning, Count: g.Count, IDs: g.IDs}
		}),
		routeID: r.Next.RouteID, missingAt: r.MissingAt,
	}
}

// Reconcile compares the messages that a route has sent with those that its receiver has stored
// and applied. It changes nothing at either end. If messages are absent, it watches the receiver
// for up to three times the comparison's Wait. It stops early at about 50,000 differences.
func (a *Admin) Reconcile(ctx context.Context, c Comparison) (_ Reconciliation, err error) {
	defer wrap(&err, "reconcile")
	if err := a.connect(); err != nil {
		return Reconciliation{}, err
	}
	request := reconcile.Request{
		Route: c.Route, Receiver: c.Receiver.end, Topic: c.Topic, Since: c.Since, Wait: c.Wait,
		Inbox: reconcile.Inbox{Source: c.Source, Scope: c.Scope, Route: c.ReceiverRoute},
	}
	if err := request.Check(); err != nil {
		return Reconciliation{}, invalid("%v", err)
	}
	if err := (Selection{Since: c.Since}).check(); err != nil {
		return Reconciliation{}, err
	}
	report, err := reconcile.Run(ctx, a.db, request)
	if err != nil {
		return Reconciliation{}, err
	}
	return reconciliationOf(c.Route, report), nil
}

// Repair starts an operation that replays the missing messages of a result of [Admin.Reconcile],
// and no others. As with [Admin.Start], the operation continues if the caller exits. The messages
// reach every consumer of the destination, after later ones on the result's Reordered keys.
func (a *Admin) Repair(ctx context.Context, found Reconciliation, by By) (_ Operation, err error) {
	defer wrap(&err, "repair")
	if err := a.connect(); err != nil {
		return Operation{}, err
	}
	started, err := repair(ctx, a.db, found, by)
	return operationOf(started), err
}

func repair(ctx context.Context, db *storage.DB, found Reconciliation, by By) (audit.Operation, error) {
	if len(found.missingAt) == 0 {
		return audit.Operation{}, invalid("the reconciliation found no missing message, or was not returned by this package")
	}
	o, err := by.operation(Repair, audit.Request{Route: found.Route, Positions: found.missingAt})
	if err == nil {
		o, err = operations.Plan(ctx, db, o)
	}
	if err != nil {
		return audit.Operation{}, err
	}
	if o.RouteID != found.routeID {
		return audit.Operation{}, fmt.Errorf("%w: the reconciliation is of another store, or the route has been replaced since", ErrRefused)
	}
	return operations.Start(ctx, db, o)
}
