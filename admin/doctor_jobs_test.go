package admin_test

import (
	"testing"
	"time"

	"github.com/waybill/waybill/relay"
	"github.com/waybill/waybill/test/relaytest"
	"github.com/waybill/waybill/test/storetest"
)

func TestDoctorQuotesTheErrorOfAFailingSequencer(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.DB) {
		sink, msgs := relaytest.NewRecorder(t, nil), relaytest.Series("k", 2)
		db.Exec(`ALTER TABLE waybill_scheduled RENAME COLUMN deliver_at TO renamed`)
		db.Commit(msgs...)
		relaytest.StartRoute(t, db, sink)
		awaitFinding(t, db, "job-failing", "deliver_at", "")
		if found, ok := diagnose(t, db, "no-relay"); ok {
			t.Errorf("found %+v", found)
		}
		db.Exec(`ALTER TABLE waybill_scheduled RENAME COLUMN renamed TO deliver_at`)
		sink.AwaitInOrder(msgs...)
		awaitNoFinding(t, db, "job-failing")
	})
}

func TestDoctorQuotesTheErrorOfARouteThatCannotSaveItsProgress(t *testing.T) {
	t.Parallel()
	db := storetest.SQLite(t)
	sink, msgs := relaytest.NewRecorder(t, nil), relaytest.Series("k", 2)
	relaytest.StartRoute(t, db, sink)
	db.Commit(msgs[0])
	relaytest.AwaitDrained(t, db, "main")
	db.Exec(`CREATE TRIGGER refuse BEFORE UPDATE OF cursor_position ON waybill_routes BEGIN SELECT raise(ABORT, 'refused'); END`)
	db.Commit(msgs[1])
	if found := awaitFinding(t, db, "job-failing", "refused", ""); found.Route != "main" {
		t.Errorf("found %+v", found)
	}
	db.Exec(`DROP TRIGGER refuse`)
	awaitNoFinding(t, db, "job-failing")
	sink.AwaitOnceInOrder(msgs...)
}

func TestDoctorQuotesTheErrorsOfPruningAndBulkOperations(t *testing.T) {
	t.Parallel()
	for cause, damage := range map[string]string{
		"Pruning has": `ALTER TABLE waybill_receipts RENAME created_at TO renamed`,
		"Bulk operations have": `INSERT INTO waybill_operations (number, kind, actor, reason, request, progress, started_at)
			VALUES (1, 'replay', '', '', '{"route": "main"}', '{}', 1);
			CREATE TRIGGER refuse BEFORE UPDATE ON waybill_operations BEGIN SELECT raise(ABORT, 'refused'); END`,
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			db := storetest.SQLite(t)
			db.Exec(damage)
			relaytest.Start(t, db, func(r *relay.Relay) { r.Route("main", "*", relaytest.NewRecorder(t, nil)) }, relay.KeepMessages(time.Second))
			awaitFinding(t, db, "job-failing", cause, "")
		})
	}
}
