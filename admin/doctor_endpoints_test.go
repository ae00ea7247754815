package admin_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/relay"
	"github.com/waybill/waybill/test/consoletest"
	"github.com/waybill/waybill/test/relaytest"
	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/testenv"
)

func awaitFindings(t *testing.T, db *storetest.DB, want string) {
	t.Helper()
	var got []string
	defer func() { t.Logf("the findings were %q", got) }()
	testenv.Eventually(t, "the findings are "+want, func() bool {
		findings, err := admin.New(db).Doctor(t.Context(), admin.Thresholds{LongRetry: 1})
		storetest.Must(t, err)
		got = nil
		for _, f := range findings {
			if f.Check != "durability" {
				got = append(got, fmt.Sprint(f.Severity, " ", f.Check))
			}
		}
		slices.Sort(got)
		return strings.Join(got, ", ") == want
	})
}

func runEndpoints(t *testing.T, db *storetest.DB) {
	sink, err := endpoint.NewSink()
	storetest.Must(t, err)
	t.Cleanup(sink.Close)
	relaytest.Start(t, db, func(r *relay.Relay) { r.Route("webhooks", "*", sink, relay.FromOldest()) })
}

// addRefused adds an endpoint with a message. The sink refuses its address, and so dials nothing.
func addRefused(t *testing.T, db *storetest.DB, customer string, keys ...string) {
	_, err := admin.New(db).Endpoints(admin.By{}, keys...).Create(t.Context(), admin.EndpointSettings{Customer: customer, URL: "http://127.0.0.1:1/"})
	storetest.Must(t, err)
	msg := relaytest.Series(customer, 1)[0]
	msg.Headers = map[string]string{endpoint.CustomerHeader: customer}
	db.Commit(msg)
}

func TestACustomersOutageIsANoticeUntilManyShareIt(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.DB) {
		consoletest.Endpoints(t, db)
		db.Exec(`UPDATE waybill_holds SET state = 'dead', due_at = NULL`)
		db.Exec(`UPDATE waybill_attempts SET outcome = 'expired', dropped_at = attempted_at WHERE status = 410`)
		runEndpoints(t, db)
		awaitFindings(t, db, "notice endpoints-dead, notice endpoints-disabled, notice endpoints-expired, notice endpoints-failing")
		status, err := admin.New(db).Status(t.Context())
		if summary := display.SummarizeTenant("shop", status, err); summary.Health != display.TenantHealthy {
			t.Errorf("the store is summed up as %+v", summary)
		}
		for _, customer := range []string{"a", "b", "c", "d"} {
			addRefused(t, db, customer)
		}
		awaitFindings(t, db, "notice endpoints-dead, notice endpoints-disabled, notice endpoints-expired, problem endpoints-failing")
	})
}

func TestAMissingRouteOrKeyIsAProblem(t *testing.T) {
	t.Parallel()
	db := storetest.SQLite(t)
	addRefused(t, db, "acme", strings.Repeat("A", 43))
	relaytest.Start(t, db, func(r *relay.Relay) {
		r.Route("main", "*", relaytest.NewRecorder(t, nil), relay.FromOldest())
	})
	relaytest.AwaitRoute(t, db, "main", "the message is sent", func(r admin.RouteStatus) bool { return r.Sent == 1 })
	awaitFindings(t, db, "problem endpoints-no-route")
	runEndpoints(t, db)
	awaitFindings(t, db, "problem endpoints-blocked")
}
