package mysqlstore_test

import (
	"context"
	"fmt"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/audit"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/operations"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/test/conformance"
	"github.com/waybill/waybill/test/testenv"
)

const writers = 32

func backendOf(f *conformance.Fixture) *storage.Backend { return testenv.Backend(f.Store) }

// beforeCommit is a connection whose transactions call a function while they hold all their locks.
type beforeCommit struct {
	storage.Conn
	call func(query.Querier) error
}

func (c beforeCommit) Transact(ctx context.Context, fn func(query.Querier) error) error {
	return c.Conn.Transact(ctx, func(tx query.Querier) error {
		if err := fn(tx); err != nil {
			return err
		}
		return c.call(tx)
	})
}

func TestMoveAndWritersNeverWaitForEachOther(t *testing.T) {
	t.Parallel()
	for _, backlog := range []int{0, 20_000} {
		t.Run(fmt.Sprint("backlog ", backlog), func(t *testing.T) {
			t.Parallel()
			f, ctx := setup(t, testenv.MySQL(t)), t.Context()
			// Uncommitted rows lie before, between and after the committed ones.
			for i := range writers {
				must(t, f.Begin().Enqueue(ctx, waybill.Message{Topic: "uncommitted"}))
				f.Enqueue(numbered("k"+strconv.Itoa(i), 0, 1+backlog/writers)...)
			}
			must(t, f.Begin().Enqueue(ctx, waybill.Message{Topic: "uncommitted"}))

			driver := backendOf(f).Driver
			mover := driver.NewMover(beforeCommit{driver.Shared(), func(move query.Querier) error {
				var group errgroup.Group
				for range writers {
					group.Go(func() error { return f.Try(`INSERT INTO waybill_outbox (topic) VALUES ('meanwhile')`) })
				}
				done := make(chan error, 1)
				go func() { done <- group.Wait() }()
				// The move stays open, and so keeps its locks, until every writer has committed.
				for {
					select {
					case err := <-done:
						return err
					case <-time.After(100 * time.Millisecond):
						_, _ = move.Exec(ctx, query.New(`DO 0`))
					}
				}
			}})
			_, err := mover.Move(ctx, storage.Move{Stamp: 1})
			must(t, err)
			if got, want := len(f.Drain()), 2*writers+backlog; got != want {
				t.Errorf("%d messages were moved, want %d", got, want)
			}
		})
	}
}

func TestManyRepeatableReadWritersKeepEachKeysOrder(t *testing.T) {
	t.Parallel()
	f := setup(t, testenv.MySQL(t))
	var sink conformance.Recorder
	f.CreateAccounts()
	f.Relay(&sink)
	f.ChangeAccounts(writers, 15)
	f.ExpectAccountsInOrder(&sink)
}

func TestPruningAndErasureWaitForNoUncommittedRow(t *testing.T) {
	t.Parallel()
	f, ctx := setup(t, testenv.MySQL(t)), t.Context()
	db := backendOf(f).Shared()
	f.Exec(`INSERT INTO waybill_receipts (scope, source, id, created_at) VALUES ('credit', '', 'a', 1), ('credit', '', 'c', 2)`)
	f.Enqueue(numbered("k", 0, 3)...)
	open := f.Begin()
	_, err := open.Claim(ctx, "credit", waybill.Message{ID: "b"})
	must(t, err)
	must(t, open.Enqueue(ctx, numbered("k", 3, 4)...))

	complete(t, db, audit.Operation{Kind: audit.Prune})
	f.ExpectRows("waybill_receipts", 0)
	complete(t, db, audit.Operation{Kind: audit.Erase, Request: audit.Request{Selection: messagelog.Selection{Key: "k"}}})
	f.ExpectRows("waybill_outbox", 0)
}

// A checkpoint locks its route and then its holds, so pruning would deadlock with it if it locked either.
func TestPruningWaitsForNoCheckpoint(t *testing.T) {
	t.Parallel()
	f, ctx := setup(t, testenv.MySQL(t)), t.Context()
	f.Enqueue(numbered("k", 0, 3)...)
	f.Drain()
	f.Exec(`INSERT INTO waybill_routes (name, id, source, topics, revision, began_after, revised_after, cursor_position, last_error)
		VALUES ('main', 1, '', '["*"]', 0, 0, 0, 0, '')`)
	f.Exec(`UPDATE waybill_routes SET cursor_position = 3`)
	f.Exec(`INSERT INTO waybill_holds (route, position, size, state, discarded, failures, attempts, delivered_before, error)
		VALUES ('main', 1, 0, 'retrying', false, 1, 1, 0, ''), ('main', 2, 0, 'discarded', true, 1, 1, 0, '')`)
	checkpoint := f.Begin()
	must(t, checkpoint.Exec(ctx, `UPDATE waybill_routes SET step = step + 1 WHERE name = 'main'`))
	must(t, checkpoint.Exec(ctx, `UPDATE waybill_holds SET failures = 2 WHERE route = 'main' AND position = 1`))

	everything := messagelog.Selection{Until: time.Now().Add(time.Hour)}
	complete(t, backendOf(f).Shared(), audit.Operation{Kind: audit.Prune, Request: audit.Request{Selection: everything}})
	f.ExpectRows("waybill_log", 1)
	f.ExpectRows("waybill_holds", 1)
}

func complete(t *testing.T, db *storage.DB, o audit.Operation) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Timeout)
	defer cancel()
	o, err := operations.Plan(ctx, db, o)
	must(t, err)
	o, err = operations.Start(ctx, db, o)
	for err == nil && o.FinishedAt == 0 {
		o, _, err = operations.Step(ctx, db, o.Number)
	}
	must(t, err)
}

func TestHandlerThatIgnoresADeadlockCommitsNothing(t *testing.T) {
	t.Parallel()
	db := connect(t, testenv.MySQL(t))
	f, ctx := conformance.Setup(t, over(db)), t.Context()
	f.CreateAccounts()
	const lock = `UPDATE accounts SET version = version + 1 WHERE name = ?`
	// The victim is the transaction that has written less.
	competitor := f.Begin()
	must(t, competitor.Enqueue(ctx, numbered("competitor", 0, 100)...))
	must(t, competitor.Exec(ctx, lock, "a"))

	sink := f.Store.Once("credit", func(ctx context.Context, tx conformance.Tx, _ waybill.Message) error {
		must(t, tx.Exec(ctx, lock, "b"))
		var crossing errgroup.Group
		crossing.Go(func() error { return competitor.Exec(ctx, lock, "b") })
		conformance.ExpectError(t, tx.Exec(ctx, lock, "a"), "Deadlock")
		must(t, crossing.Wait())
		return tx.Enqueue(ctx, waybill.Message{Topic: "credited"})
	})
	conformance.ExpectError(t, sink.Send(ctx, numbered("k", 0, 1))[0].Err(), "ended midway")
	must(t, competitor.Rollback(ctx))
	f.ExpectRows("waybill_outbox", 0)
	f.ExpectRows("waybill_receipts", 0)
}
