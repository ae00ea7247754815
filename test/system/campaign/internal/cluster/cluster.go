// Package cluster runs a campaign: it starts the servers and processes, injects faults, lets them
// drain, and returns the history.
package cluster

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/system/campaign/internal/history"
	"github.com/waybill/waybill/test/system/campaign/internal/service"
	"github.com/waybill/waybill/test/testenv"
)

// The retention periods. The last is longer than any campaign.
const (
	keepMessages = 2 * time.Second
	keepReceipts = 15 * time.Second
	keepAll      = 24 * time.Hour
)

// Outcome is the result of running a plan.
type Outcome struct {
	history.History
	Stats
	// Stalls describes each wait that timed out.
	Stalls []string
}

type cluster struct {
	Plan
	Outcome
	t        *testing.T
	journal  *history.Journal
	progress progress
	// injected counts the faults that have begun.
	injected atomic.Int64
	// migrated is closed once the databases have the current schema, which package admin needs.
	migrated chan struct{}

	shop, inbox *database
	broker      *broker
	// hook is set if the broker is one.
	hook *service.Hook
	// spares run only during a rebalancing.
	nodes, spares []*node
	operator      *operator
	// customers is nil unless the plan has endpoints.
	customers *customers
}

// Run carries out a plan.
func Run(t *testing.T, plan Plan) *Outcome {
	c := &cluster{Plan: plan, t: t, migrated: make(chan struct{})}
	if c.Dir == "" {
		c.Dir = t.TempDir()
	}
	var err error
	c.journal, err = history.OpenJournal(c.Dir, "campaign")
	storetest.Must(t, err)
	t.Cleanup(func() { _ = c.journal.Close() })

	c.startDatabases()
	c.startBroker()
	c.shop.exec(plan.Defect.ShopSQL)
	c.inbox.exec(plan.Defect.InboxSQL)
	if c.Scenario != Upgrade {
		c.finishMigration()
	}
	if c.prunes() {
		c.shop.retain("messages", c.stretch(keepMessages))
		c.inbox.retain("messages", c.stretch(keepMessages))
	}
	c.shop.retain("receipts", c.stretch(keepReceipts))
	releaseSnapshots := c.holdSnapshots()
	c.operator = &operator{cluster: c, Admin: admin.New(c.shop)}
	c.startNodes()
	c.startCustomers()

	c.injectFaults()
	c.rebuildCorruptTables()
	c.drain()
	c.exerciseIsolationAndReplay()
	if c.LoseData {
		c.exerciseLoss()
	}
	releaseSnapshots()
	c.stopNodes()
	c.collect()
	return &c.Outcome
}

func (c *cluster) finishMigration() {
	for _, d := range c.databases() {
		mustRetry(c.t, d.OpenStore)
		c.Installed.Before = append(c.Installed.Before, d.installed()...)
	}
	close(c.migrated)
}

// collect completes the history from the databases.
func (c *cluster) collect() {
	c.readJournal()
	c.Committed = history.SetOf(c.shop.entries("entries"))
	c.Books, c.Ledger = c.shop.entries("ledger"), c.inbox.entries("ledger")
	c.LostInFailover = history.Set{}
	for e := range c.shop.onOldPrimaries {
		if !c.Committed[e] {
			c.LostInFailover[e] = true
		}
	}
	c.Replays = c.operator.survivingReplays()
	c.Installed.After = append(c.shop.installed(), c.inbox.installed()...)
	c.count(&c.History)
	c.collectWorkflows()
	c.collectEndpoints()
	c.expectCoverage()
}

// expectCoverage fails a campaign in which the faults missed what its plan is about.
func (c *cluster) expectCoverage() {
	switch {
	case c.Broker == "http" && c.inbox.server != nil && c.LargestSpool == 0:
		c.t.Error("no callback was spooled")
	case c.Scenario == Upgrade && c.SentByRelease == 0:
		c.t.Error("the released version sent nothing")
	case c.Scenario == BrokerLoss && c.PurgedDuringFaults == 0:
		c.t.Error("the purges during the faults lost nothing")
	case c.Scenario == FullDisks && c.DiskErrors == 0:
		c.t.Error("no process noticed a full disk")
	}
}

// progress is what the journal has shown so far.
type progress struct {
	// committed and rolledBack count messages, and the others events.
	committed, rolledBack int
	deliveries, applied   int
}

// readJournal reads what is new in the journal.
func (c *cluster) readJournal() {
	events, err := c.journal.Next()
	storetest.Must(c.t, err)
	c.Events = append(c.Events, events...)
	for _, event := range events {
		switch event.Kind {
		case history.Committed:
			c.progress.committed += len(event.Items)
		case history.RolledBack:
			c.progress.rolledBack += len(event.Items)
		case history.Applied:
			c.progress.applied++
			c.progress.deliveries++
		case history.Acknowledged, history.Received:
			c.progress.deliveries++
		case history.Requested:
			if event.Count == http.StatusOK {
				c.progress.deliveries++
			}
		default:
		}
	}
}

// await waits until check returns nil. If no message moves for the timeout, it records a stall and
// returns false instead of failing the test, so that the checkers can report the damage.
func (c *cluster) await(timeout time.Duration, check func(context.Context) error) bool {
	// The checks are costly, so a long wait makes them less often.
	began := time.Now()
	for seen, since := c.progress.deliveries, began; ; time.Sleep(max(100*time.Millisecond, time.Since(began)/40)) {
		ctx, cancel := context.WithTimeout(c.t.Context(), testenv.Timeout)
		err := check(ctx)
		cancel()
		if c.readJournal(); err == nil {
			return true
		}
		if c.progress.deliveries != seen {
			seen, since = c.progress.deliveries, time.Now()
		}
		if time.Since(since) > timeout {
			c.Stalls = append(c.Stalls, fmt.Sprintf("nothing moved for %v: %v", timeout, err))
			return false
		}
	}
}

// mustRetry repeats a step until it succeeds, because faults break the campaign's own connections too.
func mustRetry(t *testing.T, step func(context.Context) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Timeout)
	defer cancel()
	for err := step(ctx); err != nil; err = step(ctx) {
		if ctx.Err() != nil {
			t.Fatal(err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}
