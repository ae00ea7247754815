package cluster

import (
	"time"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/engine/reconcile"
	"github.com/waybill/waybill/test/system/campaign/internal/history"
)

// purgeBroker keeps the inbox from the broker for a while, and then deletes what has piled up there.
func (c *cluster) purgeBroker(b *broker, after time.Duration) {
	resume := c.refuse("broker", func(n *node) bool { return n.Inbox })
	defer resume()
	time.Sleep(after)
	b.purge()
	c.journal.Record(history.Event{Kind: history.Purged})
}

// repairPurges reconciles and repairs what the broker lost during the faults. The shop must have sent everything.
func (c *cluster) repairPurges() {
	// These reach every partition, behind all that the broker still has.
	accounts := make([]int, 32)
	for i := range accounts {
		accounts[i] = history.AllAccounts - 1 - i
	}
	sentFrom := len(c.Events)
	c.commitAndSend(accounts...)
	c.awaitInbox(sentFrom)

	found := c.repairBeyondOneRun()
	c.recordReport(found)
	c.PurgedDuringFaults += c.unreceived()
	c.PurgedEntries += c.PurgedDuringFaults
	c.awaitRepair(c.startRepair(found))
	c.recordReport(c.reconcile())
}

// repairBeyondOneRun repairs until one run of reconcile can name all that is left, and returns that run's findings.
func (c *cluster) repairBeyondOneRun() (found admin.Reconciliation) {
	for found = c.reconcile(); len(found.Missing) >= reconcile.MaxListed && c.Stalls == nil; found = c.reconcile() {
		c.PurgedDuringFaults += len(found.Missing)
		c.repair(found)
		c.awaitRepair(len(c.Events))
	}
	return found
}
