// Package delivery sends a route's messages: keys in parallel, each key in order.
//
// A worker is one goroutine that owns a route's state in memory (the window). It
// starts calls to the sink and rounds of storage work, and learns their outcomes
// through channels, so nothing here takes a lock.
package delivery

import (
	"context"
	"log/slog"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/wake"
	"github.com/waybill/waybill/relay/internal/health"
	"github.com/waybill/waybill/relay/internal/lease"
)

// Settings are a route as its owner declared it.
type Settings struct {
	storage.Definition
	Sink    waybill.Sink
	Mapping Mapping
	// Concurrency is the most messages in flight, or zero to let the sink decide.
	Concurrency int
	// Rate is the most messages a second, or zero for no limit.
	Rate        float64
	Timeout     time.Duration
	MaxAttempts int
	Backoff     backoff.Schedule
	SkipDead    bool
}

// Route delivers one route whenever its process holds the lease.
type Route struct {
	Settings
	DB     *storage.DB
	Holder storage.Holder
	Logger *slog.Logger
	// Grown fires when the log may have.
	Grown  *wake.Signal
	Survey *Survey
	Watch  *storage.Watch
	Health *health.Board
	// Grace is how long stopping may take.
	Grace time.Duration

	outdated bool
}

// Eligible reports whether this process has the route's newest revision.
func (r *Route) Eligible() bool {
	stored, _ := r.Survey.route(r.Name)
	outdated := stored.Revision > r.Revision
	if outdated && !r.outdated {
		r.Logger.Warn("not running this route, because a newer revision is registered",
			"revision", r.Revision, "registered", stored.Revision)
	}
	r.outdated = outdated
	return !outdated
}

// Work is the route's job.
func (r *Route) Work(ctx context.Context, tenure *lease.Tenure) error {
	term, stored, err := r.begin(ctx)
	if err != nil {
		return err
	}
	for found := r.SkipDead; found; {
		if found, err = storage.Call(ctx, term.SkipDead); err != nil {
			return err
		}
	}
	defer r.reportRound(nil)
	return newWorker(r, term, stored, standardLimits).run(term.ForSinks(ctx), tenure.Stopping, tenure.Valid)
}

func (r *Route) reportRound(err error) { r.Health.Report("progress of route "+r.Name, err) }

func (r *Route) begin(ctx context.Context) (*storage.Term, storage.Route, error) {
	ctx, cancel := context.WithTimeout(ctx, storage.CallTimeout)
	defer cancel()
	if stored, _ := r.Survey.route(r.Name); stored.Revision < r.Revision {
		// The database has gone back to before the registration.
		if err := r.DB.Register(ctx, []storage.Definition{r.Definition}); err != nil {
			return nil, storage.Route{}, err
		}
	}
	return r.DB.BeginRoute(ctx, r.Definition, r.Holder)
}
