package delivery

import (
	"context"
	"flag"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/wake"
	"github.com/waybill/waybill/relay/internal/health"
)

// TestMain sets defaults, which the command line overrides.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.checks": "2000", "rapid.seed": "1", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// tinyLimits make a window overflow all the time.
var tinyLimits = limits{
	page:    storage.Bounds{Rows: 3, Bytes: 100},
	read:    storage.Bounds{Rows: 8, Bytes: 800},
	resumed: storage.Bounds{Rows: 6, Bytes: 500},
	ahead:   14,
	holds:   3,
}

func TestRandomSchedulesKeepEveryPromise(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchedule(t)
		rapid.SyncTest(t, func(t *rapid.T) {
			if complaints := simulate(s); len(complaints) > 0 {
				t.Logf("%+v\n%s", s, strings.Join(complaints, "\n"))
				t.Fatal("a promise is broken")
			}
		})
	})
}

// simulation is a route's workers, one after another, on a fake clock.
type simulation struct {
	*modelLedger
	route     *Route
	leaseless atomic.Bool
	worker    *worker
	// end stops or kills the worker.
	end func(kill bool)
}

// simulate plays the schedule, ends the faults, and expects the route to drain unaided.
func simulate(plan schedule) (complaints []string) {
	m := &model{schedule: plan, keysInFlight: map[string]bool{}, silences: map[string]span{}}
	s := &simulation{
		modelLedger: &modelLedger{model: m, holds: map[int64]*modelHold{}, route: storage.Route{Name: "main"}},
		route: &Route{
			Settings: Settings{
				Definition: storage.Definition{Name: "main"}, Sink: m, Timeout: modelTimeout, MaxAttempts: modelAttempts,
				Backoff: backoff.Schedule{First: 100 * time.Millisecond, Longest: time.Second}, SkipDead: plan.SkipDead,
			},
			Logger: slog.New(slog.DiscardHandler), Grown: new(wake.Signal), Survey: new(Survey), Grace: time.Second,
			Watch: new(storage.Watch), Health: new(health.Board),
		},
	}
	s.start()
	for _, step := range plan.Steps {
		s.play(step)
		s.pass(step.Then)
	}

	s.locked(func() {
		m.calm, m.down, s.modelLedger.route.Paused = true, false, false
		s.leaseless.Store(false)
		delete(m.silences, string(pause))
		delete(m.silences, string(leaseLapses))
	})
	s.await("the keys without poison are delivered", s.onlyBadKeysAreOwed)
	s.locked(func() { m.mended = true })
	s.await("everything is delivered", func() bool {
		s.retryDead()
		return s.drained()
	})
	s.end(false)
	if w := s.worker.window; len(w.lanes)+len(w.inHand)+len(w.ahead) > 0 || w.read.used != w.resumed.used || w.read.used != (storage.Bounds{}) {
		m.complain("the window is not empty: %+v", w)
	}
	return m.complaints
}

func (s *simulation) locked(fn func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fn()
}

func (s *simulation) start() {
	stored := s.survey()
	s.route.Survey.latest.Store(&[]storage.Route{stored})
	s.locked(func() {
		s.read, s.unconfirmed = stored.Cursor, false
		delete(s.silences, "Retry-After") // Only the worker that was told knows.
	})
	w := newWorker(s.route, s.modelLedger, stored, tinyLimits)
	ctx, cancel := context.WithCancel(context.Background())
	stopping := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		if err := w.run(ctx, stopping, func() bool { return !s.leaseless.Load() }); err != nil && ctx.Err() == nil {
			s.locked(func() { s.complain("the worker failed: %v", err) })
		}
	})
	synctest.Wait()
	s.worker, s.end = w, func(kill bool) {
		defer cancel()
		if kill {
			cancel()
		}
		close(stopping)
		defer time.AfterFunc(time.Minute, cancel).Stop()
		if running.Wait(); !kill && ctx.Err() != nil {
			s.locked(func() { s.complain("the worker did not stop") })
		}
	}
}

func (s *simulation) play(next step) {
	if next.Event == stop || next.Event == crash {
		if s.end(next.Event == crash); next.Event == crash {
			s.locked(func() { s.crashes++ })
		}
		s.start()
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch next.Event {
	case commit:
		s.commit(next.Messages, next.Copies)
	case outage:
		s.down = !s.down
	case pause:
		s.modelLedger.route.Paused = s.toggleSilence(pause)
	case leaseLapses:
		s.leaseless.Store(s.toggleSilence(leaseLapses))
	case retryDead:
		s.retryDead()
	default:
		s.discard(next.Hold)
	}
}

func (s *simulation) toggleSilence(reason event) (silent bool) {
	if _, was := s.silences[string(reason)]; was {
		delete(s.silences, string(reason))
		return false
	}
	s.silences[string(reason)] = span{time.Now(), time.Now().Add(time.Hour)}
	return true
}

// commit gives only the first copy its troubles, so that a backlog builds behind them.
func (s *simulation) commit(msgs []scripted, copies int) {
	for i, msg := range slices.Repeat(msgs, copies) {
		if i >= len(msgs) {
			msg.Answers, msg.Poison = nil, false
		}
		s.log = append(s.log, &fate{scripted: msg})
	}
	s.route.Grown.Notify()
}

func (s *simulation) retryDead() {
	for _, h := range s.holds {
		if h.State == storage.Dead && !h.discarded {
			h.State, h.Attempts, h.due = storage.Retrying, 0, time.Now()
		}
	}
}

func (s *simulation) discard(nth int) {
	if len(s.holds) == 0 {
		return
	}
	position := slices.Sorted(maps.Keys(s.holds))[nth%len(s.holds)]
	h, f := s.holds[position], s.log[position-1]
	h.discarded, f.discarded, f.discardedDead = true, true, f.discardedDead || h.State == storage.Dead
	if s.modelLedger.route.Edits++; h.State == storage.Dead || h.State == storage.Retrying {
		h.due = time.Now()
	}
}

// pass shows the worker the route's row, and lets time go by.
func (s *simulation) pass(d time.Duration) {
	s.route.Survey.latest.Store(&[]storage.Route{s.survey()})
	s.route.Survey.refreshed.Notify()
	time.Sleep(d)
}

func (s *simulation) await(what string, done func() bool) {
	for began, met := time.Now(), false; !met; {
		s.pass(250 * time.Millisecond)
		s.locked(func() {
			if met = done(); !met && time.Since(began) > 5*time.Minute {
				met = true
				s.complain("gave up waiting until %s, at %d of %d with %d holds", what, s.modelLedger.route.Cursor, len(s.log), len(s.holds))
			}
		})
	}
}

func (s *simulation) onlyBadKeysAreOwed() bool {
	blocked := map[string]bool{}
	for i, f := range s.log {
		h := s.holds[int64(i+1)]
		switch dead := h != nil && h.State == storage.Dead && !h.discarded; {
		case dead:
			blocked[f.Key] = blocked[f.Key] || !s.SkipDead
		case f.Poison && f.owed():
			blocked[f.Key] = true
		case f.owed() && (f.Key == "" || !blocked[f.Key]):
			return false
		}
	}
	return true
}

func (s *simulation) drained() bool {
	for _, h := range s.holds {
		if h.State != storage.Discarded {
			return false
		}
	}
	return s.modelLedger.route.Cursor == int64(len(s.log))
}
