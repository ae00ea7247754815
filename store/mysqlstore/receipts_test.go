package mysqlstore_test

import (
	"context"
	"database/sql"
	"testing"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/internal/testenv/storetest"
	"github.com/waybill/waybill/store/internal/conformance"
)

// Receipts are written with INSERT IGNORE, which must ignore nothing but a duplicate.
func TestClaimThatTimesOutIsNotTakenForADuplicate(t *testing.T) {
	t.Parallel()
	url, msgs := with(testenv.MySQL(t), "innodb_lock_wait_timeout=1"), numbered("k", 0, 2)
	undecided := setup(t, url).Begin()
	_, err := undecided.Claim(t.Context(), "credit", msgs[0])
	must(t, err)

	sink := storetest.MySQLAt(t, url).OnceBatch("credit", 2, func(context.Context, *sql.Tx, []waybill.Message) error { return nil })
	for _, batch := range [][]waybill.Message{msgs[:1], msgs} {
		conformance.ExpectError(t, sink.Send(t.Context(), batch)[0].Err(), "Lock wait timeout")
	}
}
