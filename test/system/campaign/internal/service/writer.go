package service

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/test/system/campaign/internal/history"
)

const (
	// BusyAccounts are the first few, over which writers contend.
	BusyAccounts = 4

	sessions       = 2
	accountsPerTx  = 4
	mostPerAccount = 8

	// MaxBulk keeps an Enqueue within the 500 messages that are one INSERT on every database.
	MaxBulk = 500/mostPerAccount - accountsPerTx
)

var errRollBack = errors.New("the writer rolled back on purpose")

// Post locks the accounts, and adds the given number of entries to each. It returns their messages.
func Post(ctx context.Context, tx *sql.Tx, accounts []int, each int) ([]waybill.Message, error) {
	ids := make([]string, len(accounts))
	for i, account := range accounts {
		ids[i] = strconv.Itoa(account)
	}
	chosen := ` WHERE id IN (` + strings.Join(ids, ", ") + `)`
	if _, err := tx.ExecContext(ctx, fmt.Sprintf(`UPDATE accounts SET seq = seq + %d`, each)+chosen); err != nil {
		return nil, err
	}
	rows, err := tx.QueryContext(ctx, `SELECT id, seq FROM accounts`+chosen)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var (
		entries []history.Entry
		msgs    []waybill.Message
	)
	for e := (history.Entry{Tx: rand.Int64N(1 << 48)}); rows.Next(); {
		var last int
		if err := rows.Scan(&e.Account, &last); err != nil {
			return nil, err
		}
		for e.Seq = last - each + 1; e.Seq <= last; e.Seq++ {
			msg := e.Message()
			if e.Delayed() {
				msg.DeliverAt = time.Now().Add(200 * time.Millisecond)
			}
			entries, msgs = append(entries, e), append(msgs, msg)
		}
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return msgs, insertEntries(ctx, tx, "entries", entries)
}

func (p *process) write(ctx context.Context) {
	width := accountsPerTx + p.Bulk
	pace := rate.NewLimiter(rate.Limit(p.Rate), 4*width*mostPerAccount)
	var running sync.WaitGroup
	for session := range uint64(sessions) {
		random := rand.New(rand.NewPCG(p.Seed, session))
		running.Go(func() {
			for !StopWriting.Exists(p.Dir) {
				each := 1 + random.IntN(mostPerAccount)
				if pace.WaitN(ctx, width*each) != nil {
					return
				}
				p.writeOne(ctx, random, each)
			}
		})
	}
	if p.Workflows != NoWorkflows {
		running.Go(func() { p.writeSagasAndTimers(ctx) })
	}
	if p.Webhooks {
		running.Go(func() { p.writeWebhooks(ctx) })
	}
	if running.Wait(); ctx.Err() == nil {
		p.journal.Record(history.Event{Kind: history.Finished})
	}
}

// writeOne runs a transaction. Some roll back, and some commit well after later ones.
func (p *process) writeOne(ctx context.Context, random *rand.Rand, each int) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	accounts := make([]int, accountsPerTx)
	for i := range accounts {
		accounts[i] = random.IntN(history.Accounts)
	}
	if random.IntN(4) == 0 {
		accounts[0] %= BusyAccounts
	}
	if !StopBulk.Exists(p.Dir) {
		for range p.Bulk {
			accounts = append(accounts, history.FirstBulkAccount+random.IntN(history.AllAccounts-history.FirstBulkAccount))
		}
	}
	rollBack, commitLate := random.IntN(10) == 0, random.IntN(20) == 0

	var msgs []waybill.Message
	err := p.db.Transact(ctx, func(tx *sql.Tx) (err error) {
		if p.db.limitIdling != "" {
			if _, err := tx.ExecContext(ctx, p.db.limitIdling); err != nil {
				return err
			}
		}
		if msgs, err = Post(ctx, tx, accounts, each); err != nil {
			return err
		}
		if err := p.enqueue(ctx, tx, msgs); err != nil {
			return err
		}
		if commitLate {
			backoff.Sleep(ctx, 40*time.Millisecond)
		}
		if rollBack {
			return errRollBack
		}
		return nil
	})
	p.afterTransaction(ctx, msgs)
	switch {
	case err == nil:
		p.journal.Record(history.Event{Kind: history.Committed, Items: history.ItemsOf(msgs)})
	case errors.Is(err, errRollBack):
		p.journal.Record(history.Event{Kind: history.RolledBack, Items: history.ItemsOf(msgs)})
	default:
		p.logger.Warn("a transaction failed", "error", err)
		backoff.Sleep(ctx, 50*time.Millisecond)
	}
}
