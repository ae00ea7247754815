package admin

import (
	"cmp"
	"context"
	"time"

	"github.com/waybill/waybill/internal/engine/features"
	"github.com/waybill/waybill/internal/engine/lease"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/engine/stats"
	"github.com/waybill/waybill/internal/storage"
)

// Status describes a store's undelivered messages, routes and sources.
type Status struct {
	// Pending counts committed messages that no relay has moved into the log yet.
	Pending int64 `json:"pending"`
	// PendingAgeSeconds is the age of the first of them.
	PendingAgeSeconds float64 `json:"pending_age_seconds,omitempty"`
	// Scheduled counts messages whose delivery time is in the future.
	Scheduled int64 `json:"scheduled"`
	// Quarantined counts incoming messages that failed verification, exceeded a limit or are conflicts.
	Quarantined int64 `json:"quarantined"`
	// Repeats counts messages that have the id of an earlier one.
	Repeats Repeats `json:"repeats,omitzero"`
	// Position is the newest position in the log, and so the number of messages ever logged.
	Position int64 `json:"position"`
	// Sequencer is the process that moves messages into the log, or empty if none does.
	Sequencer string `json:"sequencer"`
	// SequencerError is the last error of a sequencer that keeps failing. A relay is then running,
	// even if Sequencer is empty between two of its attempts.
	SequencerError string `json:"sequencer_error,omitempty"`
	// Asleep means that the store is a tenant without work, and that a relay which is alive will wake
	// it. Sequencer and the routes' Owner then name that relay.
	Asleep bool          `json:"asleep,omitempty"`
	Routes []RouteStatus `json:"routes"`
	// Sources are those that a relay is reading or that a route names.
	Sources []SourceStatus `json:"sources"`
	// Workflows are those that have instances.
	Workflows []WorkflowStatus `json:"workflows,omitempty"`
	// UsesEndpoints means that the store has had customers' endpoints, or a route or token for them.
	UsesEndpoints bool `json:"uses_endpoints,omitempty"`
}

// RouteStatus describes one route, as of its last checkpoint.
type RouteStatus struct {
	Name     string   `json:"name"`
	Source   string   `json:"source"`
	Topics   []string `json:"topics"`
	Revision int      `json:"revision"`
	// ToEndpoints means that it sends to customers' endpoints. Its retrying, waiting and dead messages
	// are then the customers' to fix, and say nothing about the route's health.
	ToEndpoints bool `json:"to_endpoints,omitempty"`
	// State sums up Paused, Owner and Down.
	State RouteState `json:"state"`
	// Lag counts the route's messages in the log that its cursor has not passed. If
	// the route is more than 100,000 rows behind, it is an upper bound.
	Lag int64 `json:"lag"`
	// OldestAgeSeconds is the age of the oldest lagging, retrying or waiting message.
	OldestAgeSeconds float64 `json:"oldest_age_seconds"`
	// QueuedAgeSeconds is the age of the oldest message that only waits for its turn: it has not
	// failed, and is not behind one that has.
	QueuedAgeSeconds float64 `json:"queued_age_seconds,omitempty"`
	// DeadSince and RetryingSince are when the oldest message in that state first failed.
	DeadSince     time.Time `json:"dead_since,omitzero"`
	RetryingSince time.Time `json:"retrying_since,omitzero"`
	// Pause says who paused the route, if it is paused and the audit trail has a record of that.
	Pause *PauseRecord `json:"pause,omitempty"`
	// Retrying counts messages that failed and will be tried again.
	Retrying int64 `json:"retrying"`
	// Waiting counts messages that are held behind a failed or slow one.
	Waiting int64 `json:"waiting"`
	// Dead counts messages that will not be tried again unless an operator asks.
	Dead int64 `json:"dead"`
	// Sent counts acknowledgements since the route was created.
	Sent   int64 `json:"sent"`
	Paused bool  `json:"paused"`
	// Down means that every send fails, so the route only probes its destination.
	Down bool `json:"down"`
	// TopicDown means that the route is running, but that messages wait for a topic that is
	// unavailable or rate-limited.
	TopicDown bool `json:"topic_down,omitempty"`
	// Owner is the process that runs the route, or empty if none does. For a partitioned route it
	// lists every such process, and is empty if any partition has none.
	Owner string `json:"owner"`
	// LastError is the route's latest failure if nothing has succeeded since, and
	// otherwise that of its first retrying or dead message.
	LastError string `json:"last_error"`
	// Partitions is empty unless the route has more than one.
	Partitions []PartitionStatus `json:"partitions,omitempty"`
}

// Owed counts the messages in the log that the route has not delivered, dead ones
// included.
func (r RouteStatus) Owed() int64 { return r.Lag + r.Retrying + r.Waiting + r.Dead }

// Status reports on the outbox, and on every route and source in order of name.
func (a *Admin) Status(ctx context.Context) (_ Status, err error) {
	defer wrap(&err, "status")
	if err := a.connect(); err != nil {
		return Status{}, err
	}
	return a.status(ctx)
}

// status reads the tables in the order that messages pass through them, so that a message that
// moves between two reads is counted twice rather than missed.
func (a *Admin) status(ctx context.Context) (Status, error) {
	totals, err := stats.ReadTotals(ctx, a.db)
	if err != nil {
		return Status{}, err
	}
	head, err := messagelog.Head(ctx, a.db)
	if err != nil {
		return Status{}, err
	}
	all, err := routes.List(ctx, a.db)
	if err != nil {
		return Status{}, err
	}
	leases, err := lease.List(ctx, a.db)
	if err != nil {
		return Status{}, err
	}
	asleep := a.addWatchers(ctx, all, leases)
	status := Status{
		Pending: totals.Pending, Scheduled: totals.Scheduled, Quarantined: totals.Quarantined, Position: head.Position, Asleep: asleep,
		Sequencer: leases[lease.Sequencer].LiveOwner(), SequencerError: leases[lease.Sequencer].Failure.Error,
		Routes: make([]RouteStatus, len(all)), Sources: sourcesOf(all, leases), UsesEndpoints: totals.Used.Has(features.Endpoints),
	}
	if totals.Pending > 0 {
		waited, err := stats.OutboxAge(ctx, a.db)
		if err != nil {
			return Status{}, err
		}
		status.PendingAgeSeconds = waited.Seconds()
	}
	if status.Repeats, err = a.repeats(ctx); err != nil {
		return Status{}, err
	}
	if totals.Used.Has(features.Workflows) {
		if status.Workflows, err = a.workflowStatus(ctx); err != nil {
			return Status{}, err
		}
	}
	pauses, err := a.pauses(ctx, all)
	if err != nil {
		return Status{}, err
	}
	for i, route := range all {
		if status.Routes[i], err = a.routeStatus(ctx, route, leases); err != nil {
			return Status{}, err
		}
		status.Routes[i].Pause = pauses[route.Name]
	}
	return status, nil
}

func (a *Admin) routeStatus(ctx context.Context, route routes.Route, leases map[lease.Name]lease.Record) (RouteStatus, error) {
	backlog, err := stats.ReadBacklog(ctx, a.db, route)
	status := RouteStatus{
		Name: route.Name, Source: route.Filter.Source, Topics: route.Filter.Topics, Revision: route.Revision, ToEndpoints: route.ToEndpoints,
		Lag: backlog.Lag, OldestAgeSeconds: backlog.OldestAge.Seconds(),
		Retrying: backlog.Retrying, Waiting: backlog.Waiting, Dead: backlog.Dead, Sent: backlog.Delivered,
		QueuedAgeSeconds: backlog.QueuedAge.Seconds(), DeadSince: storage.Time(backlog.DeadSince), RetryingSince: storage.Time(backlog.RetryingSince),
		Paused: route.Paused, LastError: cmp.Or(backlog.LastError, backlog.HoldError),
	}
	status.addPartitions(route, leases)
	status.State = routeStateOf(status)
	if err == nil && status.State == RouteRunning && status.Lag+status.Waiting > 0 {
		var bottleneck routes.Bottleneck
		bottleneck, err = stats.ReadBottleneck(ctx, a.db, route)
		status.TopicDown = bottleneck.TopicDown
	}
	return status, err
}
