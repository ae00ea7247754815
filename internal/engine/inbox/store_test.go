package inbox_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/conflicts"
	"github.com/waybill/waybill/internal/engine/inbox"
	"github.com/waybill/waybill/internal/engine/quarantine"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestABatchOfCallsStoresTheFirstOfEachIdentityInOrder(t *testing.T) {
	storetest.Each(t, func(t *testing.T, store *storetest.DB) {
		db, release, err := testenv.Backend(store).Dedicated(t.Context())
		storetest.Must(t, err)
		defer release()
		var (
			want []string
			seen = map[[2]string]bool{}
		)
		// The ids fall, so that the order of the receipts is not that of the calls.
		for batch, ids := range [][]int{{9}, {9}, {8, 9, 7, 8, 8, 6, 5, 7}, {5, 6}, {4, 3, 2, 1}} {
			var calls []quarantine.Callback
			before := len(want)
			for i, id := range ids {
				msg := waybill.Message{Source: []string{"a", "b"}[i%2], ID: strconv.Itoa(id), Topic: strconv.Itoa(10*batch + i), CreatedAt: time.Now()}
				if identity := [2]string{msg.Source, msg.ID}; !seen[identity] {
					seen[identity], want = true, append(want, msg.Topic)
				}
				calls = append(calls, quarantine.Callback{Message: msg})
			}
			got, err := inbox.StoreCalls(t.Context(), db, calls, func(string) conflicts.Rule { return conflicts.Rule{} })
			if stored := len(want) - before; err != nil || got != (inbox.Outcome{Stored: stored, Duplicates: len(ids) - stored}) {
				t.Fatalf("the batch %v gave %+v and %v, and %d of it are new", ids, got, err, stored)
			}
		}
		got, err := query.Collect(t.Context(), db, query.New(`SELECT topic FROM {waybill_outbox} ORDER BY n`), func(topic *string) []any { return []any{topic} })
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("the outbox has %q, want %q: %v", got, want, err)
		}
	})
}
