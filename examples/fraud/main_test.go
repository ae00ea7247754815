package main

import (
	"testing"

	"github.com/waybill/waybill/examples/internal/demotest"
	"github.com/waybill/waybill/internal/testenv"
)

func TestMain(m *testing.M) { demotest.Main(m) }

func TestABugAndAnOutageCostNothing(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, postgresURL string) {
		run := demotest.Start(t, "-postgres", postgresURL)
		run.Succeeds()
		run.Audited("ok", "verdicts held back by the bug", 20, 20)
		run.Audited("ok", "events held back by the outage", 1, 50)
		run.Audited("ok", "orders shipped", 172, 172)
		run.Audited("ok", "orders restocked", 28, 28)
		run.Audited("ok", "orders spoiled by the silent bug", 50, 50)
		run.Audited("ok", "verdicts reapplied by the replay", 60, 60)
		if postgresURL != "" {
			demotest.NoSchemasLeft(t, postgresURL)
		}
	})
}

func TestAHandlerThatSwallowsVerdictsFailsTheAudit(t *testing.T) {
	t.Parallel()
	run := demotest.Start(t, "-sabotage")
	run.Fails("the audit failed")
	run.Audited("FAIL", "orders whose status is not the vendor's last word", 10, 10)
}

func TestCtrlCDuringTheOutageLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	postgres := testenv.Postgres(t)
	run := demotest.Start(t, "-postgres", postgres)
	run.AwaitOutput("NATS is stopped")
	run.PressCtrlC()
	// The rest of the story is short, and may be over by now.
	if run.Wait(t) == 0 {
		run.Succeeds()
	} else {
		run.Fails("interrupted")
	}
	demotest.NoSchemasLeft(t, postgres)
}

// onBothDatabases passes an empty URL for SQLite.
func onBothDatabases(t *testing.T, test func(t *testing.T, postgresURL string)) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) {
		t.Parallel()
		test(t, "")
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		test(t, testenv.Postgres(t))
	})
}
