package holds

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestChoosingHoldsSkipsFewOthersOfARouteThatTheStatisticsLack(t *testing.T) {
	const chosen = 1000
	store := storetest.Postgres(t)
	add := func(route string) {
		store.Exec(`INSERT INTO waybill_holds (route, position, size, state, failures, attempts, delivered_before, error)
			SELECT '` + route + `', n, 0, 'waiting', 0, 0, 0, '' FROM generate_series(1, 20000) AS n`)
	}
	store.Exec(`ALTER TABLE waybill_holds SET (autovacuum_enabled = off)`)
	add("old")
	store.Exec(`ANALYZE waybill_holds`)
	add("new")
	refs := make([]Ref, chosen)
	for i := range refs {
		refs[i].Position = int64(5000 + 2*i)
	}
	storetest.Must(t, testenv.Backend(store).Shared().Transact(t.Context(), func(tx *storage.DB) error {
		lines, err := query.Collect(t.Context(), tx,
			query.Bind(`EXPLAIN ANALYZE DELETE FROM {waybill_holds} WHERE @chosen`, query.Args{"chosen": Chosen(tx, "new", refs)[0]}),
			func(line *string) []any { return []any{line} })
		plan := strings.Join(lines, "\n")
		for _, match := range regexp.MustCompile(`Rows Removed by Filter: (\d+)`).FindAllStringSubmatch(plan, -1) {
			if skipped, _ := strconv.Atoi(match[1]); skipped > chosen {
				t.Errorf("%d holds were read and skipped", skipped)
			}
		}
		return err
	}))
	if left := store.Int(`SELECT count(*) FROM waybill_holds`); left != 40_000-chosen {
		t.Errorf("%d holds are left", left)
	}
}
