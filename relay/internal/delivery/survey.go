package delivery

import (
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/wake"
)

const surveyEvery = time.Second

// Survey reads every route's stored state with one statement, so that workers see
// what operators and other processes have done.
type Survey struct {
	DB     *storage.DB
	Logger *slog.Logger

	latest    atomic.Pointer[[]storage.Route]
	refreshed wake.Signal
}

// Refresh reads the routes. It must succeed once before any of them is worked.
func (s *Survey) Refresh(ctx context.Context) error {
	routes, err := storage.Call(ctx, s.DB.Routes)
	if err == nil {
		s.latest.Store(&routes)
		s.refreshed.Notify()
	}
	return err
}

// Run refreshes the survey until ctx ends.
func (s *Survey) Run(ctx context.Context) {
	var trouble backoff.Trouble
	for backoff.Sleep(ctx, surveyEvery) {
		if err := s.Refresh(ctx); ctx.Err() == nil {
			trouble.Note(s.Logger, "read the routes", err)
		}
	}
}

func (s *Survey) route(name string) (storage.Route, bool) {
	routes := *s.latest.Load()
	if i := slices.IndexFunc(routes, func(r storage.Route) bool { return r.Name == name }); i >= 0 {
		return routes[i], true
	}
	return storage.Route{}, false
}
