package retention

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestHoldsAreLookedUpByPositionWhateverTheStatisticsSay(t *testing.T) {
	const rows = 500
	store := storetest.Postgres(t)
	store.Exec(`ALTER TABLE waybill_holds SET (autovacuum_enabled = off);
		INSERT INTO waybill_routes (name, id, source, topics, revision, began_after, revised_after, cursor_position)
			SELECT 'r' || n, n, '', '[]', 0, 0, 0, 0 FROM generate_series(1, 3) AS n;
		INSERT INTO waybill_log (position, stamp, logged_at, created_at, size, source, id, topic)
			SELECT n, 0, 0, 0, 0, '', n, 't' FROM generate_series(1, 500) AS n;
		INSERT INTO waybill_holds (route, position, size, state, failures, attempts, delivered_before, error)
			SELECT 'r1', n, 0, 'waiting', 0, 0, 0, '' FROM generate_series(1000, 21000) AS n`)
	db, pagesRead := testenv.Backend(store).Shared(), regexp.MustCompile(`shared hit=(\d+)`)
	for _, estimate := range []string{"0", "10", "1000", "20000"} {
		store.Exec(`UPDATE pg_class SET reltuples = ` + estimate + `, relpages = 200 WHERE oid = 'waybill_holds'::regclass`)
		plan, err := query.Collect(t.Context(), db, query.Bind(`EXPLAIN (ANALYZE, BUFFERS)
			SELECT position FROM {waybill_log} AS l WHERE position <= 500 AND @not_held ORDER BY position LIMIT 4000`, query.Args{"not_held": notHeld(db)}),
			func(line *string) []any { return []any{line} })
		storetest.Must(t, err)
		if pages, _ := strconv.Atoi(pagesRead.FindStringSubmatch(plan[1])[1]); pages > 20*rows || strings.Contains(strings.Join(plan, ""), "Join Filter") {
			t.Errorf("with an estimate of %s holds, %d pages were read: %q", estimate, pages, plan)
		}
	}
}
