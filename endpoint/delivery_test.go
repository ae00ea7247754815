package endpoint_test

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/relay"
	"github.com/waybill/waybill/test/relaytest"
	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/testenv"
)

func TestEndpointGetsItsCustomersMessagesFromItsCommitOn(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.DB) {
		f, ctx := newFixture(t, db, loopback), t.Context()
		all, rolledBack := newReceiver(t), newReceiver(t)
		db.Commit(events("acme", "before")...)
		errUndo := errors.New("undo")
		err := db.Transact(ctx, func(tx *sql.Tx) error {
			_, err := f.manager.CustomerIn(tx, "acme").Create(ctx, endpoint.Settings{URL: rolledBack.URL})
			return errors.Join(err, errUndo)
		})
		if err == nil || err.Error() != "undo" {
			t.Fatal(err)
		}
		must(t, db.Transact(ctx, func(tx *sql.Tx) error {
			_, err := f.manager.CustomerIn(tx, "acme").Create(ctx, endpoint.Settings{URL: all.URL})
			return errors.Join(err, db.Enqueue(ctx, tx, events("acme", "same-tx")...))
		}))
		refunds, created := f.add("acme", endpoint.Settings{Topics: []string{"refund.*"}})
		other, _ := f.add("other", endpoint.Settings{})
		refund := events("acme", "refund late-refund")
		refund[0].Topic, refund[1].Topic = "refund.issued", "refund.issued"
		db.Commit(slices.Concat(refund[:1], events("acme", "paid"), events("", "nobody"), []waybill.Message{{Topic: "order.paid"}})...)
		_, err = f.manager.Customer("acme").Update(ctx, created.ID, endpoint.Change{Topics: &[]string{"order.*"}})
		must(t, err)
		db.Commit(slices.Concat(refund[1:], events("acme", "late-paid"), events("other", "theirs"))...)

		f.start()
		all.await("same-tx refund paid late-refund late-paid")
		refunds.await("refund late-paid")
		other.await("theirs")

		live, _ := f.add("acme", endpoint.Settings{})
		must(t, f.manager.Customer("acme").Remove(ctx, created.ID))
		db.Commit(events("acme", "live")...)
		live.await("live")
		relaytest.AwaitDrained(t, db, "webhooks")
		if refunds.await("refund late-paid"); len(rolledBack.all()) > 0 {
			t.Error("an endpoint that was rolled back got a request")
		}
	})
}

func TestMessageEnqueuedBeforeAnEndpointButCommittedAfterItIsNotMissed(t *testing.T) {
	for name, open := range map[string]func(testing.TB) *storetest.DB{"postgres": storetest.Postgres, "mysql": storetest.MySQL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, open(t), loopback)
			slow, err := f.SQL.BeginTx(t.Context(), nil)
			must(t, err)
			defer slow.Rollback()
			must(t, f.Enqueue(t.Context(), slow, events("acme", "slow")...))
			f.Commit(events("acme", "committed-before")...)
			server, created := f.add("acme", endpoint.Settings{})
			must(t, slow.Commit())
			f.start()
			server.await("slow")

			// An open change blocks neither delivery nor the saving of failures.
			open, err := f.SQL.BeginTx(t.Context(), nil)
			must(t, err)
			defer open.Rollback()
			must(t, f.manager.CustomerIn(open, "acme").Pause(t.Context(), created.ID))
			server.answerAll(http.StatusServiceUnavailable)
			f.Commit(events("acme", "next")...)
			f.awaitEndpoint(created.ID, "it is failing", func(e endpoint.Endpoint) bool { return e.State == admin.EndpointFailing })
			server.answerAll(http.StatusOK)
			server.await("slow next")
		})
	}
}

func TestGoneEndpointIsDisabledAndGetsItsMessagesInOrderWhenResumed(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.DB) {
		f := newFixture(t, db, loopback)
		gone, created := f.add("acme", endpoint.Settings{})
		healthy, _ := f.add("acme", endpoint.Settings{})
		gone.answerAll(http.StatusGone)
		running := f.start()
		db.Commit(events("acme", "a b")...)
		testenv.Eventually(t, "a message says so", func() bool { return len(f.notices.Delivered()) > 0 })
		var disabled endpoint.Disabled
		must(t, json.Unmarshal(f.notices.Delivered()[0].Payload, &disabled))
		if disabled.Endpoint != created.ID || disabled.Customer != "acme" || !strings.Contains(disabled.Reason, "410") {
			t.Errorf("the message says %+v", disabled)
		}
		healthy.await("a b")
		running.Stop()

		f.start()
		db.Commit(slices.Concat(events("acme", "c d"), events("other", "unheld"))...)
		healthy.await("a b c d")
		f.awaitEndpoint(created.ID, "all are kept", func(e endpoint.Endpoint) bool { return e.State == admin.EndpointDisabled && e.Pending == 4 })
		relaytest.AwaitRoute(t, db, "notices", "it has caught up", func(s admin.RouteStatus) bool { return s.Lag == 0 })
		testenv.Eventually(t, "the log is pruned around them", func() bool {
			f.operate(admin.Request{Kind: admin.Prune, Selection: admin.Selection{Until: time.Now().Add(time.Hour)}})
			return db.Int(`SELECT count(*) FROM waybill_log`) == 4
		})
		if len(gone.all()) != 1 {
			t.Errorf("a disabled endpoint got %d requests", len(gone.all()))
		}

		gone.answerAll(http.StatusOK)
		must(t, f.manager.Customer("acme").Resume(t.Context(), created.ID))
		gone.await("a b c d")
		f.awaitEndpoint(created.ID, "it is active", func(e endpoint.Endpoint) bool { return e.State == admin.EndpointActive && e.Pending == 0 })
		f.operate(admin.Request{Kind: admin.Prune, Selection: admin.Selection{Until: time.Now().Add(time.Hour)}})
		if left := db.Int(`SELECT count(*) FROM waybill_attempts`); left != 0 || len(f.notices.Delivered()) != 1 {
			t.Errorf("%d attempts outlived their messages, and there were %d notices", left, len(f.notices.Delivered()))
		}
	})
}

func TestEndpointWithoutASuccessIsDisabledAndNothingIsDead(t *testing.T) {
	t.Parallel()
	f := newFixture(t, storetest.SQLite(t), loopback, endpoint.DisableAfter(300*time.Millisecond))
	server, created := f.add("acme", endpoint.Settings{Unordered: true})
	server.answerAll(http.StatusInternalServerError)
	f.Commit(events("acme", "a b c")...)
	f.start(relay.MaxAttempts(2))
	got := f.awaitEndpoint(created.ID, "it is disabled", func(e endpoint.Endpoint) bool { return e.State == admin.EndpointDisabled })
	if got.Dead != 0 || got.DisabledAt.Sub(got.FailingSince) < 300*time.Millisecond || !strings.Contains(got.LastError, "500") {
		t.Errorf("endpoint = %+v", got)
	}
}

func TestBadMessageDiesAloneAndCanBeResent(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.DB) {
		f, ctx := newFixture(t, db, loopback), t.Context()
		server, created := f.add("acme", endpoint.Settings{})
		server.answerWith(func(_ http.ResponseWriter, r *http.Request) int {
			if r.Header.Get("webhook-id") == "bad" {
				return http.StatusInternalServerError
			}
			return http.StatusOK
		})
		db.Commit(events("acme", "bad behind")...)
		f.start(relay.MaxAttempts(2))
		sent := 0
		testenv.Eventually(t, "its key goes on", func() bool {
			other := events("acme", fmt.Sprint("other", sent))[0]
			other.Key, sent = "other", sent+1
			db.Commit(other)
			return slices.Contains(server.accepted(), "behind") && len(f.notices.Delivered()) > 0
		})
		if dead, _ := f.notices.Delivered()[0].DeadNotice(); dead.ID != "bad" || dead.Endpoint != created.ID {
			t.Errorf("the notice is %+v", dead)
		}
		last := f.awaitAttempts(created.ID, endpoint.AttemptQuery{MessageID: "bad"}, 2)[0]
		if last.Outcome != admin.AttemptDead || last.Status != 500 || last.Response != `got {"id":"bad"}` || last.Duration <= 0 || time.Since(last.At).Abs() > time.Minute {
			t.Errorf("the last attempt is %+v", last)
		}
		if shown, err := admin.New(db).Show(ctx, "bad", 0); err != nil || shown[0].Deliveries[0].State != admin.Dead {
			t.Errorf("the operator is shown %+v, %v", shown, err)
		}
		if groups, err := admin.New(db).Failures(ctx, "webhooks"); err != nil || len(groups) != 1 {
			t.Errorf("the operator sees %+v, %v", groups, err)
		}
		server.answerAll(http.StatusOK)
		must(t, f.manager.Customer("acme").Resend(ctx, created.ID, "bad"))
		f.awaitEndpoint(created.ID, "it is sent", func(e endpoint.Endpoint) bool { return e.Dead+e.Pending == 0 })
		if ids := server.accepted(); !slices.Contains(ids, "bad") || slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(id, "dead") }) {
			t.Errorf("the endpoint has %q", ids)
		}
	})
}

func TestReplayAndTestEventReachOnlyOneEndpoint(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.DB) {
		f, ctx := newFixture(t, db, loopback), t.Context()
		acme, began := f.manager.Customer("acme"), time.Now().Add(-time.Minute)
		server, created := f.add("acme", endpoint.Settings{Topics: []string{"order.*"}})
		sibling, _ := f.add("acme", endpoint.Settings{})
		db.Commit(slices.Concat(events("acme", "a b"), events("other", "theirs"))...)
		f.start()
		server.await("a b")
		relaytest.AwaitDrained(t, db, "webhooks")
		if count, err := acme.Replay(ctx, created.ID, began, time.Time{}); err != nil || count != 2 {
			t.Fatalf("Replay = %d, %v", count, err)
		}
		server.await("a b a b")
		if _, err := admin.New(db).Start(ctx, admin.Request{Kind: admin.Replay, Selection: admin.Selection{Route: "webhooks"}, All: true}); !errors.Is(err, admin.ErrRefused) {
			t.Errorf("a replay to every endpoint gave %v", err)
		}
		if err := acme.Resend(ctx, created.ID, "theirs"); !errors.Is(err, admin.ErrNotFound) {
			t.Errorf("resending another customer's message gave %v", err)
		}
		must(t, acme.Resend(ctx, created.ID, "a"))
		server.await("a b a b a")
		id, err := acme.SendTest(ctx, created.ID)
		must(t, err)
		server.await("a b a b a " + id)
		if got := f.awaitAttempts(created.ID, endpoint.AttemptQuery{MessageID: id}, 1)[0]; got.Topic != "webhook.test" || server.all()[5].Get("webhook-topic") != got.Topic {
			t.Errorf("the attempt is %+v", got)
		}
		first := f.awaitAttempts(created.ID, endpoint.AttemptQuery{Limit: 4}, 4)
		if rest := f.awaitAttempts(created.ID, endpoint.AttemptQuery{Before: first[3].Cursor}, 2); len(rest) != 2 || rest[1].MessageID != "a" {
			t.Errorf("the second page is %+v", rest)
		}
		sibling.await("a b")
	})
}

func TestKeptMessagesLeaveOnlyByExpiryErasureDiscardOrRemoval(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.DB) {
		f, ctx := newFixture(t, db, loopback), t.Context()
		acme := f.manager.Customer("acme")
		paused, created := f.add("acme", endpoint.Settings{})
		_, doomed := f.add("acme", endpoint.Settings{})
		healthy, working := f.add("acme", endpoint.Settings{})
		must(t, errors.Join(acme.Pause(ctx, created.ID), acme.Pause(ctx, doomed.ID)))
		db.Commit(events("acme", "old erased discarded kept")...)
		running := f.start()
		healthy.await("old erased discarded kept")
		f.awaitEndpoint(doomed.ID, "all are kept", func(e endpoint.Endpoint) bool { return e.Pending == 4 })
		must(t, acme.Remove(ctx, doomed.ID))
		testenv.Eventually(t, "the removed endpoint's are dropped", func() bool {
			return db.Int(`SELECT count(*) FROM waybill_attempts WHERE outcome = 'removed'`) == 4
		})
		f.operate(admin.Request{Kind: admin.Erase, Selection: admin.Selection{ID: "erased"}})
		f.operate(admin.Request{Kind: admin.Discard, Selection: admin.Selection{Route: "webhooks", ID: "discarded"}})
		if left := f.awaitAttempts(working.ID, endpoint.AttemptQuery{}, 3); len(left) != 3 {
			t.Errorf("the erased message's attempt is left: %+v", left)
		}
		running.Stop()

		db.Exec(`UPDATE waybill_log SET logged_at = logged_at - 700000000000 WHERE position <= (SELECT p FROM (SELECT position AS p FROM waybill_log WHERE id = 'old') AS old)`)
		f.start()
		testenv.Eventually(t, "the old one expires", func() bool { return len(f.notices.Delivered()) > 0 })
		must(t, acme.Resume(ctx, created.ID))
		paused.await("kept")
		f.awaitAttempts(created.ID, endpoint.AttemptQuery{}, 3)
		f.operate(admin.Request{Kind: admin.Prune, Selection: admin.Selection{Until: time.Now().Add(time.Hour)}})
		for id, want := range map[string]admin.Outcome{"old": admin.AttemptExpired, "discarded": admin.AttemptDiscarded} {
			if got := f.awaitAttempts(created.ID, endpoint.AttemptQuery{MessageID: id}, 1); got[0].Outcome != want {
				t.Errorf("the record of %s is %+v", id, got)
			}
		}
		db.Exec(`UPDATE waybill_attempts SET dropped_at = 1 WHERE dropped_at IS NOT NULL`)
		db.Exec(`UPDATE waybill_endpoints SET removed_at = 1 WHERE removed_at > 0`)
		f.operate(admin.Request{Kind: admin.Prune})
		if records, left := db.Int(`SELECT count(dropped_at) FROM waybill_attempts`), db.Int(`SELECT count(*) FROM waybill_endpoints`); records != 0 || left != 2 {
			t.Errorf("pruning left %d old records and %d endpoints", records, left)
		}
	})
}

func TestRetryAfterAndRateSlowOnlyTheirOwnEndpoint(t *testing.T) {
	t.Parallel()
	f := newFixture(t, storetest.SQLite(t), loopback)
	waiting, created := f.add("acme", endpoint.Settings{})
	limited, _ := f.add("acme", endpoint.Settings{Rate: 20, Unordered: true})
	waiting.answerWith(func(w http.ResponseWriter, _ *http.Request) int {
		w.Header().Set("Retry-After", "3000")
		return http.StatusTooManyRequests
	})
	f.Commit(events("acme", "a b c d e f g h")...)
	began := time.Now()
	running := f.start()
	testenv.Eventually(t, "the other gets all", func() bool { return len(limited.accepted()) == 8 })
	if took := time.Since(began); took < 300*time.Millisecond {
		t.Errorf("eight requests at 20 a second took %v", took)
	}
	f.awaitEndpoint(created.ID, "the wait is stored", func(e endpoint.Endpoint) bool { return time.Until(e.WaitsUntil) > 45*time.Minute })
	running.Stop()
	f.start()
	other := events("acme", "i")[0]
	other.Key = "other"
	f.Commit(other)
	f.awaitEndpoint(created.ID, "the new one is kept", func(e endpoint.Endpoint) bool { return e.Pending == 9 })
	if len(waiting.all()) != 1 {
		t.Errorf("it got %d requests while it had asked to wait", len(waiting.all()))
	}
}

func TestHangingEndpointsAndAFloodLeaveCallsAndMemoryForOthers(t *testing.T) {
	t.Parallel()
	f := newFixture(t, storetest.SQLite(t), loopback)
	hanging, release := newReceiver(t), make(chan struct{})
	hanging.answerWith(func(http.ResponseWriter, *http.Request) int {
		<-release
		return http.StatusOK
	})
	var flood []waybill.Message
	for i := range 6 {
		customer := fmt.Sprint("hanging", i)
		_, err := f.manager.Customer(customer).Create(t.Context(), endpoint.Settings{URL: hanging.URL, Concurrency: 64})
		must(t, err)
		for n := range 60 {
			msg := events(customer, fmt.Sprintf("m-%d-%02d", i, n))[0]
			msg.Key, msg.Payload = fmt.Sprint(n%20), make([]byte, 32<<10)
			flood = append(flood, msg)
		}
	}
	healthy, _ := f.add("acme", endpoint.Settings{})
	f.Commit(slices.Concat(flood, events("acme", "a b"))...)
	relaytest.Start(t, f.DB, f.declare(relay.Concurrency(16), relay.Timeout(time.Hour)), relay.DeliveryBytes(16<<20))
	func() {
		defer close(release)
		healthy.await("a b")
	}()
	testenv.Eventually(t, "the flood is delivered too", func() bool { return len(hanging.accepted()) >= len(flood) })
	ids := hanging.accepted()
	for i := 20; i < len(flood); i++ {
		if i%60 >= 20 && slices.Index(ids, flood[i].ID) < slices.Index(ids, flood[i-20].ID) || len(ids) != len(flood) {
			t.Fatalf("%s is out of order among %d", flood[i].ID, len(ids))
		}
	}
}
