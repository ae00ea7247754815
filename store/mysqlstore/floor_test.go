package mysqlstore

import (
	"context"
	"database/sql"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/test/conformance"
	"github.com/waybill/waybill/test/testenv"
)

// floorFixture is a mover for which every read is slow.
type floorFixture struct {
	testing.TB
	*mover
	pool *sql.DB
	head storage.Mark
}

func newFloorFixture(tb testing.TB, url string) *floorFixture {
	pool, err := testenv.OpenMySQL(url)
	conformance.Must(tb, err)
	tb.Cleanup(func() { _ = pool.Close() })
	conformance.Must(tb, Migrate(tb.Context(), pool))
	conn := newReserve(pool)
	tb.Cleanup(conn.join())
	f := &floorFixture{TB: tb, mover: newMover(conn), pool: pool}
	f.slowRead = 0
	tb.Cleanup(f.Close)
	return f
}

func (f *floorFixture) exec(on query.Runner, statement string) {
	f.Helper()
	_, err := on.ExecContext(f.Context(), statement)
	conformance.Must(f, err)
}

func (f *floorFixture) begin() *sql.Tx {
	tx, err := f.pool.BeginTx(context.Background(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead})
	conformance.Must(f, err)
	f.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

func insertRows(count int) string {
	return `INSERT INTO waybill_outbox (topic) VALUES ('t')` + strings.Repeat(`, ('t')`, count-1)
}

func (f *floorFixture) move() (more bool) {
	f.Helper()
	moved, err := f.Move(f.Context(), storage.Move{From: f.head, Stamp: f.head.Stamp + 1})
	conformance.Must(f, err)
	f.head = moved.Head
	return moved.More
}

// moveAll moves what has committed, and lets the mover raise its floor after each move. There is no
// sweep, which would hide a wrong floor.
func (f *floorFixture) moveAll() {
	f.Helper()
	for more := true; more || f.tail > 0; {
		f.sweeper.Next, f.raiseAt, f.raiseAfter = time.Now().Add(time.Hour), f.floor.from+1, time.Time{}
		more = f.move()
	}
}

// raiseFloor moves the rows below a tail. It waits out the server's own brief uses of the outbox.
func (f *floorFixture) raiseFloor(tail, want int64) {
	f.Helper()
	f.moveAll()
	testenv.Eventually(f, "the floor to rise", func() bool { f.tail = tail; f.moveAll(); return f.floor.from == want })
}

func (f *floorFixture) expectLogged(want int64) {
	f.Helper()
	if f.moveAll(); f.head.Position != want {
		f.Fatalf("the log has %d messages, want %d; the floor is %+v", f.head.Position, want, f.floor)
	}
}

func (f *floorFixture) waiting() []int64 {
	numbers, err := query.CollectInts(f.Context(), f.conn, query.Bind(`SELECT n FROM (@waiting) AS w`, query.Args{"waiting": f.Waiting(storage.MoveRows)}))
	conformance.Must(f, err)
	return numbers
}

func TestMovesUnderAnOldSnapshotSkipTheDeletedRows(t *testing.T) {
	t.Parallel()
	// The count of pages is for the whole server.
	f := newFloorFixture(t, testenv.StartMySQL(t).URL())
	f.exec(f.begin(), `SELECT 1 FROM waybill_outbox`)
	f.exec(f.begin(), insertRows(1))
	const deleted, rowsInAPage = 4000, 4
	f.exec(f.pool, `INSERT INTO waybill_outbox (topic, payload) VALUES ('t', '')`+strings.Repeat(`, ('t', repeat('x', 4000))`, deleted-1))
	f.raiseFloor(deleted+2, deleted+2)

	pagesRead := func() (pages int) {
		conformance.Must(t, f.pool.QueryRowContext(t.Context(), `SHOW GLOBAL STATUS LIKE 'Innodb_buffer_pool_read_requests'`).Scan(new(string), &pages))
		return pages
	}
	expectPages := func(what string, acceptable func(pages int) bool) {
		// The fewest of several leaves out the server's own work.
		fewest := math.MaxInt
		for range 5 {
			f.exec(f.pool, insertRows(1))
			before := pagesRead()
			f.waiting()
			_, err := f.floor.raise(t.Context(), f.conn, f.floor.from+1)
			conformance.Must(t, err)
			f.move()
			fewest = min(fewest, pagesRead()-before)
		}
		if !acceptable(fewest) {
			t.Errorf("%s, the mover read %d pages", what, fewest)
		}
	}
	few := func(pages int) bool { return pages < deleted/rowsInAPage/2 }
	f.raiseAt = math.MaxInt64
	expectPages("with the floor", few)
	f.exec(f.pool, `ANALYZE TABLE waybill_outbox`)
	expectPages("with new statistics", few)
	f.floor = floor{}
	expectPages("without the floor", func(pages int) bool { return pages > deleted/rowsInAPage })
}

func TestFloorHidesNoCommittedRowAndShowsNoOther(t *testing.T) {
	t.Parallel()
	f := newFloorFixture(t, testenv.MySQL(t))
	random := rand.New(rand.NewPCG(1, 2))
	var (
		writers [5]struct {
			tx   *sql.Tx
			rows int
		}
		committed, belowFloor int
	)
	for range 150 {
		switch w, choice := &writers[random.IntN(len(writers))], random.IntN(5); {
		case w.tx == nil:
			w.tx, w.rows = f.begin(), 0
			fallthrough
		case choice < 2:
			rows := 1 + random.IntN(3)
			f.exec(w.tx, insertRows(rows))
			w.rows += rows
		case choice < 4:
			conformance.Must(t, w.tx.Commit())
			waiting := f.waiting()
			if len(waiting) != w.rows || !slices.IsSorted(waiting) {
				t.Fatalf("a merge would read %v after a commit of %d rows", waiting, w.rows)
			}
			if w.tx, committed = nil, committed+w.rows; waiting[0] < f.floor.from {
				belowFloor++
			}
		default:
			conformance.Must(t, w.tx.Rollback())
			w.tx = nil
		}
		f.expectLogged(int64(committed))
	}
	if belowFloor == 0 {
		t.Error("nothing committed below the floor")
	}
}

func TestFloorStopsAtAWriterWithTooManyRowsToLookUp(t *testing.T) {
	t.Parallel()
	f := newFloorFixture(t, testenv.MySQL(t))
	writer := f.begin()
	f.exec(writer, insertRows(maxPending+10))
	f.exec(f.pool, insertRows(1))
	f.raiseFloor(maxPending+12, maxPending+1)
	conformance.Must(t, writer.Commit())
	f.expectLogged(maxPending + 11)
}

func TestFloorWaitsForAStatementThatHasItsNumberButNoRow(t *testing.T) {
	t.Parallel()
	f := newFloorFixture(t, testenv.MySQL(t))
	const lockGap = `SELECT 1 FROM waybill_outbox WHERE n = 1 FOR UPDATE`
	first, second, inserted := f.begin(), f.begin(), make(chan error, 1)
	f.exec(first, lockGap)
	go func() {
		_, err := f.pool.ExecContext(t.Context(), insertRows(1))
		inserted <- err
	}()
	testenv.Eventually(t, "the statement to take its number", func() bool {
		var definition string
		conformance.Must(t, f.pool.QueryRowContext(t.Context(), `SHOW CREATE TABLE waybill_outbox`).Scan(new(string), &definition))
		return strings.Contains(definition, "AUTO_INCREMENT=2")
	})
	// The first holder of the gap can write behind the statement, and the second keeps it waiting.
	f.exec(first, insertRows(1))
	f.exec(second, lockGap)
	conformance.Must(t, first.Commit())
	f.expectLogged(1)

	conformance.Must(t, second.Commit())
	conformance.Must(t, <-inserted)
	f.expectLogged(2)
	f.raiseFloor(3, 3)
}

func TestFloorKeepsARowWhoseDeletionIsRolledBack(t *testing.T) {
	t.Parallel()
	f := newFloorFixture(t, testenv.MySQL(t))
	f.exec(f.pool, insertRows(1))
	deleter := f.begin()
	f.exec(deleter, `DELETE FROM waybill_outbox WHERE n = 1`)
	var err error
	f.floor, err = f.floor.raise(t.Context(), f.conn, 2)
	conformance.Must(t, err)
	conformance.Must(t, deleter.Rollback())
	f.expectLogged(1)
}

// A TRUNCATE makes the poll that waits for it slow.
func TestSlowPollAfterARestartOfTheNumberingSetsNoFloor(t *testing.T) {
	t.Parallel()
	f := newFloorFixture(t, testenv.MySQL(t))
	f.slowRead = time.Hour
	f.exec(f.pool, insertRows(5))
	f.expectLogged(5)
	f.exec(f.pool, `TRUNCATE waybill_outbox`)
	f.slowRead = 0
	f.moveAll()
	f.exec(f.pool, insertRows(1))
	f.expectLogged(6)
}

func TestSweepDropsTheFloor(t *testing.T) {
	t.Parallel()
	for name, cause := range map[string]func(*floorFixture){
		"when the numbering is restarted": func(f *floorFixture) {
			f.exec(f.pool, `TRUNCATE waybill_outbox`)
			f.exec(f.pool, insertRows(1))
		},
		"when reads are quick again": func(f *floorFixture) {
			f.slowRead = time.Hour
			f.exec(f.pool, insertRows(1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFloorFixture(t, testenv.MySQL(t))
			f.exec(f.pool, insertRows(5))
			f.raiseFloor(6, 6)
			cause(f)
			f.sweeper.Next = time.Time{}
			testenv.Eventually(t, "the floor to be dropped", func() bool { f.move(); return !f.floor.isSet() })
			if f.head.Position != 6 {
				t.Errorf("the log has %d messages", f.head.Position)
			}
		})
	}
}
