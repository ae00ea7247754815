package sharedlog_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/lease"
	"github.com/waybill/waybill/internal/engine/memory"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/engine/sequencer"
	"github.com/waybill/waybill/internal/engine/sharedlog"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/wake"
	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var must = storetest.Must

// fixture is a log, and a reader whose statements are counted and can be made to fail.
type fixture struct {
	*sharedlog.Reader
	t          *testing.T
	store      *storetest.DB
	db         *storage.DB
	sequencer  *sequencer.Session
	logGrew    wake.Signal
	statements atomic.Int64
	failures   atomic.Int64
	last       atomic.Pointer[query.SQL]
}

func newFixture(t *testing.T, store *storetest.DB) *fixture {
	f := &fixture{t: t, store: store, db: testenv.Backend(store).Shared()}
	holder := lease.NewHolder()
	_, err := lease.Acquire(t.Context(), f.db, lease.Sequencer, holder, time.Hour)
	must(t, err)
	f.sequencer, err = sequencer.Begin(t.Context(), f.db, holder)
	must(t, err)
	f.Reader = sharedlog.New(f.db.Backend.In(f), &f.logGrew, memory.New(16<<20))
	return f
}

func (f *fixture) Exec(ctx context.Context, statement query.SQL) (int64, error) {
	return f.db.Exec(ctx, statement)
}

func (f *fixture) Query(ctx context.Context, statement query.SQL, each func(query.Row) error) error {
	if strings.Contains(statement.String(), "payload") {
		f.last.Store(&statement)
		if f.statements.Add(1); f.failures.Add(-1) >= 0 {
			return context.DeadlineExceeded
		}
	}
	return f.db.Query(ctx, statement, each)
}

func (f *fixture) append(msgs ...waybill.Message) {
	f.store.Commit(msgs...)
	for step := (sequencer.Step{More: true}); step.More; {
		var err error
		step, err = f.sequencer.Advance(f.t.Context(), true)
		if must(f.t, err); !step.HandedOff {
			f.logGrew.Notify()
		}
	}
}

type route struct {
	*sharedlog.Subscription
	f    *fixture
	read storage.Mark
}

func (f *fixture) subscribe(name string, patterns ...string) *route {
	ctx := f.t.Context()
	must(f.t, routes.Register(ctx, f.db, routes.Definition{Name: name, Filter: routes.Filter{Topics: patterns}.Normal(), Start: routes.StartOldest}))
	f.store.Exec(`UPDATE waybill_routes SET token = name`)
	stored, _, err := routes.ByName(ctx, f.db, name)
	must(f.t, err)
	return &route{Subscription: f.Subscribe(stored, 0, name), f: f}
}

func (r *route) next(bounds messagelog.Bounds) sharedlog.Batch {
	r.f.t.Helper()
	batch, err := r.Next(r.f.t.Context(), r.read, bounds)
	must(r.f.t, err)
	r.read = batch.Through
	return batch
}

func (r *route) readAll() (rows []*sharedlog.Row) {
	for batch := (sharedlog.Batch{More: true}); batch.More; {
		batch = r.next(sharedlog.PageBounds)
		rows = append(rows, batch.Rows...)
	}
	return rows
}

func TestRoutesAtOnePlaceShareEachStatementAndPayload(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store *storetest.DB) {
		f := newFixture(t, store)
		var all []*route
		for i := range 20 {
			all = append(all, f.subscribe(fmt.Sprint("route", i)))
		}
		for range 3 {
			f.append(waybill.Message{Topic: "t", Payload: []byte("x")})
			first := all[0].readAll()
			for _, r := range all[1:] {
				if rows := r.readAll(); len(rows) != 1 || &rows[0].Message.Payload[0] != &first[0].Message.Payload[0] {
					t.Fatalf("a route got %d rows, or its own copy", len(rows))
				}
			}
		}
		if n := f.statements.Load(); n != 3 {
			t.Errorf("three pages took %d statements", n)
		}
	})
}

func randomMessages(random *rand.Rand, step int) (msgs []waybill.Message) {
	for n := range 1 + random.IntN(8) {
		msgs = append(msgs, waybill.Message{Topic: []string{"a", "ab", "b", "c"}[random.IntN(4)], Payload: fmt.Append(nil, step, n)})
	}
	return msgs
}

func payloadsWithPrefix(msgs []waybill.Message, topicPrefix string) (payloads []string) {
	for _, msg := range msgs {
		if strings.HasPrefix(msg.Topic, topicPrefix) {
			payloads = append(payloads, string(msg.Payload))
		}
	}
	return payloads
}

func TestEveryRouteGetsExactlyItsMessagesWhateverTheOthersDo(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store *storetest.DB) {
		f, random := newFixture(t, store), rand.New(rand.NewPCG(1, 2))
		f.sequencer.Log = f.Reader
		prefixes := []string{"", "", "a", "ab", "b", "never"}
		all, got, want := make([]*route, len(prefixes)), make([][]string, len(prefixes)), make([][]string, len(prefixes))
		for i, prefix := range prefixes {
			all[i] = f.subscribe(fmt.Sprint("route", i), prefix+"*")
		}
		take := func(i int, rows []*sharedlog.Row) {
			for _, row := range rows {
				got[i] = append(got[i], string(row.Message.Payload))
			}
		}
		for step := range 400 {
			switch i := random.IntN(len(all)); random.IntN(10) {
			case 0, 1:
				msgs := randomMessages(random, step)
				for j, prefix := range prefixes {
					want[j] = append(want[j], payloadsWithPrefix(msgs, prefix)...)
				}
				f.append(msgs...)
			case 2:
				all[i].Forget()
			default:
				batch := all[i].next(messagelog.Bounds{Rows: 1 + random.IntN(6), Bytes: 1 << 20})
				if take(i, batch.Rows); !batch.More && len(got[i]) < len(want[i]) {
					t.Fatalf("route %d is told that there is no more after %d of %d", i, len(got[i]), len(want[i]))
				}
			}
		}
		for i, r := range all {
			if take(i, r.readAll()); !slices.Equal(got[i], want[i]) {
				t.Errorf("route %d got %q, want %q", i, got[i], want[i])
			}
		}
	})
}

func TestASharedPageIsVerifiedOnlyWhileEveryTokenAndTheLogHold(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store *storetest.DB) {
		f := newFixture(t, store)
		a, b := f.subscribe("a"), f.subscribe("b")
		verified := func() bool {
			f.append(waybill.Message{Topic: "t"})
			first, second := a.next(sharedlog.PageBounds), b.next(sharedlog.PageBounds)
			return first.Verified || second.Verified
		}
		if verified(); !verified() {
			t.Error("a page is not verified although nothing has changed")
		}
		store.Exec(`UPDATE waybill_routes SET token = 'successor' WHERE name = 'b'`)
		if verified() {
			t.Error("a page is verified although a session has been replaced")
		}
		store.Exec(`UPDATE waybill_log SET stamp = 7`)
		f.append(waybill.Message{Topic: "t"})
		if _, err := a.Next(t.Context(), a.read, sharedlog.PageBounds); !errors.Is(err, storage.ErrFenced) {
			t.Errorf("reading on from a row that has been replaced gave %v", err)
		}
	})
}

func TestARouteThatForgetsItsPagesSeesAnErasure(t *testing.T) {
	f := newFixture(t, storetest.SQLite(t))
	fast, slow := f.subscribe("fast"), f.subscribe("slow")
	f.append(waybill.Message{Topic: "t", Payload: []byte("secret")})
	fast.readAll()
	f.store.Exec(`UPDATE waybill_log SET erased = true, payload = NULL, size = 0`)
	slow.Forget()
	if rows := slow.readAll(); len(rows) != 1 || !rows[0].Erased || len(rows[0].Message.Payload) > 0 {
		t.Errorf("got %+v", rows[0])
	}
}

func TestAReadIsBoundedInALogThatWasAnalysedWhenEmpty(t *testing.T) {
	f := newFixture(t, storetest.Postgres(t))
	f.store.Exec(`ALTER TABLE waybill_log SET (autovacuum_enabled = off)`)
	r := f.subscribe("r")
	f.append(slices.Repeat([]waybill.Message{{Topic: "t"}}, 500)...)
	f.store.Exec(`UPDATE pg_class SET reltuples = 0, relpages = 1 WHERE oid = 'waybill_log'::regclass`)
	r.next(messagelog.Bounds{Rows: 5, Bytes: 1 << 20})
	plan, err := query.Collect(t.Context(), f.db, query.Bind(`EXPLAIN (ANALYZE, COSTS OFF) @read`, query.Args{"read": *f.last.Load()}),
		func(line *string) []any { return []any{line} })
	must(t, err)
	if text := strings.Join(plan, "\n"); !strings.Contains(text, "rows=5") || strings.Contains(text, "rows=500") {
		t.Errorf("a read of 5 rows had the plan\n%s", text)
	}
}

func TestReadsShrinkAfterAFailureAndGrowAgain(t *testing.T) {
	f := newFixture(t, storetest.SQLite(t))
	r := f.subscribe("main")
	f.append(slices.Repeat([]waybill.Message{{Topic: "t"}}, 1000)...)
	f.failures.Store(2)
	for range 2 {
		if _, err := r.Next(t.Context(), r.read, sharedlog.PageBounds); err == nil {
			t.Fatal("a read did not fail")
		}
	}
	for _, want := range []int{125, 250, 500} {
		if got := len(r.next(sharedlog.PageBounds).Rows); got != want {
			t.Errorf("read %d rows, want %d", got, want)
		}
	}
}

func TestALargePayloadIsReadInChunksOnceForAllRoutes(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store *storetest.DB) {
		f := newFixture(t, store)
		want := make([]byte, 9<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(want)
		f.append(waybill.Message{Topic: "t", Payload: want, Headers: map[string]string{"a": "b"}})
		var (
			loading  sync.WaitGroup
			releases [6]func()
		)
		all := make([]*route, len(releases))
		for i := range all {
			all[i] = f.subscribe(fmt.Sprint("route", i))
		}
		row := all[0].readAll()[0]
		if !row.IsLarge() || row.Message.Payload != nil {
			t.Fatal("the page has the large payload")
		}
		f.statements.Store(0)
		load := func(i int) {
			payloads, release, err := all[i].Load(t.Context(), []messagelog.Record{row.Record}, false)
			if releases[i] = release; err != nil || !bytes.Equal(payloads[0], want) {
				t.Errorf("route %d got another payload: %v", i, err)
			}
		}
		// The payload takes the whole budget, so a second copy would wait for ever.
		for i := range all {
			loading.Go(func() { load(i) })
		}
		loading.Wait()
		if n := f.statements.Load(); n != 3 {
			t.Errorf("three chunks took %d statements", n)
		}
		for _, release := range releases {
			release()
		}
		store.Exec(`UPDATE waybill_log SET erased = true, payload = NULL, size = 0`)
		if _, _, err := all[0].Load(t.Context(), []messagelog.Record{row.Record}, false); err == nil {
			t.Error("an erased payload was loaded")
		}
	})
}
