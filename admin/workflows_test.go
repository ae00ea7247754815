package admin_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/relay"
	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/waybilltest"
	"github.com/waybill/waybill/workflow"
)

type order struct {
	Name string `json:"name"`
}

type payment struct {
	Order string `json:"order"`
	Card  string `json:"card"`
}

// orders has a workflow whose instances misbehave as their keys say, until it is fixed.
type orders struct {
	*storetest.DB
	*admin.Admin
	t     *testing.T
	flow  *workflow.Workflow[order, *sql.Tx]
	relay *relay.Relay
	fixed atomic.Bool
	// undone counts the undos that have succeeded.
	undone atomic.Int64
}

func newOrders(t *testing.T, db *storetest.DB) *orders {
	type instance = workflow.Instance[order]
	s := &orders{DB: db, Admin: admin.New(db), t: t, flow: workflow.New[order](db, "order"), relay: relay.New(db, relay.Logger(slog.New(slog.DiscardHandler)))}
	broken := func(i *instance, prefix string) bool { return strings.HasPrefix(i.Key(), prefix) && !s.fixed.Load() }
	paid := workflow.On(s.flow, "paid", func(_ context.Context, _ *sql.Tx, i *instance, p payment) error {
		if broken(i, "declined") {
			return waybill.Permanent(errors.New("cannot take the card " + p.Card))
		}
		return nil
	}).From("bank").KeyBy(func(p payment) string { return p.Order })
	s.flow.OnTimer("remind", func(_ context.Context, _ *sql.Tx, i *instance) error { i.Complete(); return nil })
	s.flow.Step("reserve", func(_ context.Context, _ *sql.Tx, i *instance) error {
		if broken(i, "failing") {
			return errors.New("no stock for " + i.State.Name)
		}
		if i.SendJSON("reserved", i.State); strings.HasPrefix(i.Key(), "timed") {
			i.SetTimer("remind", time.Hour)
		}
		return nil
	}).Undo(func(_ context.Context, _ *sql.Tx, i *instance) error {
		if broken(i, "stubborn") {
			return waybill.Permanent(errors.New("the warehouse refuses"))
		}
		s.undone.Add(1)
		return nil
	})
	s.flow.Step("pay", nil).Await(paid)
	s.flow.Register(s.relay, relay.FromOldest())
	s.relay.Route("main", "*", waybill.HandlerFunc(func(context.Context, waybill.Message) error { return nil }), relay.FromOldest())
	return s
}

func eachOrders(t *testing.T, test func(*testing.T, *orders)) {
	storetest.Each(t, func(t *testing.T, db *storetest.DB) { test(t, newOrders(t, db)) })
}

func (s *orders) start(keys ...string) {
	s.t.Helper()
	must(s.t, s.Transact(s.t.Context(), func(tx *sql.Tx) (err error) {
		for _, key := range keys {
			err = errors.Join(err, s.flow.Start(s.t.Context(), tx, key, order{Name: "secret-" + key}))
		}
		return err
	}))
}

// pay sends a payment with the id pay-KEY and the key card-KEY.
func (s *orders) pay(key string) {
	s.t.Helper()
	msg, err := waybill.NewJSON("paid", "card-"+key, payment{Order: key, Card: "secret-card"})
	must(s.t, err)
	msg.ID = "pay-" + key
	waybilltest.Receive(s.t, s.DB, "bank", msg)
}

// drain lets deliveries fail, since the tests look at what becomes of the instances.
func (s *orders) drain() { _, _ = waybilltest.TryDrain(s.t, s.relay) }

// age makes the stuck instances' time come, without making any message due.
func (s *orders) age() {
	s.Exec(`UPDATE waybill_workflows SET stuck_at = created_at WHERE stuck_at IS NOT NULL`)
}

func (s *orders) expect(key string, status admin.InstanceStatus) admin.InstanceDetails {
	s.t.Helper()
	i, err := s.Instance(s.t.Context(), "order", key, 1000)
	if must(s.t, err); i.Status != status {
		s.t.Fatalf("%s is not %s: %+v", key, status, i)
	}
	return i
}

func (s *orders) keys(query admin.InstanceQuery) string {
	s.t.Helper()
	var keys []string
	for {
		page, err := s.Instances(s.t.Context(), query)
		must(s.t, err)
		for _, i := range page.Instances {
			keys = append(keys, i.Key)
		}
		if query.Page = page.Next; page.Next == "" {
			return strings.Join(keys, " ")
		}
	}
}

func (s *orders) findings() (checks []string) {
	s.t.Helper()
	findings, err := s.Doctor(s.t.Context(), admin.Thresholds{})
	must(s.t, err)
	for _, f := range findings {
		if strings.HasPrefix(f.Check, "workflow-") || f.Check == "unrouted" || f.Check == "reused-id" {
			checks = append(checks, f.Check+": "+f.Command)
		}
	}
	return checks
}

func timeline(i admin.InstanceDetails) string {
	var lines []string
	for _, entry := range i.History {
		lines = append(lines, display.HistoryLine(entry))
	}
	return strings.Join(lines, "; ")
}

func expectRefusal(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q with %q", err, kind, text)
	}
}

func TestStuckInstancesAreExplainedAndRetried(t *testing.T) {
	eachOrders(t, func(t *testing.T, s *orders) {
		ctx := t.Context()
		s.start("done", "failing", "stubborn", "declined", "waiting", "timed")
		s.drain()
		for _, key := range []string{"done", "declined", "early"} {
			s.pay(key)
		}
		must(t, s.AbortInstance(ctx, "order", "stubborn", admin.By{Reason: "a test order"}))
		s.drain()
		// One instance loses its timer, and another the message for its next step.
		must(t, s.Cancel(ctx, s.expect("timed", admin.InstanceRunning).Timers[0].MessageID, admin.By{}))
		s.Exec(`UPDATE waybill_workflows SET progress = '{"run":"r","timers":{"remind":{"id":"lost","due":1}}}' WHERE instance_key = 'timed'`)
		s.start("lost")
		s.drain()
		s.Exec(`UPDATE waybill_workflows SET step = 'reserve', progress = '{"run":"r","todo":["pay"],"next":"lost"}' WHERE instance_key = 'lost'`)
		if got := s.keys(admin.InstanceQuery{Stuck: true}); got != "stubborn" {
			t.Errorf("at first, %q are stuck", got)
		}
		s.age()

		counts, err := s.Workflows(ctx)
		must(t, err)
		if want := (admin.WorkflowCounts{Name: "order", Unstarted: 1, Running: 5, Failed: 1, Completed: 1, Stuck: 7}); len(counts) != 1 || counts[0] != want {
			t.Errorf("got the counts %+v", counts)
		}
		want := []string{
			"workflow-undo-failed: waybill workflows retry order stubborn", "workflow-failing: waybill workflows retry order --stuck",
			"workflow-task-overdue: waybill workflows retry order lost", "workflow-timer-overdue: waybill workflows retry order timed",
			"workflow-never-started: waybill workflows show order early", "workflow-long-wait: waybill workflows show order waiting",
		}
		if got := s.findings(); !slices.Equal(got, want) {
			t.Errorf("the doctor found %q", got)
		}
		status, err := s.Status(ctx)
		if must(t, err); len(status.Sources) != 1 || status.Workflows[0].Stuck != 7 {
			t.Errorf("the status has the sources %v and the workflows %v", status.Sources, status.Workflows)
		}
		expectRefusal(t, s.AbortInstance(ctx, "order", "stubborn", admin.By{}), admin.ErrRefused, "already being undone")
		expectRefusal(t, s.AbortInstance(ctx, "order", "done", admin.By{}), admin.ErrRefused, "ended as completed")
		expectRefusal(t, s.RetryInstance(ctx, "order", "early", admin.By{}), admin.ErrRefused, "has not started")
		expectRefusal(t, s.RetryInstance(ctx, "order", "waiting", admin.By{}), admin.ErrRefused, "neither failing nor overdue")
		expectRefusal(t, s.RetryInstance(ctx, "order", "other", admin.By{}), admin.ErrNotFound, `"other"`)

		s.fixed.Store(true)
		must(t, s.RetryInstance(ctx, "order", "declined", admin.By{}))
		s.drain()
		s.expect("declined", admin.InstanceCompleted)
		started, err := s.RetryStuck(ctx, "order", admin.By{Actor: "operator"})
		must(t, err)
		o, err := s.Wait(ctx, started.Number, nil)
		if must(t, err); o.Total != 6 || o.Done != 4 || o.Workflow != "order" || o.Kind != admin.RetryStuck {
			t.Errorf("the retry ended as %+v", o)
		}
		s.drain()
		s.expect("timed", admin.InstanceCompleted)
		if got := s.keys(admin.InstanceQuery{Step: "pay"}); len(strings.Fields(got)) != 3 || s.keys(admin.InstanceQuery{Stuck: true, Status: admin.InstanceRunning}) != "waiting" {
			t.Errorf("%q await their payments", got)
		}
		undone := s.expect("stubborn", admin.InstanceUndone)
		const story = "Started; Sent reserved; Finished the step reserve; Awaiting the reply to pay; Now undoing; Now failed; " +
			"An operator retried the step reserve; Now undoing; Undid the step reserve; Now undone"
		if undone.Reason != "a test order" || timeline(undone) != story {
			t.Errorf("got the reason %q and the timeline %q", undone.Reason, timeline(undone))
		}
	})
}

func TestAbandoningRunsNoCodeAndLeavesNothingPending(t *testing.T) {
	eachOrders(t, func(t *testing.T, s *orders) {
		ctx := t.Context()
		s.start("timed", "failing")
		s.pay("failing")
		s.drain()
		if i := s.expect("failing", admin.InstanceRunning); len(i.Kept) != 1 || i.Kept[0].ID != "pay-failing" || !strings.Contains(i.Error, "no stock") {
			t.Errorf("before: %+v", i)
		}
		for _, key := range []string{"timed", "failing"} {
			must(t, s.AbandonInstance(ctx, "order", key, admin.By{Reason: "settled by hand"}))
		}
		expectRefusal(t, s.AbandonInstance(ctx, "order", "timed", admin.By{}), admin.ErrRefused, "ended as aborted")
		s.fixed.Store(true)
		s.drain()
		if timers := s.Int(`SELECT count(*) FROM waybill_scheduled`); timers != 0 {
			t.Errorf("%d timers are left", timers)
		}
		waybilltest.FastForward(t, s.relay, 2*time.Hour)
		waybilltest.Drain(t, s.relay)
		timed, failing := s.expect("timed", admin.InstanceAborted), s.expect("failing", admin.InstanceAborted)
		if timed.Reason != "an operator abandoned it at the step pay, without undoing reserve, pay: settled by hand" || s.undone.Load() != 0 {
			t.Errorf("got %+v after %d undos", timed, s.undone.Load())
		}
		if !strings.HasSuffix(timeline(failing), "Ignored paid from bank; Now aborted") || len(failing.Kept) != 0 || failing.Error != "" {
			t.Errorf("after: %+v", failing)
		}
		trail, err := s.Operations(ctx, 0, 0)
		if must(t, err); len(trail) != 2 || trail[0].Kind != admin.AbandonInstance || trail[0].Key != "failing" {
			t.Errorf("the audit trail is %+v", trail)
		}

		s.Exec(`UPDATE waybill_workflows SET expires_at = 1 WHERE instance_key = 'timed'`)
		perform(t, s.DB, 0, admin.Request{Kind: admin.Prune})
		if got := s.keys(admin.InstanceQuery{}); got != "failing" {
			t.Errorf("pruning left %q", got)
		}
	})
}

func TestPagesOfInstancesSkipAndRepeatNothing(t *testing.T) {
	eachOrders(t, func(t *testing.T, s *orders) {
		s.drain()
		// Times repeat within and across workflows and statuses.
		var rows, all, running []string
		for n := 23; n >= 0; n-- {
			key, status := fmt.Sprintf("k%02d", n), []string{"running", "completed", "undoing"}[n%3]
			rows = append(rows, fmt.Sprintf(`('%c', '%s', '%s', 'pay', 1, '{}', '{}', 0, '', '', 0, %d, 0, %[4]d, NULL)`, 'a'+n%8/4, key, status, 1+n/8))
			if all = append(all, key); status == "running" && n >= 8 {
				running = append(running, key)
			}
		}
		s.Exec(`INSERT INTO waybill_workflows VALUES ` + strings.Join(rows, ", "))
		for query, want := range map[admin.InstanceQuery][]string{
			{Limit: 5}:              all,
			{Limit: 3, Stuck: true}: all,
			{Limit: 2, Status: admin.InstanceRunning, Step: "pay", Since: time.UnixMicro(2)}: running,
			{Limit: 2, Status: admin.InstanceRunning, Stuck: true, Since: time.UnixMicro(2)}: running,
			{Workflow: "b", Until: time.UnixMicro(2)}:                                        all[16:20],
			{Key: "k05"}:   {"k05"},
			{Step: "ship"}: nil,
		} {
			if got := s.keys(query); got != strings.Join(want, " ") {
				t.Errorf("%+v listed %q, want %q", query, got, want)
			}
		}
		_, err := s.Instances(t.Context(), admin.InstanceQuery{Page: "log.4"})
		expectRefusal(t, err, admin.ErrInvalid, "not a page")
	})
}

func TestASearchByStepReadsALimitedNumberOfRowsForEachPage(t *testing.T) {
	t.Parallel()
	s := newOrders(t, storetest.SQLite(t))
	s.drain()
	s.Exec(`WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 20010)
		INSERT INTO waybill_workflows SELECT 'order', 'k' || n, iif(n = 2, 'undoing', 'running'), iif(n IN (2, 5, 10, 20000), 'ship', 'pay'),
			1, '{}', '{}', 0, '', '', 0, n, 0, NULL, NULL FROM numbers`)
	first, err := s.Instances(t.Context(), admin.InstanceQuery{Step: "ship"})
	must(t, err)
	if rest := s.keys(admin.InstanceQuery{Step: "ship", Page: first.Next}); len(first.Instances) != 2 || rest != "k5 k2" {
		t.Errorf("got %+v and then %q", first, rest)
	}
}

func TestWorkflowTablesAreLeftAloneUntilARelayRegistersOne(t *testing.T) {
	t.Parallel()
	s := newOrders(t, storetest.SQLite(t))
	for _, table := range []string{"waybill_workflows", "waybill_workflow_history", "waybill_workflow_events"} {
		s.Exec(`DROP TABLE ` + table)
	}
	s.start("a")
	s.relay = relay.New(s.DB)
	s.relay.Route("main", "*", waybill.HandlerFunc(func(context.Context, waybill.Message) error { return nil }))
	s.drain()
	if got := s.findings(); len(got) != 1 || !strings.HasPrefix(got[0], "workflow-not-registered") {
		t.Errorf("the doctor found %q", got)
	}
	counts, err := s.Workflows(t.Context())
	if must(t, err); len(counts) > 0 || s.keys(admin.InstanceQuery{}) != "" {
		t.Errorf("got the counts %v", counts)
	}
	expectRefusal(t, s.AbandonInstance(t.Context(), "order", "a", admin.By{}), admin.ErrNotFound, "no relay has started it")
	perform(t, s.DB, 1, admin.Request{Kind: admin.Erase, Selection: admin.Selection{Key: "a"}})
	perform(t, s.DB, 0, admin.Request{Kind: admin.Prune})
}
