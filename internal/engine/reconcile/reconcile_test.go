package reconcile_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/cloudevent"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/internal/engine/inbox"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/relay"
	"github.com/waybill/waybill/test/relaytest"
	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// link is a sender's route "main" and a receiver's source "shop". It stands in for the broker: its
// sink stores each message in the receiver's inbox, after tamper has changed or dropped it.
type link struct {
	t                *testing.T
	sender, receiver *storetest.DB
	sending, reading *relaytest.Running

	mu     sync.Mutex
	tamper func(*waybill.Message) (keep bool)
	sent   []string
}

// eachLink runs a test with each kind of database at each end.
func eachLink(t *testing.T, test func(*testing.T, *link)) {
	storetest.Each(t, func(t *testing.T, sender *storetest.DB) {
		kind, _, _ := strings.Cut(sender.URL, ":")
		open := map[string]func(testing.TB) *storetest.DB{"postgres": storetest.MySQL, "mysql": storetest.SQLite, "sqlite": storetest.Postgres}[kind]
		test(t, &link{t: t, sender: sender, receiver: open(t)})
	})
}

func sqliteLink(t *testing.T) *link {
	t.Parallel()
	return &link{t: t, sender: storetest.SQLite(t), receiver: storetest.SQLite(t)}
}

func (l *link) Capacity() waybill.Capacity { return waybill.Capacity{Batch: 500, Calls: 1} }

func (l *link) Send(ctx context.Context, batch []waybill.Message) []waybill.Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	results := make([]waybill.Result, len(batch))
	var kept []waybill.Message
	for i, msg := range batch {
		if strings.HasPrefix(msg.ID, "refused") {
			results[i] = waybill.ResultOf(waybill.Permanent(errors.New("refused")))
			continue
		}
		results[i], l.sent = waybill.ResultOf(nil), append(l.sent, msg.ID)
		msg = waybill.Message{ID: msg.ID, Topic: msg.Topic, Key: msg.Key, Headers: msg.Headers, Payload: msg.Payload}
		if l.tamper == nil || l.tamper(&msg) {
			cloudevent.Identify(&msg)
			kept = append(kept, msg)
		}
	}
	if err := l.store(ctx, kept...); err != nil {
		for i := range results {
			results[i] = waybill.ResultOf(waybill.Unavailable(err))
		}
	}
	return results
}

func (l *link) store(ctx context.Context, msgs ...waybill.Message) error {
	_, err := inbox.Store(ctx, testenv.Backend(l.receiver).Shared(), "shop", msgs)
	return err
}

// Receive only keeps the source's lease alive.
func (l *link) Receive(ctx context.Context, _ waybill.Receiver) error {
	<-ctx.Done()
	return nil
}

func (l *link) setTamper(tamper func(*waybill.Message) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.tamper, l.sent = tamper, nil
}

func (l *link) lose(ids ...string) {
	l.setTamper(func(msg *waybill.Message) bool { return !slices.Contains(ids, msg.ID) })
}

// start runs both ends. The receiver's handler takes the topics that begin with "test".
func (l *link) start(options ...relay.RouteOption) {
	handler := l.receiver.OnceBatch("billing", 200, func(_ context.Context, _ *sql.Tx, msgs []waybill.Message) error {
		if slices.ContainsFunc(msgs, func(msg waybill.Message) bool { return strings.HasPrefix(msg.ID, "poison") }) {
			return waybill.Permanent(errors.New("poison"))
		}
		return nil
	})
	relaytest.Start(l.t, l.receiver, func(r *relay.Relay) { r.Route("billing", "test*", handler, relay.Source("shop"), relay.FromOldest()) })
	l.reading = relaytest.Start(l.t, l.receiver, func(r *relay.Relay) { r.Receive("shop", l) })
	l.sending = relaytest.StartRoute(l.t, l.sender, l, append(options, relay.FromOldest())...)
	testenv.Eventually(l.t, "the source is being read", func() bool {
		return l.receiver.Int(`SELECT count(*) FROM waybill_leases WHERE job = 'source:shop'`) == 1
	})
}

func (l *link) send(msgs ...waybill.Message) {
	for i := range msgs {
		if msgs[i].Payload == nil {
			msgs[i].Payload = []byte("payload of " + msgs[i].ID)
		}
	}
	l.sender.Commit(msgs...)
	l.drain()
}

func (l *link) drain() {
	relaytest.AwaitDrained(l.t, l.sender, "main")
	relaytest.AwaitDrained(l.t, l.receiver, "billing")
}

func (l *link) comparison() admin.Comparison {
	return admin.Comparison{Route: "main", Receiver: admin.StoreReceiver(l.receiver), Source: "shop", Scope: "billing", Wait: 50 * time.Millisecond}
}

// expect reconciles, and compares the result with its summary.
func (l *link) expect(c admin.Comparison, want string) admin.Reconciliation {
	l.t.Helper()
	found, err := admin.New(l.sender).Reconcile(l.t.Context(), c)
	storetest.Must(l.t, err)
	if got := summary(found); got != want {
		l.t.Fatalf("got  %s\nwant %s\nnotes: %q", got, want, found.Notes)
	}
	return found
}

func summary(found admin.Reconciliation) string {
	parts := []string{fmt.Sprintf("%s %d/%d", found.Verdict, found.Matched, found.Checked)}
	for i, ids := range [][]string{found.Missing, found.Changed, found.Unapplied} {
		if len(ids) > 0 {
			parts = append(parts, fmt.Sprintf("%s=%v", []string{"missing", "changed", "unapplied"}[i], ids))
		}
	}
	for _, group := range found.Others {
		parts = append(parts, fmt.Sprintf("%s:%d", group.State, group.Count))
	}
	return strings.Join(parts, " ")
}

func operate(t *testing.T, db *storetest.DB, request admin.Request) {
	t.Helper()
	started, err := admin.New(db).Start(t.Context(), request)
	storetest.Must(t, err)
	_, err = admin.New(db).Wait(t.Context(), started.Number, nil)
	storetest.Must(t, err)
}

func single(ids ...string) (msgs []waybill.Message) {
	for _, id := range ids {
		msgs = append(msgs, waybill.Message{ID: id, Topic: "test", Key: id})
	}
	return msgs
}

func TestNamesEachDifferenceAndRepairsOnlyTheMissing(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		l.setTamper(func(msg *waybill.Message) bool {
			switch msg.ID {
			case "k3-2", "large-changed":
				msg.Payload = append(slices.Clone(msg.Payload), '!')
			case "k4-2":
				msg.Topic = "test.other"
			case "oversized":
				msg.Key = strings.Repeat("x", 300)
			}
			return !slices.Contains([]string{"k1-1", "k2-3", "Case", "unwanted-absent"}, msg.ID)
		})
		l.start()
		large := []byte(strings.Repeat("\x00\xff", 5000))
		l.send(slices.Concat(relaytest.Spread("k", 50, 3),
			single("case", "Case", "poison", "poison-discarded", "skipped", "refused", "refused-discarded", "oversized", "erased-here", "erased-there"),
			[]waybill.Message{
				{ID: "large", Topic: "test", Payload: large},
				{ID: "large-changed", Topic: "test", Payload: large},
				{ID: "empty", Topic: "test", Payload: []byte{}},
				{ID: "unwanted", Topic: "other"},
				{ID: "unwanted-absent", Topic: "other"},
				{ID: "later", Topic: "test", DeliverAt: time.Now().Add(time.Hour)},
			})...)
		l.receiver.Exec(`DELETE FROM waybill_receipts WHERE id = 'skipped' AND scope = 'billing'`)
		operate(t, l.sender, admin.Request{Kind: admin.Discard, Selection: admin.Selection{Route: "main", ID: "refused-discarded"}})
		operate(t, l.receiver, admin.Request{Kind: admin.Discard, Selection: admin.Selection{Route: "billing", ID: "poison-discarded"}})
		operate(t, l.sender, admin.Request{Kind: admin.Erase, Selection: admin.Selection{ID: "erased-here"}})
		operate(t, l.receiver, admin.Request{Kind: admin.Erase, Selection: admin.Selection{ID: "erased-there"}})

		const rest = " changed=[k3-2 k4-2 large-changed] unapplied=[poison skipped] pending:1 held:1 filtered:2 discarded:2 erased:2 quarantined:1"
		found := l.expect(l.comparison(), "differ 149/162 missing=[k1-1 k2-3 Case]"+rest)
		if !slices.Equal(found.Reordered, []string{"k1"}) {
			t.Errorf("the reordered keys are %q", found.Reordered)
		}
		viaConsole := l.comparison()
		viaConsole.Receiver = consoleOf(t, l.receiver)
		l.expect(viaConsole, summary(found))
		withoutScope := l.comparison()
		withoutScope.Scope = ""
		l.expect(withoutScope, "differ 151/162 missing=[k1-1 k2-3 Case]"+strings.NewReplacer(" skipped", "", "filtered:2", "filtered:1").Replace(rest))

		l.setTamper(nil)
		repair, err := admin.New(l.sender).Repair(t.Context(), found, admin.By{Actor: "test"})
		storetest.Must(t, err)
		// Nothing waits for the operation, so the relay must carry it out.
		testenv.Eventually(t, "the repair is done", func() bool {
			repair, err = admin.New(l.sender).Operation(t.Context(), repair.Number)
			return err == nil && display.ProgressOf(repair) == display.OperationDone
		})
		l.drain()
		l.expect(l.comparison(), "differ 152/162"+rest)
		l.mu.Lock()
		defer l.mu.Unlock()
		if slices.Sort(l.sent); !slices.Equal(l.sent, []string{"Case", "k1-1", "k2-3"}) || repair.Kind != admin.Repair || repair.Done != 3 || repair.All {
			t.Errorf("the repair %+v sent %q", repair, l.sent)
		}
	})
}

func TestAStoppedReceiverLacksOnlyWhatALaterMessageOvertook(t *testing.T) {
	eachLink(t, func(_ *testing.T, l *link) {
		l.lose("a-1", "a-3", "b-1")
		l.start()
		l.send(slices.Concat(relaytest.Series("a", 3), relaytest.Series("b", 1), relaytest.Series("c", 1))...)
		l.reading.Stop()
		l.expect(l.comparison(), "differ 2/5 missing=[a-1] in_transit:2")
	})
}

func TestAPartitionThatIsBehindHidesNoLossOnTheOthers(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		if routes.PartitionOf("a", 0, 2) != 1 || routes.PartitionOf("d", 0, 2) != 0 {
			t.Fatal("the keys are not on the partitions that this test expects")
		}
		l.lose("a", "d")
		l.start(relay.Partitions(2))
		l.send(single("d", "a")...)
		l.sending.Stop()
		l.sender.Exec(`UPDATE waybill_routes SET cursor_position = 0 WHERE name = 'main'`)
		l.expect(l.comparison(), "differ 0/1 missing=[a] pending:1")

		l.reconcileContinuously(admin.StoreReceiver(l.receiver))
		await := func(want string) {
			l.awaitStatus(want, func(s admin.ReconciliationStatus) bool { return summary(s.Last) == want })
		}
		await("differ 0/1 missing=[a] pending:1")
		l.sender.Exec(`UPDATE waybill_routes SET cursor_position = 2 WHERE name = 'main'`)
		await("differ 0/2 missing=[d a]")
	})
}

func TestAMessageThatArrivesDuringTheWaitIsNotMissing(t *testing.T) {
	l := sqliteLink(t)
	l.lose("slow")
	l.start()
	l.send(single("slow", "fast")...)
	c := l.comparison()
	c.Wait = 8 * time.Second
	time.AfterFunc(200*time.Millisecond, func() {
		_ = l.store(t.Context(), waybill.Message{ID: "slow", Topic: "test", Payload: []byte("payload of slow")})
	})
	l.expect(c, "agree 2/2")
}

func TestRetentionIsNeitherLossNorAgreement(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		l.start()
		l.send(single("expired", "pruned", "kept")...)
		l.receiver.Exec(`DELETE FROM waybill_log WHERE id <> 'kept'`)
		l.receiver.Exec(`DELETE FROM waybill_receipts WHERE id = 'expired'`)
		l.sending.Stop()
		l.sender.Exec(`UPDATE waybill_log SET logged_at = 1 WHERE id = 'expired'`)
		l.expect(l.comparison(), "incomplete 1/3 pruned:1 expired:1")

		l.sender.Exec(`DELETE FROM waybill_log WHERE id <> 'kept'`)
		if found := l.expect(l.comparison(), "agree 1/1"); len(found.Notes) != 1 {
			t.Errorf("the notes are %q", found.Notes)
		}
		c := l.comparison()
		c.Since = time.Now().AddDate(0, -1, 0)
		l.expect(c, "incomplete 1/1")
	})
}

func TestCloudEventsAreComparedUnderTheReceiversIDs(t *testing.T) {
	eachLink(t, func(t *testing.T, l *link) {
		l.lose("k7-1")
		l.start(relay.CloudEvents("/shop"))
		// Another sender's event has the lost message's id.
		storetest.Must(t, l.store(t.Context(), waybill.Message{ID: "/depot#k7-1", Topic: "test", Payload: []byte("other")}))
		l.send(append(relaytest.Spread("k", 100, 1),
			waybill.Message{ID: strings.Repeat("x", 255), Topic: "test"},
			waybill.Message{ID: "own", Topic: "test", Headers: map[string]string{"ce-source": "/till#1"}})...)
		l.expect(l.comparison(), "differ 101/102 missing=[k7-1]")
	})
}

func TestAReceiverWithItsOwnIDsIsNotComparable(t *testing.T) {
	l := sqliteLink(t)
	l.setTamper(func(msg *waybill.Message) bool {
		msg.ID = "theirs-" + msg.ID
		return true
	})
	l.start()
	l.send(single("a", "b")...)
	l.expect(l.comparison(), "incomplete 0/2 not_comparable:2")
}

func TestEverythingLostIsMissingUntilARepairIsQueued(t *testing.T) {
	l := sqliteLink(t)
	l.lose("a", "b")
	l.start()
	l.send(single("a", "b")...)
	found := l.expect(l.comparison(), "differ 0/2 missing=[a b]")
	l.sending.Stop()
	_, err := admin.New(l.sender).Repair(t.Context(), found, admin.By{})
	storetest.Must(t, err)
	l.expect(l.comparison(), "incomplete 0/2 repairing:2")
}

func TestInvalidComparisonsAreRefused(t *testing.T) {
	l := sqliteLink(t)
	l.start()
	l.drain()
	for want, change := range map[string]func(*admin.Comparison){
		`at the receiver: the source or hook "shpo"`: func(c *admin.Comparison) { c.Source = "shpo" },
		`at the receiver: the route "other"`:         func(c *admin.Comparison) { c.ReceiverRoute = "other" },
		"the routes are main":                        func(c *admin.Comparison) { c.Route = "other" },
		"there is no receiver":                       func(c *admin.Comparison) { c.Receiver = admin.Receiver{} },
		"the store is nil":                           func(c *admin.Comparison) { c.Receiver = admin.StoreReceiver(nil) },
		"must not be negative":                       func(c *admin.Comparison) { c.Wait = -1 },
	} {
		c := l.comparison()
		change(&c)
		if _, err := admin.New(l.sender).Reconcile(t.Context(), c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := admin.New(l.sender).Repair(t.Context(), admin.Reconciliation{Route: "main"}, admin.By{}); !errors.Is(err, admin.ErrInvalid) {
		t.Errorf("an empty repair: %v", err)
	}
}
