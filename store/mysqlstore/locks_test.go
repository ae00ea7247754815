package mysqlstore_test

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/testenv"
	"github.com/waybill/waybill/store/internal/conformance"
)

const writers = 32

func backendOf(f *conformance.Fixture) *storage.Backend { return storage.BackendOf(f.Store.Handle()) }

// beforeCommit is a connection whose transactions call a function while they hold all their locks.
type beforeCommit struct {
	storage.Conn
	call func(storage.Querier) error
}

func (c beforeCommit) Transact(ctx context.Context, fn func(storage.Querier) error) error {
	return c.Conn.Transact(ctx, func(tx storage.Querier) error {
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
			mover := driver.NewMover(beforeCommit{driver.Shared(), func(move storage.Querier) error {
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
						_, _ = move.Exec(ctx, storage.Q(`DO 0`))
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

	sweep, err := db.BeginSweep(ctx)
	for err == nil && !sweep.Finished() {
		sweep, err = db.Prune(ctx, sweep)
	}
	must(t, err)
	f.ExpectRows("waybill_receipts", 0)

	erasure, err := db.Plan(ctx, storage.Operation{Kind: storage.Erase, Request: storage.Request{Selection: storage.Selection{Key: "k"}}})
	must(t, err)
	erasure, err = db.Start(ctx, erasure)
	for err == nil && erasure.FinishedAt == 0 {
		erasure, _, err = db.Step(ctx, erasure.Number)
	}
	must(t, err)
	f.ExpectRows("waybill_outbox", 0)
}

func TestFrozenClientLosesItsLocks(t *testing.T) {
	t.Parallel()
	f, ctx := setup(t, testenv.MySQL(t)), t.Context()
	dedicated, release, err := backendOf(f).Driver.Dedicated(ctx)
	must(t, err)
	defer release()
	var clients sync.WaitGroup
	for table, conn := range map[string]storage.Conn{"waybill_head": dedicated, "waybill_retention": backendOf(f).Driver.Shared()} {
		clients.Go(func() {
			// The engine locks a row by writing what it already holds.
			err := conn.Transact(ctx, func(tx storage.Querier) error {
				if _, err := tx.Exec(ctx, storage.Q(`UPDATE `+table+` SET only_row = only_row`)); err != nil {
					t.Error(err)
				}
				if err := f.Try(`SELECT 1 FROM ` + table + ` FOR UPDATE`); err != nil {
					t.Error(err)
				}
				return nil
			})
			if err == nil {
				t.Errorf("the transaction on %s committed after another took its lock", table)
			}
		})
	}
	clients.Wait()
	f.Enqueue(numbered("k", 0, 1)...)
	conformance.ExpectIDs(t, f.Drain(), "k0")
}

func TestHandlerThatIgnoresADeadlockKeepsNothing(t *testing.T) {
	t.Parallel()
	db := connect(t, testenv.MySQL(t))
	f, ctx := conformance.Setup(t, over(db)), t.Context()
	f.CreateAccounts()
	const lock = `UPDATE accounts SET version = version + 1 WHERE name = ?`
	// The victim is the transaction that has written less.
	rival := f.Begin()
	must(t, rival.Enqueue(ctx, numbered("rival", 0, 100)...))
	must(t, rival.Exec(ctx, lock, "a"))

	sink := f.Store.Once("credit", func(ctx context.Context, tx conformance.Tx, _ waybill.Message) error {
		must(t, tx.Exec(ctx, lock, "b"))
		var crossing errgroup.Group
		crossing.Go(func() error { return rival.Exec(ctx, lock, "b") })
		conformance.ExpectError(t, tx.Exec(ctx, lock, "a"), "Deadlock")
		must(t, crossing.Wait())
		return tx.Enqueue(ctx, waybill.Message{Topic: "credited"})
	})
	conformance.ExpectError(t, sink.Send(ctx, numbered("k", 0, 1))[0].Err(), "ended midway")
	must(t, rival.Rollback(ctx))
	f.ExpectRows("waybill_outbox", 0)
	f.ExpectRows("waybill_receipts", 0)
}

// rowsRead counts what a pool's only connection has fetched from tables and indexes.
func rowsRead(t *testing.T, db *sql.DB) (total int) {
	t.Helper()
	rows, err := db.QueryContext(t.Context(), `SHOW SESSION STATUS LIKE 'Handler_read%'`)
	must(t, err)
	defer rows.Close()
	for rows.Next() {
		var count int
		must(t, rows.Scan(new(string), &count))
		total += count
	}
	must(t, rows.Err())
	return total
}

func TestWorkDoesNotGrowWithTheBacklog(t *testing.T) {
	t.Parallel()
	const backlog, few = 12_000, 10
	pool := connect(t, testenv.MySQL(t))
	pool.SetMaxOpenConns(1)
	f, ctx := conformance.Setup(t, over(pool)), t.Context()
	f.Enqueue(numbered("k", 0, backlog)...)
	f.Drain()
	f.Exec(`INSERT INTO waybill_holds (route, position, message_key, size, state, failures, attempts, delivered_before, error)
		SELECT 'log', position, 'k', 0, 'waiting', 0, 0, 0, '' FROM waybill_log`)
	db := backendOf(f).Shared()
	term, _, err := db.BeginRoute(ctx, storage.Definition{Name: "log"}, storage.Holder{ID: "suite"})
	must(t, err)

	expectCheap := func(what string, call func() error) {
		before := rowsRead(t, pool)
		must(t, call())
		if read := rowsRead(t, pool) - before; read > backlog/10 {
			t.Errorf("%s read %d rows", what, read)
		}
	}
	bounds := storage.Bounds{Rows: few, Bytes: 1 << 20}
	expectCheap("a page", func() error { _, err := term.Read(ctx, bounds); return err })
	expectCheap("a checkpoint", func() error {
		return term.Save(ctx, storage.Checkpoint{
			Cursor: few, Released: []int64{1, 2}, Keys: []string{"k", "other"},
			Held: []storage.HoldChange{{Position: 4, Key: "k", State: storage.Waiting}},
		})
	})
	f.ExpectRows("waybill_holds WHERE due_at IS NOT NULL AND position = 3", 1)
	expectCheap("resuming", func() error { _, err := term.Resume(ctx, bounds, nil); return err })
	expectCheap("listing routes", func() error { _, err := db.Routes(ctx); return err })
	for _, selection := range []storage.Selection{{}, {Key: "k"}, {Key: "other"}, {ID: "k5"}} {
		expectCheap(fmt.Sprintf("a search for %+v", selection), func() error {
			_, _, err := db.Newest(ctx, storage.LogShelf, storage.Search{Selection: selection}, storage.Span{Through: backlog}, few)
			return err
		})
	}
}
