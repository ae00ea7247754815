package tenants_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/relay"
	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/testenv"
)

func TestASleepingTenantsRouteCannotBeChangedUnderItsRelay(t *testing.T) {
	storetest.EachServer(t, func(t *testing.T, server *storetest.Server) {
		tenant := server.Add("a")
		r := serve(t, server, &collector{t: t}, relay.Revision(2))
		testenv.Eventually(t, "the tenant is asleep", func() bool { return statusOf(t, tenant).Asleep })
		ctx, operator := t.Context(), admin.New(tenant)
		_, rollBackErr := operator.RollBack(ctx, "all", admin.By{})
		for _, err := range []error{rollBackErr, operator.Rename(ctx, "all", "other", admin.By{}), operator.Remove(ctx, "all", 0, admin.By{})} {
			if !errors.Is(err, admin.ErrRefused) || !strings.Contains(err.Error(), "would bring it back") {
				t.Errorf("the command returned %v", err)
			}
		}
		r.stop()
		storetest.Must(t, operator.Remove(ctx, "all", 0, admin.By{}))
	})
}

const breakSequencer = `CREATE TRIGGER broken BEFORE INSERT ON waybill_log BEGIN SELECT RAISE(ABORT, 'the log is broken'); END`

func TestATenantWhoseSequencerFailsIsNeverShownAsHealthy(t *testing.T) {
	t.Parallel()
	server := storetest.SQLiteServer(t)
	tenant := server.Add("a")
	tenant.Exec(breakSequencer)
	r := serve(t, server, &collector{t: t})
	tenant.Commit(message("m"))
	testenv.Eventually(t, "the status has the error", func() bool { return statusOf(t, tenant).SequencerError != "" })
	testenv.Eventually(t, "the relay lists the tenant as failing", func() bool {
		status := statusOf(t, tenant)
		if summary := display.SummarizeTenant(tenant.Name, status, nil); summary.Asleep || !strings.Contains(summary.Cause, "the log is broken") || status.PendingAgeSeconds == 0 {
			t.Fatalf("the summary is %+v, of %+v", summary, status)
		}
		return r.tenant(tenant.Name).State == relay.TenantFailing
	})
}

func TestTheOnlyTenantIsServedAgainAfterItIsRecreated(t *testing.T) {
	t.Parallel()
	server := storetest.SQLiteServer(t)
	name := server.Add("a").Name
	r := serve(t, server, &collector{t: t})
	server.Drop("a")
	r.await(name, "")
	tenant := server.Add("a")
	testenv.Eventually(t, "the status names a live relay", func() bool { return statusOf(t, tenant).Asleep })
}

func TestATenantThatIsReplacedBetweenTwoListingsIsServed(t *testing.T) {
	storetest.EachServer(t, func(t *testing.T, server *storetest.Server) {
		sink, old := &collector{t: t}, server.Add("a")
		serve(t, server, sink, relay.FromOldest())
		old.Commit(message("old"))
		sink.await(old.Name, "old")
		server.Drop("a")
		server.Again().Add("a").Commit(message("new"))
		sink.await(old.Name, "new")
	})
}
