package reconcile_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/reconcile"
	"github.com/waybill/waybill/test/storetest"
)

// The outbox has no index on ids, so each lookup there passes its backlog, and its deleted rows too.
func TestTheOutboxIsSearchedOnlyForMessagesThatWereNotApplied(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.DB) {
		storetest.Must(t, (&link{t: t, receiver: db}).store(t.Context(), single("applied", "waiting")...))
		handler := db.OnceBatch("billing", 1, func(context.Context, *sql.Tx, []waybill.Message) error { return nil })
		handler.Send(t.Context(), []waybill.Message{{Source: "shop", ID: "applied"}})
		db.Exec(`DELETE FROM waybill_outbox WHERE id = 'applied'`)

		receiver, inbox := reconcile.Local{Store: db}, reconcile.Inbox{Source: "shop", Scope: "billing"}
		found, err := receiver.Lookup(t.Context(), inbox, []string{"applied", "waiting"})
		if err != nil || len(found) != 2 || found[0].State != reconcile.Pruned || found[1].Digest == "" {
			t.Fatalf("got %+v, %v", found, err)
		}
		db.Exec(`ALTER TABLE waybill_outbox RENAME TO away`)
		if found, err = receiver.Lookup(t.Context(), inbox, []string{"applied"}); err != nil || len(found) != 1 || found[0].State != reconcile.Pruned {
			t.Errorf("without an outbox, got %+v, %v", found, err)
		}
	})
}
