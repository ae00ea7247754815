package delivery

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/wake"
	"github.com/waybill/waybill/relay/internal/health"
)

// tinyLimits make a window overflow all the time.
var tinyLimits = limits{
	page:    storage.Bounds{Rows: 4, Bytes: 100},
	read:    storage.Bounds{Rows: 12, Bytes: 800},
	resumed: storage.Bounds{Rows: 8, Bytes: 400},
	ahead:   24,
	holds:   3,
}

// simulation is a worker under a random schedule, on a fake clock.
type simulation struct {
	*modelLedger
	route    *Route
	capacity waybill.Capacity
	// crashes says whether workers are killed, which excuses duplicates.
	crashes, calm bool
	downUntil     time.Time
	inFlight      map[string]bool
	// excused are the messages that their key need not wait for.
	delivered, excused map[int]bool
}

func TestRandomSchedulesLoseAndReorderNothing(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { newSimulation(t, seed).run() })
		})
	}
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	rng := rand.New(rand.NewPCG(seed, 0))
	s := &simulation{
		modelLedger: &modelLedger{t: t, rng: rng, holds: map[int64]*modelHold{}, route: storage.Route{Name: "main"}},
		capacity:    waybill.Capacity{Batch: 1 + rng.IntN(2)*4, Calls: 1 + rng.IntN(4)},
		crashes:     rng.IntN(2) == 0,
		inFlight:    map[string]bool{}, delivered: map[int]bool{}, excused: map[int]bool{},
	}
	s.route = &Route{
		Settings: Settings{
			Definition: storage.Definition{Name: "main"}, Sink: s, Timeout: 2 * time.Second, MaxAttempts: 2,
			Backoff: backoff.Schedule{First: 10 * time.Millisecond, Longest: time.Second}, SkipDead: rng.IntN(3) == 0,
		},
		Logger: slog.New(slog.DiscardHandler), Grown: new(wake.Signal), Survey: new(Survey), Grace: time.Minute,
		Watch: new(storage.Watch), Health: new(health.Board),
	}
	return s
}

func (s *simulation) Capacity() waybill.Capacity { return s.capacity }

func (s *simulation) Send(ctx context.Context, batch []waybill.Message) []waybill.Result {
	s.mu.Lock()
	takes := time.Duration(s.rng.IntN(20)) * time.Millisecond
	for _, msg := range batch {
		if msg.Key != "" && s.inFlight[msg.Key] {
			s.t.Errorf("the key %s is in flight twice", msg.Key)
		}
		if s.inFlight[msg.Key] = true; msg.Key == "0" && !s.calm && s.chance(4) {
			takes = time.Duration(s.rng.IntN(2500)) * time.Millisecond
		}
	}
	s.mu.Unlock()
	answered := backoff.Sleep(ctx, takes)

	s.mu.Lock()
	defer s.mu.Unlock()
	results := make([]waybill.Result, len(batch))
	for i, msg := range batch {
		if s.inFlight[msg.Key] = false; answered {
			results[i] = waybill.ResultOf(s.answer(msg))
		}
	}
	return results
}

func (s *simulation) answer(msg waybill.Message) error {
	index, _ := strconv.Atoi(msg.ID)
	switch {
	case time.Now().Before(s.downUntil) || !s.calm && s.chance(30):
		return waybill.Unavailable(errFlaky)
	case !s.calm && s.chance(8):
		return errFlaky
	case !s.calm && s.chance(40):
		return waybill.Permanent(errFlaky)
	case s.delivered[index] && !s.crashes:
		s.t.Errorf("message %d was delivered twice", index)
	}
	for i, earlier := range s.log[:index] {
		if !s.route.SkipDead && msg.Key != "" && earlier.Key == msg.Key && !s.delivered[i] && !s.excused[i] {
			s.t.Errorf("message %d overtook %d", index, i)
		}
	}
	s.delivered[index] = true
	return nil
}

// start runs a worker, and returns the function that stops or kills it.
func (s *simulation) start() (*worker, func(kill bool)) {
	stored := s.survey()
	s.route.Survey.latest.Store(&[]storage.Route{stored})
	s.read, s.unconfirmed = stored.Cursor, false
	w := newWorker(s.route, s.modelLedger, stored, tinyLimits)
	ctx, cancel := context.WithCancel(context.Background())
	stopping := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		if err := w.run(ctx, stopping, func() bool { return true }); err != nil && ctx.Err() == nil {
			s.t.Error(err)
		}
	})
	return w, func(kill bool) {
		defer cancel()
		if kill {
			cancel()
		} else {
			close(stopping)
		}
		running.Wait()
	}
}

func (s *simulation) run() {
	_, stop := s.start()
	for range 60 {
		if s.disturb() {
			stop(s.crashes)
			_, stop = s.start()
		}
		s.pass(s.delay(400 * time.Millisecond))
	}
	s.mu.Lock()
	s.calm = true
	s.mu.Unlock()
	stop(false)
	w, stop := s.start()
	for seconds := 0; !s.drained(); seconds++ {
		if seconds == 120 {
			s.t.Errorf("stuck at %d of %d, with %d holds", s.survey().Cursor, len(s.log), len(s.holds))
			break
		}
		s.pass(time.Second)
	}
	stop(false)
	for i := range s.log {
		if !s.delivered[i] && !s.excused[i] {
			s.t.Errorf("message %d was lost", i)
		}
	}
	if left := w.window; len(left.lanes)+len(left.inHand)+len(left.ahead) > 0 || left.read.used != left.resumed.used || left.read.used.Rows != 0 {
		s.t.Errorf("the window is not empty: %+v", left)
	}
}

func (s *simulation) pass(d time.Duration) {
	time.Sleep(d)
	s.route.Survey.latest.Store(&[]storage.Route{s.survey()})
	s.route.Survey.refreshed.Notify()
}

// disturb adds messages and plays the operator. It reports whether to restart.
func (s *simulation) disturb() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for range s.rng.IntN(8) {
		msg := waybill.Message{ID: strconv.Itoa(len(s.log)), Key: strconv.Itoa(s.rng.IntN(1 + s.rng.IntN(6))), Payload: make([]byte, s.rng.IntN(60))}
		if s.chance(8) {
			msg.Key = ""
		}
		if s.chance(8) {
			msg.Topic, s.excused[len(s.log)] = "other", true
		}
		s.log = append(s.log, msg)
	}
	s.route.Grown.Notify()
	if s.chance(30) {
		s.downUntil = time.Now().Add(3 * time.Second)
	}
	if s.chance(4) {
		s.retryDead()
	}
	if h := s.holds[int64(s.rng.IntN(len(s.log)+1))]; h != nil {
		h.discarded, s.excused[int(h.Position-1)] = true, true
		if s.modelLedger.route.Edits++; h.State == storage.Dead || h.State == storage.Retrying {
			h.due = time.Now()
		}
	}
	return s.chance(15)
}

func (s *simulation) retryDead() {
	for _, h := range s.holds {
		if h.State == storage.Dead {
			h.State, h.Attempts, h.due = storage.Retrying, 0, time.Now()
		}
	}
}

func (s *simulation) drained() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.retryDead()
	for _, h := range s.holds {
		if h.State != storage.Discarded {
			return false
		}
	}
	return s.modelLedger.route.Cursor == int64(len(s.log))
}
