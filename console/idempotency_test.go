package console_test

import (
	"html"
	"net/http"
	"regexp"
	"sync"
	"testing"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/console"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/test/consoletest"
	"github.com/waybill/waybill/test/relaytest"
	"github.com/waybill/waybill/test/storetest"
)

func TestAnIdempotencyKeyStartsOneOperationAcrossReplicas(t *testing.T) {
	storetest.Each(t, func(t *testing.T, empty *storetest.DB) {
		db := consoletest.NewFixture(t, empty)
		replicas := []consoletest.Site{consoletest.Serve(t, db, console.LoopbackOnly()), consoletest.Serve(t, db, console.LoopbackOnly())}
		const start, replay = "POST api/v1/operations", `{"kind": "replay", "route": "main", "since": "1h"}`
		responses := make([]consoletest.Response, 6)
		var requests sync.WaitGroup
		for i := range responses {
			requests.Go(func() { responses[i] = replicas[i%2].Request(start, replay, "Idempotency-Key", "one") })
		}
		requests.Wait()
		repeats := 0
		for _, response := range responses {
			repeats += len(response.Want(t, http.StatusAccepted, `"number":1,`).Header.Values("Idempotent-Replayed"))
		}
		if repeats != 5 {
			t.Errorf("%d responses are marked as repeats", repeats)
		}
		s := replicas[0]
		s.Request(start, `{"kind": "replay", "route": "main", "since": "2h"}`, "Idempotency-Key", "one").Want(t, http.StatusConflict, "different request")
		s.Request("POST api/v1/routes/main/pause", "", "Idempotency-Key", "one").Want(t, http.StatusConflict, "different request")
		s.Request(start, replay, "Idempotency-Key", "").Want(t, http.StatusBadRequest, "Idempotency-Key")
		s.Request(start, replay, "Idempotency-Key", "two").Want(t, http.StatusAccepted, `"number":2,`)
	})
}

func TestQuarantineButtonsActOnceOnWhatWasShownAndAreAudited(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.DB) {
		s := consoletest.Serve(t, db, console.LoopbackOnly(), console.Hooks(consoletest.FraudHook))
		consoletest.Quarantine(t, db, "1", consoletest.FraudHook.Secrets[0], "forged")
		page := s.Request("GET quarantine", "").Want(t, http.StatusOK, "Reverify 2 callbacks", "Drop 2 messages", ">1 B<")
		s.Request("GET arrival?number=1", "").Want(t, http.StatusOK, "<dd>1 B<")
		consoletest.Quarantine(t, db, "2", consoletest.FraudHook.Secrets[0], "forged too")
		for _, step := range [][2]string{{"reverify", "Admitted 1 callback. Still failing: 1"}, {"drop", "Dropped 1 message"}} {
			action := regexp.MustCompile(`action="(` + step[0] + `[^"]*)"`).FindStringSubmatch(page.Body)[1]
			for range 2 {
				s.Request("POST "+html.UnescapeString(action), "reason=checked").Want(t, http.StatusOK, step[1])
			}
		}
		s.Request("POST drop?source=fraud&through=9&count=1", "").Want(t, http.StatusConflict, "nothing was done")
		s.Request("GET quarantine", "").Want(t, http.StatusOK, "Drop 2 messages")
		trail := consoletest.AuditTrail(t, db)
		if len(trail) != 2 {
			t.Fatalf("the audit trail has %+v", trail)
		}
		for i, kind := range []admin.Kind{admin.Drop, admin.Reverify} {
			if o := trail[i]; o.Kind != kind || o.Source != "fraud" || o.Reason != "checked" || o.Done != 1 || display.ProgressOf(o) != display.OperationDone {
				t.Errorf("the %s is recorded as %+v", kind, o)
			}
		}
	})
}

// submitter returns a function that sends a page's form as it was rendered, as a reload does.
func submitter(t *testing.T, s consoletest.Site, page, action string) func() consoletest.Response {
	t.Helper()
	form := regexp.MustCompile(`action="(` + action + `[^"]*)">.*name="submission" value="(\w+)"`).FindStringSubmatch(s.Request("GET "+page, "").Body)
	if form == nil {
		t.Fatalf("%s has no form for %s with a key", page, action)
	}
	return func() consoletest.Response {
		return s.Request("POST "+html.UnescapeString(form[1]), "submission="+form[2]).Want(t, http.StatusOK)
	}
}

func TestButtonsWithoutAConfirmationActOnce(t *testing.T) {
	t.Parallel()
	db := consoletest.NewFixture(t, storetest.SQLite(t))
	s := consoletest.Serve(t, db, console.LoopbackOnly()).BehindProxy(nil)
	pause := submitter(t, s, "route?name=main", "pause")
	pause()
	resume, retry := submitter(t, s, "route?name=main", "resume"), submitter(t, s, "message?id=bad-1", "start")
	retry()
	retry().Want(t, http.StatusOK, "has not been started a second time")
	resume()
	pause().Want(t, http.StatusOK, ">Pause<")
	submitter(t, s, "route?name=main", "pause")()
	resume().Want(t, http.StatusOK, ">Resume<")
	if trail := consoletest.AuditTrail(t, db); len(trail) != 4 {
		t.Errorf("the audit trail has %+v", trail)
	}
}

func TestARetryOfASharedIDIsCountedFirst(t *testing.T) {
	t.Parallel()
	db := consoletest.NewFixture(t, storetest.SQLite(t))
	db.Commit(waybill.Message{ID: "bad-1", Key: "another", Topic: "test"})
	relaytest.AwaitRoute(t, db, "main", "both are dead", func(r admin.RouteStatus) bool { return r.Dead == 2 })
	s := consoletest.Serve(t, db, console.LoopbackOnly())
	follow(t, s, "message?id=bad-1", "Retry").Want(t, http.StatusOK, "Retry 2 messages?")
}

func TestASearchsButtonsActOnWhatItForgave(t *testing.T) {
	t.Parallel()
	s := consoletest.Serve(t, consoletest.NewFixture(t, storetest.SQLite(t)), console.LoopbackOnly())
	follow(t, s, "messages?route=main&state=dead&error=REFUSED+%3CIMG+&key=bad+&topic=+te*", "Discard all").Want(t, http.StatusOK, "Discard 1 message?")
	follow(t, s, "messages?route=main&id=good-1+", "Replay these").Want(t, http.StatusOK, "Replay 1 message")
}

// follow requests a page, and then its first link whose text has the prefix.
func follow(t *testing.T, s consoletest.Site, page, text string) consoletest.Response {
	t.Helper()
	link := regexp.MustCompile(`href="([^"]*)">` + text).FindStringSubmatch(s.Request("GET "+page, "").Body)
	if link == nil {
		t.Fatalf("%s has no link %q", page, text)
	}
	return s.Request("GET "+html.UnescapeString(link[1]), "")
}

func TestARepeatedRollbackReturnsItsFirstResult(t *testing.T) {
	t.Parallel()
	db := consoletest.NewFixture(t, storetest.SQLite(t))
	db.Relay.Stop()
	db.Exec(`UPDATE waybill_routes SET revision = 2`)
	s := consoletest.Serve(t, db, console.LoopbackOnly())
	for range 2 {
		s.Request("POST api/v1/routes/main/rollback", "", "Idempotency-Key", "one").Want(t, http.StatusOK, `"revision":2`)
	}
}
