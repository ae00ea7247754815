package cluster

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/waybill/waybill/internal/backoff"
	"github.com/waybill/waybill/internal/engine/lease"
	"github.com/waybill/waybill/test/system/campaign/internal/history"
	"github.com/waybill/waybill/test/system/campaign/internal/service"
	"github.com/waybill/waybill/test/testenv"
)

const (
	faultEvery   = 500 * time.Millisecond
	faultsAtOnce = 4
)

// fault is one fault, as the seed determines it.
type fault struct {
	kind
	duration time.Duration
	// choice picks its target.
	choice int
	// onOwner means that it targets the process that holds a lease, rather than a random one.
	onOwner bool
}

// schedule yields a round with one long fault of each kind on a lease's owner, so that the
// shortest campaign has them all. Weighted rounds then follow for ever.
func (c *cluster) schedule() iter.Seq[fault] {
	random, kinds := rand.New(rand.NewPCG(c.Seed, 0)), c.kinds()
	var weighted []kind
	for _, k := range kinds {
		weighted = append(weighted, slices.Repeat([]kind{k}, k.weight)...)
	}
	return func(yield func(fault) bool) {
		for round, onOwner := kinds, true; ; round, onOwner = weighted, false {
			for _, i := range random.Perm(len(round)) {
				duration := time.Duration(random.Int64N(int64(round[i].longest)))
				if onOwner {
					duration = round[i].longest * 4 / 5
				}
				if !yield(fault{round[i], duration, random.Int(), onOwner}) {
					return
				}
			}
		}
	}
}

// injectFaults injects faults until the plan's numbers are reached, while an operator retries and replays
// and a deployer changes the relays. It returns once every fault is over.
func (c *cluster) injectFaults() {
	var operating sync.WaitGroup
	defer operating.Wait()
	ctx, cancel := context.WithCancel(c.t.Context())
	defer cancel()
	operating.Go(func() { c.operator.work(ctx) })
	operating.Go(func() { c.customers.work(ctx) })
	operating.Go(func() { c.sampleSizes(ctx) })
	operating.Go(func() { c.watchSpool(ctx) })
	operating.Go(func() { c.limitBulk(ctx) })

	var injecting errgroup.Group
	injecting.SetLimit(faultsAtOnce)
	defer injecting.Wait() //nolint:errcheck // A fault returns no error.
	for f := range c.schedule() {
		injected := int(c.injected.Load())
		if injected == c.Faults {
			break
		}
		// Faults are paced by the writers' commits, or a slow machine would get nothing but faults.
		time.Sleep(c.pace())
		c.awaitCommits(injected * c.Messages / c.Faults)
		switch {
		case injected == 0:
			c.awaitTraffic(testenv.Timeout)
			d := deployer{cluster: c, random: rand.New(rand.NewPCG(c.Seed, 2)), partitions: 1}
			operating.Go(func() { d.upgrade(ctx); d.work(ctx) })
		case f.onOwner:
			c.awaitTraffic(2 * faultEvery)
		}
		c.injected.Add(1)
		injecting.Go(func() error { c.inject(f); return nil })
	}
	c.awaitCommits(c.Messages)
}

// limitBulk ends the bulk entries once there are enough. Faults with a slow recovery would otherwise
// multiply the campaign's size.
func (c *cluster) limitBulk(ctx context.Context) {
	for backoff.Sleep(ctx, 4*c.pace()) {
		var written int
		// The database may be down.
		_ = c.shop.SQL.QueryRowContext(ctx, fmt.Sprint(`SELECT sum(seq) FROM accounts WHERE id >= `, history.FirstBulkAccount)).Scan(&written)
		if written >= c.Messages {
			if err := service.StopBulk.Create(c.Dir); err != nil {
				c.t.Error(err)
			}
			return
		}
	}
}

// awaitCommits waits until the given number of messages have committed, and some have rolled back.
func (c *cluster) awaitCommits(messages int) {
	for seen, since := c.progress.committed, time.Now(); ; time.Sleep(50 * time.Millisecond) {
		if c.readJournal(); c.progress.committed > seen {
			seen, since = c.progress.committed, time.Now()
		}
		switch {
		case c.t.Failed():
			c.t.FailNow()
		case seen >= messages && c.progress.rolledBack > 0:
			return
		case time.Since(since) > testenv.Timeout:
			c.t.Fatalf("no writer has committed for %v", testenv.Timeout)
		}
	}
}

// awaitTraffic gives messages some time to flow from end to end, so that the next fault
// has something to hit.
func (c *cluster) awaitTraffic(atMost time.Duration) {
	c.readJournal()
	for before, began := c.progress.applied, time.Now(); c.progress.applied == before && time.Since(began) < atMost; c.readJournal() {
		time.Sleep(10 * time.Millisecond)
	}
}

// inject applies a fault, after any earlier fault on the same target has ended.
func (c *cluster) inject(f fault) {
	locked := func(target sync.Locker, name string, apply func()) {
		target.Lock()
		defer target.Unlock()
		c.journal.Record(history.Event{Kind: history.Fault, Text: f.name + ": " + name})
		apply()
	}
	switch {
	case f.onNode != nil:
		n := c.chooseNode(f)
		locked(n, n.Name, func() { f.onNode(n, f.duration) })
	case f.onLink != nil:
		n := c.chooseNode(f)
		links := c.linksFor(f, n)
		l := links[f.choice>>16%len(links)]
		locked(l, n.Name+" to its "+l.to, func() { f.onLink(l, f.duration) })
	case f.onDatabase != nil:
		d := c.databases()[f.choice%2]
		locked(d.lock(), d.name, func() { f.onDatabase(d, f.duration) })
	case f.onShop != nil:
		locked(c.shop.server, c.shop.name, func() { f.onShop(c.shop, f.duration) })
	default:
		locked(c.broker, c.Broker, func() { f.onBroker(c.broker, f.duration) })
	}
}

func (c *cluster) linksFor(f fault, n *node) []*link {
	mustRecoverSoon := c.Short || c.Scenario == Retention
	return slices.DeleteFunc(slices.Clone(n.links), func(l *link) bool { return mustRecoverSoon && f.permanent && l.to == "database" })
}

func (c *cluster) chooseNode(f fault) *node {
	nodes := slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return f.onLink != nil && len(c.linksFor(f, n)) == 0 })
	if f.onOwner && c.isMigrated() {
		ctx, cancel := context.WithTimeout(c.t.Context(), faultEvery)
		defer cancel()
		d, job := c.shop, lease.Route(history.Events)
		if f.choice%3 == 0 {
			d, job = c.inbox, lease.Source("shop")
		}
		leases, _ := lease.List(ctx, d.storage()) // While the database is down, any node will do.
		if i := slices.IndexFunc(nodes, func(n *node) bool { return n.is(leases[job].LiveOwner()) || d == c.inbox && n.Hook != nil }); i >= 0 {
			return nodes[i]
		}
	}
	return nodes[f.choice%len(nodes)]
}
