package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/engine/reconcile"
	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/system/campaign/internal/history"
	"github.com/waybill/waybill/test/system/campaign/internal/service"
	"github.com/waybill/waybill/test/testenv"
)

// exerciseLoss makes the broker lose entries that it has acknowledged, while the inbox is down. It
// also commits entries that the inbox's handler refuses, and one whose id arrives with two
// payloads. It records what Waybill reports about them, before and after a repair.
func (c *cluster) exerciseLoss() {
	c.inbox.retain("messages", keepAll)
	inboxes := slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return !n.Inbox })
	for _, n := range inboxes {
		n.end(syscall.SIGTERM)
	}
	// No later entry has these keys, so the repair keeps their order. Two of the accounts have no key, or a delay.
	const lost = history.FirstBulkAccount
	c.commitAndSend(lost, lost+1, lost+5, lost+7)
	c.broker.purge()
	c.readJournal()
	purgedAt := len(c.Events)
	c.commitAndSend(history.RefusedAccount, history.ReusedAccount, history.LastAccount)
	for _, n := range inboxes {
		n.start()
	}
	c.awaitReceived(purgedAt, c.checkInboxSettled)
	found := c.reconcile()
	c.recordReport(found)
	purged := c.unreceived()
	if c.PurgedEntries += purged; purged == 0 {
		c.t.Error("the purge lost nothing")
	}

	repairedAt := c.startRepair(found)
	storetest.Must(c.t, service.FixHandler.Create(c.Dir))
	mustRetry(c.t, func(ctx context.Context) error {
		_, err := admin.New(c.inbox).Start(ctx, admin.Request{Kind: admin.Retry, Selection: admin.Selection{Route: "ledger", State: admin.Dead}})
		return err
	})
	c.awaitRepair(repairedAt)
	c.recordReport(c.reconcile())
}

// startRepair repairs what the latest report found, and returns an event index from before that.
func (c *cluster) startRepair(found admin.Reconciliation) (eventIndex int) {
	if len(found.Missing) > 0 {
		c.Reports[len(c.Reports)-1].Repair = c.repair(found).Number
	}
	return len(c.Events)
}

func (c *cluster) repair(found admin.Reconciliation) (started admin.Operation) {
	mustRetry(c.t, func(ctx context.Context) (err error) {
		started, err = c.operator.Repair(ctx, found, admin.By{})
		return err
	})
	return started
}

func (c *cluster) awaitRepair(eventIndex int) {
	c.await(testenv.Timeout, func(ctx context.Context) error {
		return errors.Join(c.operator.operationsFinished(ctx), checkDrained(ctx, c.shop))
	})
	c.awaitInbox(eventIndex)
}

// commitAndSend returns once the broker has acknowledged the new entries.
func (c *cluster) commitAndSend(accounts ...int) {
	c.commit(accounts...)
	c.await(testenv.Timeout, func(ctx context.Context) error {
		if err := c.operator.retryDead(ctx); err != nil {
			return err
		}
		// A status is not a snapshot, so it can overlook a delayed message that is just moving to the log.
		return errors.Join(checkDrained(ctx, c.shop), checkDrained(ctx, c.shop))
	})
}

// checkInboxSettled returns an error until the inbox has done all that it can without an operator.
func (c *cluster) checkInboxSettled(ctx context.Context) error {
	var unchecked int64
	if err := c.inbox.SQL.QueryRowContext(ctx, `SELECT count(*) FROM waybill_quarantine WHERE kind = 'unchecked'`).Scan(&unchecked); err != nil {
		return err
	}
	status, err := admin.New(c.inbox).Status(ctx)
	moving := unchecked + status.Pending
	for _, route := range status.Routes {
		moving += route.Lag + route.Retrying
		// Only the refused account's later entries may be left waiting, behind its first.
		moving += max(route.Waiting-route.Dead*(entriesPerCommit-1), 0)
	}
	if moving > 0 {
		return fmt.Errorf("the inbox has %d repeats to compare, and this status: %+v", unchecked, status)
	}
	return err
}

// unreceived counts the entries that the broker has acknowledged and the inbox has never received, among
// those that were committed at the latest report.
func (c *cluster) unreceived() (count int) {
	received, committed := c.FirstReceived(len(c.Events)), c.Reports[len(c.Reports)-1].Committed
	for d := range c.FirstAcknowledged() {
		if _, arrived := received[d.Entry]; !arrived && d.Route == history.Events && committed[d.Entry] {
			count++
		}
	}
	return count
}

// reconcile compares the two databases. Nothing may be on its way.
func (c *cluster) reconcile() (found admin.Reconciliation) {
	c.await(testenv.Timeout, func(ctx context.Context) (err error) {
		found, err = c.operator.Reconcile(ctx, admin.Comparison{
			Route: history.Events, Receiver: admin.StoreReceiver(c.inbox), Source: "shop", Scope: "ledger", Wait: 200 * time.Millisecond,
		})
		if err == nil && idsInState(found, reconcile.InTransit) != nil {
			return fmt.Errorf("reconcile cannot decide: %v", found.Notes)
		}
		return err
	})
	return found
}

// recordReport adds to the history what reconcile has just found, and what the application's tables hold.
func (c *cluster) recordReport(found admin.Reconciliation) {
	report := history.Report{
		Committed: history.SetOf(c.shop.entries("entries")), Applied: history.SetOf(c.inbox.entries("ledger")),
		Agree: found.Verdict == admin.Agree, Missing: setOfIDs(found.Missing), Changed: setOfIDs(found.Changed),
		// Reconcile lists separately the messages that wait behind a dead one.
		Unapplied: setOfIDs(slices.Concat(found.Unapplied, idsInState(found, reconcile.Processing))),
	}
	mustRetry(c.t, func(ctx context.Context) error { return c.readInboxReport(ctx, &report) })
	c.readJournal()
	report.EventIndex = len(c.Events)
	c.Reports = append(c.Reports, report)
}

// readInboxReport fills in what the inbox's status and quarantine show.
func (c *cluster) readInboxReport(ctx context.Context, report *history.Report) error {
	inbox := admin.New(c.inbox)
	status, err := inbox.Status(ctx)
	if err != nil {
		return err
	}
	report.StatusConflicts, report.StatusUndelivered, report.Conflicts = int(status.Repeats.Conflicts), 0, history.Set{}
	for _, route := range status.Routes {
		report.StatusUndelivered += int(route.Owed())
	}
	for query := (admin.QuarantineQuery{Limit: 1000}); ; {
		page, err := inbox.ListQuarantine(ctx, query)
		for _, entry := range page {
			// The other entries are repeats of messages that have been pruned.
			if query.After = entry.Number; strings.Contains(entry.Reason, "different content") {
				report.Conflicts[history.EntryOf(entry.ID)] = true
			}
		}
		if err != nil || len(page) < query.Limit {
			return err
		}
	}
}

func idsInState(found admin.Reconciliation, state reconcile.State) []string {
	for _, group := range found.Others {
		if group.State == string(state) {
			return group.IDs
		}
	}
	return nil
}

func setOfIDs(ids []string) history.Set {
	set := history.Set{}
	for _, id := range ids {
		set[history.EntryOf(id)] = true
	}
	return set
}
