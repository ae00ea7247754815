package pgstore

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/test/conformance"
	"github.com/waybill/waybill/test/testenv"
)

// moverFixture is a mover with its sweep disabled, because the sweep would hide a wrong hint.
type moverFixture struct {
	testing.TB
	*mover
	pool *pgxpool.Pool
	head storage.Mark
}

func newMoverFixture(tb testing.TB, url string) *moverFixture {
	config, err := pgxpool.ParseConfig(url)
	conformance.Must(tb, err)
	config.MaxConns = 8
	pool, err := pgxpool.NewWithConfig(tb.Context(), config)
	conformance.Must(tb, err)
	tb.Cleanup(pool.Close)
	conformance.Must(tb, Migrate(tb.Context(), pool))
	d := &driver{pool: pool, schema: "public"}
	conn, release, err := d.Dedicated(tb.Context())
	conformance.Must(tb, err)
	tb.Cleanup(release)
	f := &moverFixture{TB: tb, mover: newMover(conn, d.schema), pool: pool}
	f.sweeper.Next = time.Now().Add(time.Hour)
	// Vacuum takes locks, and brings statistics up to date, at unpredictable times.
	f.exec(pool, `ALTER TABLE waybill_outbox SET (autovacuum_enabled = off)`)
	return f
}

func (f *moverFixture) exec(on runner, statement string) {
	f.Helper()
	_, err := on.Exec(context.Background(), statement)
	conformance.Must(f, err)
}

func (f *moverFixture) session() *pgxpool.Conn {
	conn, err := f.pool.Acquire(f.Context())
	conformance.Must(f, err)
	f.Cleanup(conn.Release)
	return conn
}

func (f *moverFixture) fill(rows int) {
	f.exec(f.pool, `INSERT INTO waybill_outbox (topic, payload)
		SELECT 't', repeat('x', 256) FROM generate_series(1, `+strconv.Itoa(rows)+`)`)
}

func (f *moverFixture) move() (more bool) {
	f.Helper()
	moved, err := f.Move(f.Context(), storage.Move{From: f.head, Stamp: f.head.Stamp + 1})
	conformance.Must(f, err)
	f.head = moved.Head
	return moved.More
}

type moverStatement = func(storage.Move, string, query.SQL) query.SQL

var moveStatements = []moverStatement{moveStatement, bulkMoveStatement, shortMoveStatement}

// maxInPlan runs a statement under EXPLAIN, and returns the highest number that the
// pattern captures in the plan.
func (f *moverFixture) maxInPlan(statement moverStatement, pattern string) (most int) {
	figure := regexp.MustCompile(pattern)
	explain := query.Bind(`EXPLAIN (ANALYZE, BUFFERS, COSTS OFF) @statement`,
		query.Args{"statement": statement(storage.Move{From: f.head}, f.headAddress, spansToRead(&f.hint))})
	conformance.Must(f, f.conn.Query(f.Context(), explain, func(row query.Row) error {
		var line string
		err := row.Scan(&line)
		if match := figure.FindStringSubmatch(line); match != nil {
			number, _ := strconv.Atoi(match[1])
			most = max(most, number)
		}
		return err
	}))
	return most
}

// writer steps through transactions, of which some are prepared before they end.
type writer struct {
	conn     *pgxpool.Conn
	rows     int64
	prepared string
}

// step returns the number of rows that it committed.
func (w *writer) step(f *moverFixture, choice int) (committed int64) {
	const insert = `INSERT INTO waybill_outbox (topic) VALUES ('t')`
	switch {
	case w.rows == 0:
		f.exec(w.conn, `BEGIN; `+insert)
		w.rows = 1
	case choice < 2:
		f.exec(w.conn, []string{`COMMIT`, `ROLLBACK`}[choice]+w.prepared)
		if choice == 0 {
			committed = w.rows
		}
		w.rows, w.prepared = 0, ""
	case w.prepared != "":
	case choice == 2:
		name := ` '` + cryptorand.Text() + `'`
		f.exec(w.conn, `PREPARE TRANSACTION`+name)
		w.prepared = ` PREPARED` + name
	default:
		f.exec(w.conn, `SAVEPOINT part; `+insert+`; ROLLBACK TO part; `+insert)
		w.rows++
	}
	return committed
}

func TestEveryMoveIncludesAllCommittedRows(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t, "max_prepared_transactions=20")
	f, random := newMoverFixture(t, server.URL()), rand.New(rand.NewPCG(1, 0))
	writers := []*writer{{conn: f.session()}, {conn: f.session()}, {conn: f.session()}}
	var committed, skips int64
	check := func() {
		skips += int64(len(f.hint.skipped.writers))
		f.nextWriterCheck = time.Time{}
		if f.move(); f.head.Position != committed {
			t.Errorf("%d rows have committed and %d were moved; the hint is %+v", committed, f.head.Position, f.hint)
		}
	}
	for step := 0; step < 500 && !t.Failed(); step++ {
		committed += writers[random.IntN(len(writers))].step(f, random.IntN(4))
		check()
	}
	if f.hint.finalBelow <= 0 || skips == 0 {
		t.Error("no gap became final, or none was skipped, while the writers ran")
	}
	for _, w := range writers {
		if w.rows > 0 {
			committed += w.step(f, 0)
		}
	}
	check()
	check()
	if len(f.hint.gaps) > 0 {
		t.Errorf("every writer has ended, and the gaps %v remain", f.hint.gaps)
	}
}

func TestMoveReadsOneBatchOfABacklogThatHasNoStatistics(t *testing.T) {
	t.Parallel()
	f := newMoverFixture(t, testenv.Postgres(t))
	f.fill(3 * storage.MoveRows)
	for i, want := range []int{storage.MoveRows, storage.MoveRows, shortMoveRows} {
		if rows := f.maxInPlan(moveStatements[i], `rows=(\d+)`); rows != want {
			t.Errorf("a step of move %d handled %d rows, want %d", i, rows, want)
		}
		f.exec(f.pool, `TRUNCATE waybill_log`)
	}
}

func TestFindingTheNextTimerReadsOneRowOfATableThatWasAnalysedWhenEmpty(t *testing.T) {
	t.Parallel()
	f := newMoverFixture(t, testenv.Postgres(t))
	f.exec(f.pool, `ALTER TABLE waybill_scheduled SET (autovacuum_enabled = off);
		INSERT INTO waybill_outbox (topic, deliver_at) SELECT 't', 'infinity' FROM generate_series(1, 50)`)
	f.move()
	f.exec(f.pool, `UPDATE pg_class SET reltuples = 0, relpages = 1 WHERE oid = 'waybill_scheduled'::regclass`)
	for i, statement := range append(moveStatements, pollStatement) {
		if rows := f.maxInPlan(statement, `on waybill_scheduled .*rows=(\d+)`); rows > 1 {
			t.Errorf("statement %d read %d timers", i, rows)
		}
	}
}

func TestAFrozenClientKeepsNoLockAfterAShortMove(t *testing.T) {
	t.Parallel()
	f := newMoverFixture(t, testenv.Postgres(t))
	config := f.pool.Config().ConnConfig
	// The buffers on loopback are much larger than those of a real link.
	config.DialFunc = (&net.Dialer{Control: func(_, _ string, socket syscall.RawConn) error {
		return socket.Control(func(fd uintptr) {
			conformance.Must(t, syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 16<<10))
			conformance.Must(t, syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 1400))
		})
	}}).DialContext
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	client, err := pgx.ConnectConfig(t.Context(), config)
	conformance.Must(t, err)
	defer func() { _ = client.PgConn().Conn().Close() }()
	f.exec(f.pool, fmt.Sprintf(`INSERT INTO waybill_outbox (id, topic, payload) SELECT 'i', 't', repeat('x', %d) FROM generate_series(1, %d)`,
		shortMoveBytes/shortMoveRows-2, shortMoveRows))
	text, args, err := shortMoveStatement(storage.Move{Stamp: 1, Reader: allColumns{}}, "", spansToRead(&f.hint)).Render(f.schema.style())
	conformance.Must(t, err)
	_, err = client.Query(t.Context(), text, args...) //nolint:sqlclosecheck // The client never reads the rows.
	conformance.Must(t, err)
	testenv.Eventually(t, "the move has committed", func() bool {
		position, err := query.ScanInt(t.Context(), f.conn, query.New(`SELECT position FROM {waybill_head}`))
		return err == nil && position == shortMoveRows
	})
}

type allColumns struct{ storage.MoveReader }

func (allColumns) Columns() query.SQL { return query.New(`l.*`) }

func TestPollUnderAnOldSnapshotSkipsMovedRows(t *testing.T) {
	t.Parallel()
	f := newMoverFixture(t, testenv.Postgres(t))
	f.exec(f.session(), `BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM waybill_outbox`)
	f.fill(2 * storage.MoveRows)
	for f.move() {
	}
	const pagesRead = `shared hit=(\d+)`
	hint := f.hint
	for _, statement := range append(moveStatements, pollStatement) {
		f.hint = hint
		f.maxInPlan(statement, pagesRead) // The first run also reads the catalog.
		hinted := f.maxInPlan(statement, pagesRead)
		f.hint = newHint()
		if unhinted := f.maxInPlan(statement, pagesRead); 2*hinted > unhinted {
			t.Errorf("a poll reads %d pages with the hint and %d without", hinted, unhinted)
		}
	}
}

func TestPollSkipsTheGapsThatOnlyAnOpenWriterCanFill(t *testing.T) {
	t.Parallel()
	f := newMoverFixture(t, testenv.Postgres(t))
	open := f.session()
	f.exec(open, `BEGIN; SAVEPOINT part; INSERT INTO waybill_outbox (topic, id) VALUES ('t', 'first')`)
	const rollbacks, each = 4 * maxGaps, 20
	f.exec(f.pool, `DO $$ BEGIN FOR i IN 1..`+strconv.Itoa(rollbacks)+` LOOP
		INSERT INTO waybill_outbox (topic, payload) SELECT 't', repeat('x', 256) FROM generate_series(1, `+strconv.Itoa(each)+`);
		BEGIN INSERT INTO waybill_outbox (topic) VALUES ('t'); RAISE 'roll back'; EXCEPTION WHEN raise_exception THEN END;
	END LOOP; END $$`)
	for f.move() {
	}
	pagesRead := func() int { return f.maxInPlan(pollStatement, `shared hit=(\d+)`) }
	before := pagesRead()
	for range 2 {
		f.nextWriterCheck = time.Time{}
		f.move()
	}
	pagesRead() // The first run also reads the catalog.
	if after := pagesRead(); 10*after > before {
		t.Errorf("a poll reads %d pages, and read %d before the writer was known", after, before)
	}
	// The mover does not check the writers again, so only the move's own snapshot shows the commit.
	f.nextWriterCheck = time.Now().Add(time.Hour)
	f.exec(open, `COMMIT`)
	if f.move(); f.head.Position != rollbacks*each+1 {
		t.Errorf("the head is at %d after the writer committed", f.head.Position)
	}
}

// stalledSweeps makes each sweep wait until a timeout is sent.
type stalledSweeps struct {
	storage.Conn
	timeout chan error
}

func (c stalledSweeps) Query(ctx context.Context, statement query.SQL, each func(query.Row) error) error {
	if !strings.Contains(statement.String(), "WHERE n < ") {
		return c.Conn.Query(ctx, statement, each)
	}
	select {
	case err := <-c.timeout:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestSlowSweepNeitherDelaysMovesNorDropsTheHint(t *testing.T) {
	t.Parallel()
	f := newMoverFixture(t, testenv.Postgres(t))
	defer f.Close()
	timeout := make(chan error)
	f.conn, f.sweeper.Next = stalledSweeps{f.conn, timeout}, time.Time{}
	f.fill(3)
	f.move()
	timeout <- context.DeadlineExceeded
	testenv.Eventually(t, "the mover to see the sweep end", func() bool { f.move(); return !f.sweeper.Next.IsZero() })
	if f.head.Position != 3 || f.hint.tail != 4 {
		t.Errorf("the head is at %d, and the hint is %+v", f.head.Position, f.hint)
	}
}

func TestMoveUnderAnOldSnapshotSkipsOldVersionsOfTheHeadRow(t *testing.T) {
	t.Parallel()
	f := newMoverFixture(t, testenv.Postgres(t))
	f.exec(f.session(), `BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM waybill_outbox`)
	pagesRead := func() (most int) {
		f.fill(1)
		f.move()
		for _, statement := range append(moveStatements, pollStatement) {
			f.maxInPlan(statement, `shared hit=(\d+)`) // The first run also reads the catalog.
			most = max(most, f.maxInPlan(statement, `shared hit=(\d+)`))
		}
		return most
	}
	before := pagesRead()
	f.exec(f.pool, `UPDATE waybill_head SET token = repeat('x', 1000);
		DO $$ BEGIN FOR i IN 1..500 LOOP UPDATE waybill_head SET position = position; END LOOP; END $$;
		UPDATE waybill_head SET token = ''`)
	if after := pagesRead(); after > before+5 || f.head.Position != 2 {
		t.Errorf("a poll or move reads %d pages, up from %d, and the head is at %d", after, before, f.head.Position)
	}
}

func TestMovesContinueAfterTheHeadIsRewrittenButNotAfterATakeover(t *testing.T) {
	t.Parallel()
	f := newMoverFixture(t, testenv.Postgres(t))
	for i, rewrite := range []string{`SELECT`, `UPDATE waybill_head SET position = position`, `VACUUM FULL waybill_head`} {
		f.exec(f.pool, rewrite)
		f.fill(1)
		f.move()
		if f.move(); f.head.Position != int64(i+1) {
			t.Fatalf("after %s the head is at %d", rewrite, f.head.Position)
		}
	}
	f.exec(f.pool, `UPDATE waybill_head SET token = 'another'`)
	f.fill(1)
	if _, err := f.Move(t.Context(), storage.Move{From: f.head, Expected: true}); !errors.Is(err, storage.ErrFenced) {
		t.Errorf("after a takeover a move returns %v", err)
	}
}

func BenchmarkMove(b *testing.B) {
	for _, rows := range []int{0, 1, storage.MoveRows} {
		b.Run("rows="+strconv.Itoa(rows), func(b *testing.B) {
			f := newMoverFixture(b, testenv.Postgres(b))
			for b.Loop() {
				b.StopTimer()
				f.fill(rows)
				b.StartTimer()
				f.move()
			}
		})
	}
}

// With commit notifications enabled, the sequencer sleeps for as long as the last move says.
func TestMoveReportsWhenANewlyScheduledMessageIsDue(t *testing.T) {
	t.Parallel()
	f := newMoverFixture(t, testenv.Postgres(t))
	f.exec(f.pool, `INSERT INTO waybill_outbox (topic, deliver_at) VALUES ('t', now() + interval '10 minutes'), ('t', 'infinity')`)
	moved, err := f.Move(t.Context(), storage.Move{From: f.head, Stamp: 1})
	conformance.Must(t, err)
	if moved.Due || moved.DueIn < 5*time.Minute || moved.DueIn > 10*time.Minute {
		t.Errorf("moved %+v", moved)
	}
}
