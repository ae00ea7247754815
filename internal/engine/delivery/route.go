package delivery

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/engine/endpoints"
	"github.com/waybill/waybill/internal/engine/health"
	"github.com/waybill/waybill/internal/engine/lease"
	"github.com/waybill/waybill/internal/engine/notices"
	"github.com/waybill/waybill/internal/engine/once"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/observe"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Settings are a route's configuration, as the application declared it.
type Settings struct {
	routes.Definition
	Sink    waybill.Sink
	Mapping Mapping
	// Concurrency is the maximum number of messages in flight, or zero to let the sink
	// decide.
	Concurrency int
	// KeyBatch is the maximum number of one key's messages in a call. If it is more than 1, Sink is
	// a [waybill.OrderedSink].
	KeyBatch int
	// Rate is the maximum number of messages per second, or zero for no limit.
	Rate        float64
	Timeout     time.Duration
	MaxAttempts int
	Backoff     backoff.Schedule
	SkipDead    bool
	// DeadTopic, if set, is the topic of the notices of dead messages.
	DeadTopic string
	// GiveUpAfter, if set, is how long after entering the log a message is marked dead.
	GiveUpAfter time.Duration
	// Endpoints is set if the route sends to customers' endpoints.
	Endpoints *endpoints.Policy
	// CheckScope is for the Once handlers that Sink calls.
	CheckScope once.ScopeCheck
	// Connections are slots that each call to Sink takes, if it shares a pool with other tenants.
	Connections []storage.Slots
}

// Definitions returns what is registered for each route.
func Definitions(all []Settings) []routes.Definition {
	return query.Map(all, func(s *Settings) routes.Definition { return s.Definition })
}

// Route delivers one route whenever its process holds the lease.
type Route struct {
	Settings
	DB        *storage.DB
	Holder    lease.Holder
	Logger    *slog.Logger
	Shared    *Shared
	Monitor   *Monitor
	Observers *observe.Registry
	Health    *health.Registry
	// Grace is how long a graceful stop may take.
	Grace time.Duration

	outdated bool
	slots    sharedSlots
	gate     countGate
	// sinkBrokeOrder means that the sink has broken the rule for runs, and is given no more of them.
	sinkBrokeOrder atomic.Bool
}

// eligible reports whether this process has the route's newest revision.
func (r *Route) eligible() bool {
	stored, _ := r.Monitor.route(r.Name)
	outdated := stored.Revision > r.Revision
	if outdated && !r.outdated {
		r.Logger.Warn("not running this route, because a newer revision is registered",
			"revision", r.Revision, "registered", stored.Revision)
	}
	r.outdated = outdated
	return !outdated
}

// work runs one session of a partition. It returns when the lease asks it to stop, ctx
// ends, or the session fails.
func (r *Route) work(ctx context.Context, routeLease *lease.Lease, partition int) error {
	session, stored, err := r.begin(ctx, partition)
	if err != nil {
		return err
	}
	defer session.Close()
	tenant := r.Mapping.Tenant
	session.storeID = tenant.qualify(session.storeID)
	if err := r.gate.enter(ctx, len(stored.Partitions)); err != nil {
		return err
	}
	defer r.gate.leave()
	for found := r.SkipDead; found; {
		if found, err = storage.Call(ctx, session.SkipDead); err != nil {
			return err
		}
	}
	w := newWorker(r, session, stored, partition, defaultLimits)
	w.handover.requested, w.storeFailure = routeLease.HandingOver, routeLease.Report
	defer tenant.carryOver(routes.Job(r.Name, partition), &w.throttle)()
	defer w.reportStorageHealth(nil)
	return w.run(session.PinToServer(ctx), routeLease.Stopping, func() bool { return routeLease.Valid() && !tenant.isDraining() })
}

func (r *Route) begin(ctx context.Context, partition int) (*Session, routes.Route, error) {
	ctx, cancel := context.WithTimeout(ctx, storage.CallTimeout)
	defer cancel()
	if stored, _ := r.Monitor.route(r.Name); stored.Revision < r.Revision {
		// A failover or a restore has lost the registration, so repeat it.
		if err := routes.Register(ctx, r.DB, r.Definition); err != nil {
			return nil, routes.Route{}, err
		}
	}
	return r.beginSession(ctx, partition)
}

func (r *Route) beginSession(ctx context.Context, partition int) (*Session, routes.Route, error) {
	session, stored, err := BeginSession(ctx, r.Shared, r.Definition, partition, r.Holder)
	if err != nil {
		return nil, stored, err
	}
	session.notices = notices.Sender{Topic: r.DeadTopic, Route: stored.Name, RouteID: stored.ID}
	if r.Endpoints != nil {
		session.endpoints = newEndpointIndex()
	}
	if session.giveUpAfter, session.skipDead = r.GiveUpAfter, r.SkipDead; r.GiveUpAfter > 0 || r.Endpoints != nil {
		if _, err := session.readClock(ctx); err != nil {
			session.Close()
			return nil, stored, err
		}
	}
	return session, stored, nil
}
