package cluster

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/system/campaign/internal/history"
	"github.com/waybill/waybill/test/system/campaign/internal/service"
	"github.com/waybill/waybill/test/testenv"
)

// drain stops the writers, and waits for the relays and the inbox to recover by themselves.
// Connections that were black-holed are not restored.
func (c *cluster) drain() {
	began := time.Now()
	storetest.Must(c.t, service.StopWriting.Create(c.Dir))
	c.customers.finish()
	c.await(testenv.Timeout, func(context.Context) error {
		for _, n := range c.nodes {
			finished := func(e history.Event) bool { return e.Kind == history.Finished && e.Process == n.Name }
			if n.Rate > 0 && !slices.ContainsFunc(c.Events, finished) {
				return errors.New(n.Name + " is still writing")
			}
		}
		return nil
	})
	// This blocks until every open transaction has ended, even one whose writer lost its connection.
	mustRetry(c.t, func(ctx context.Context) error {
		_, err := c.shop.SQL.ExecContext(ctx, `UPDATE accounts SET seq = seq`)
		return err
	})
	c.awaitReloads()
	c.awaitSagas()
	c.awaitWebhooks()
	c.commit(history.PoisonedAccount)
	c.awaitIdle()
	// What a purge has lost arrives only after a repair.
	if c.Scenario != BrokerLoss {
		c.awaitInbox(0)
	}
	c.Drain = time.Since(began)
	if c.Faults > 0 && c.prunes() {
		c.awaitPruning()
	}
}

func (c *cluster) awaitPruning() {
	c.await(testenv.Timeout, func(ctx context.Context) error {
		err := c.shop.SQL.QueryRowContext(ctx, `SELECT position - (SELECT count(*) FROM waybill_log) FROM waybill_head`).Scan(&c.Pruned)
		if err == nil && c.Pruned == 0 {
			return errors.New("nothing has been pruned")
		}
		return err
	})
}

// exerciseIsolationAndReplay commits a last set of entries while there is a dead message, an
// unavailable destination and a long transaction. Then it removes all three, and replays those
// entries.
func (c *cluster) exerciseIsolationAndReplay() {
	c.shop.retain("messages", keepAll)
	// SQLite keeps time to the millisecond.
	began, before := time.Now().Add(-time.Millisecond), c.IdleStates[0].Committed
	endTransaction := c.beginLongTransaction()
	c.commit(history.NoticeAccount, history.PoisonedAccount)
	for first := 0; first < 32; first += 4 {
		c.commit(first, first+1, first+2, first+3)
	}
	committed := c.awaitIdle().Committed

	endTransaction()
	storetest.Must(c.t, service.FixNotices.Create(c.Dir))
	c.await(testenv.Timeout, func(ctx context.Context) error {
		return errors.Join(c.operator.retryDead(ctx), checkDrained(ctx, c.shop))
	})
	if c.Scenario == BrokerLoss {
		c.repairPurges()
	} else {
		c.awaitInbox(0)
	}

	eventIndex := len(c.Events)
	var replay *history.Replay
	mustRetry(c.t, func(ctx context.Context) (err error) {
		replay, err = c.operator.startReplay(ctx, admin.Selection{Route: history.Events, Since: began}, eventIndex)
		return err
	})
	for e := range committed {
		if !before[e] {
			replay.Expected = append(replay.Expected, e)
		}
	}
	c.await(testenv.Timeout, func(ctx context.Context) error {
		return errors.Join(c.operator.operationsFinished(ctx), checkDrained(ctx, c.shop))
	})
	c.awaitInbox(eventIndex)
}

// entriesPerCommit is how many entries the campaign's own transactions add to each account.
const entriesPerCommit = 3

func (c *cluster) post(ctx context.Context, tx *sql.Tx, accounts ...int) error {
	msgs, err := service.Post(ctx, tx, accounts, entriesPerCommit)
	if err != nil {
		return fmt.Errorf("post to %v: %w", accounts, err)
	}
	return c.shop.Enqueue(ctx, tx, msgs...)
}

func (c *cluster) commit(accounts ...int) {
	mustRetry(c.t, func(ctx context.Context) error {
		return c.shop.Transact(ctx, func(tx *sql.Tx) error { return c.post(ctx, tx, accounts...) })
	})
}

// beginLongTransaction enqueues in a transaction that stays open and keeps its snapshot. On
// SQLite, where that would block every writer, it does nothing.
func (c *cluster) beginLongTransaction() (commit func()) {
	if c.shop.server == nil {
		return func() {}
	}
	var tx *sql.Tx
	mustRetry(c.t, func(ctx context.Context) (err error) {
		if tx, err = c.shop.SQL.BeginTx(c.t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead}); err != nil {
			return err
		}
		if err = c.post(ctx, tx, history.LateAccount); err != nil {
			_ = tx.Rollback()
		}
		return err
	})
	return func() { storetest.Must(c.t, tx.Commit()) }
}
