package engine

import (
	"cmp"
	"context"
	"sync"

	"github.com/waybill/waybill/internal/engine/attachments"
	"github.com/waybill/waybill/internal/engine/conflicts"
	"github.com/waybill/waybill/internal/engine/delivery"
	"github.com/waybill/waybill/internal/engine/endpoints"
	"github.com/waybill/waybill/internal/engine/health"
	"github.com/waybill/waybill/internal/engine/inbox"
	"github.com/waybill/waybill/internal/engine/lease"
	"github.com/waybill/waybill/internal/engine/operations"
	"github.com/waybill/waybill/internal/engine/retention"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/engine/samples"
	"github.com/waybill/waybill/internal/engine/sequencer"
	"github.com/waybill/waybill/internal/engine/sourceid"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/wake"
)

// instance is a relay during one call of Run.
type instance struct {
	*Relay
	db      *storage.DB
	holder  lease.Holder
	monitor *delivery.Monitor
	shared  *delivery.Shared
	health  health.Registry
	jobs    *jobSet
	// ctx ends when the relay begins to stop.
	ctx context.Context

	// changing is a lock that guards the declarations and unregistered.
	changing chan struct{}
	// unregistered has the routes that a change has accepted, and that are not stored yet.
	unregistered map[string]routes.Definition
	// registrationFailed fires when a change leaves routes in unregistered.
	registrationFailed wake.Signal
}

// runJobs runs every job until ctx ends, and then for as long as workCtx allows.
func (r *Relay) runJobs(ctx, workCtx context.Context, db *storage.DB, monitor *delivery.Monitor) {
	in := &instance{
		Relay: r, db: db, holder: lease.NewHolder(), monitor: monitor, shared: delivery.NewShared(db, r.settings.Memory),
		jobs: newJobSet(ctx, r.settings.Grace), ctx: ctx, changing: make(chan struct{}, 1), unregistered: map[string]routes.Definition{},
	}
	in.startDeclared()
	r.instance.Store(in)
	defer r.instance.Store(nil)
	r.stateChanged.Notify()

	var watchers sync.WaitGroup
	watchers.Go(func() { conflicts.Checker{DB: db, Logger: r.settings.Logger}.Run(ctx) })
	watchers.Go(in.retryRegistration)
	keeper := lease.Keeper{DB: db, Holder: in.holder, Logger: r.settings.Logger, Health: &in.health, Changed: in.jobs.changed}
	keeper.Run(endpoints.WithLogger(workCtx, r.settings.Logger), ctx.Done(), in.jobs.wanted)
	watchers.Wait()
	in.changing <- struct{}{} // This waits for a change in progress, and keeps later ones out.
	in.jobs.stopAll()
}

// outboxJobs names the jobs that serve all routes.
var outboxJobs = Item{Kind: "outbox"}

// startDeclared starts whatever is declared, registered and not running.
func (in *instance) startDeclared() {
	logger := in.settings.Logger
	for _, settings := range in.declarations.routes {
		if _, waits := in.unregistered[settings.Name]; waits {
			continue
		}
		// A process with only sources leaves the outbox to those that have routes.
		in.jobs.start(outboxJobs, in.outboxGroup)
		in.jobs.start(Item{KindRoute, settings.Name}, func() jobGroup {
			route := &delivery.Route{
				Settings: settings, DB: in.db, Holder: in.holder, Logger: logger.With("route", settings.Name),
				Shared: in.shared, Monitor: in.monitor, Grace: in.settings.Grace, Observers: cmp.Or(in.settings.Observers, &in.db.Backend.Observers), Health: &in.health,
			}
			return jobGroup{jobs: route.Jobs, watchers: []func(context.Context){
				func(ctx context.Context) { in.watchRevision(ctx, route.Definition) },
			}}
		})
	}
	for _, s := range in.declarations.sources {
		in.jobs.start(Item{KindSource, s.name}, func() jobGroup {
			reader := &inbox.Reader{Name: s.name, Source: s.Source, DB: in.db, Logger: logger.With("source", s.name), Health: &in.health}
			if reader.OnConflict = s.onConflict; s.idField != nil {
				reader.Source = sourceid.Source{From: s.Source, At: *s.idField, Logger: reader.Logger}
			}
			return fixedJobs(lease.Job{Name: lease.Source(s.name), Work: reader.Work})
		})
	}
	for _, c := range in.declarations.reconciliations {
		in.jobs.start(Item{KindReconciliation, c.Name}, func() jobGroup { return fixedJobs(c.Job(in.db, in.holder, logger)) })
	}
}

func (in *instance) outboxGroup() jobGroup {
	db, logger := in.db, in.settings.Logger
	s := &sequencer.Sequencer{DB: db, Holder: in.holder, Logger: logger, LogGrew: &in.shared.LogGrew, Log: in.shared.Log}
	group := fixedJobs(
		lease.Job{Name: lease.Sequencer, Work: s.Lead},
		lease.Job{Name: lease.Retention, Work: retention.Pruner{DB: db}.Work, Quiet: true},
		lease.Job{Name: lease.Operations, Work: operations.Runner{DB: db, Logger: logger}.Work, Quiet: true},
		lease.Job{Name: lease.Samples, Work: (&samples.Sampler{DB: db, Logger: logger}).Work, Quiet: true},
	)
	group.watchers = []func(context.Context){s.Follow, in.monitor.Run, func(ctx context.Context) { attachments.Watch(ctx, db, logger) }}
	return group
}
