package cluster

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/waybill/waybill/test/system/campaign/internal/history"
	"github.com/waybill/waybill/test/system/campaign/internal/service"
	"github.com/waybill/waybill/test/system/release"
	"github.com/waybill/waybill/test/testenv"
)

// node is a child process, which is started again whenever a fault has ended it.
type node struct {
	// Mutex is locked while a fault is being injected.
	sync.Mutex
	service.Spec
	t       *testing.T
	links   []*link
	process *testenv.Process
	pid     atomic.Int64
	starts  uint64
	// releasedProgram is set until the node is upgraded.
	releasedProgram string
}

// specs gives the relays different routes, so that a route runs sometimes in the sequencer's
// process and sometimes in another. One relay also writes, so its own commits wake it.
func (c *cluster) specs() []service.Spec {
	all := []string{history.Events, history.Books, history.Notices}
	if c.Faults == 0 {
		return []service.Spec{
			{Name: "relay", Routes: all}, {Name: "writer", Rate: 1000, Enqueuer: c.Defect.Enqueuer}, {Name: "inbox", Inbox: true},
		}
	}
	// The extra 50% makes up for rollbacks and outages.
	rate := 1.5 * float64(c.Messages) / (float64(c.Faults) * c.pace().Seconds()) / 3
	// More messages put more accounts in each transaction, since a busy machine cannot make them more frequent.
	bulk := min(c.Messages/c.Faults/25, service.MaxBulk)
	return []service.Spec{
		{Name: "relay-1", Routes: all, Rate: rate, Bulk: bulk},
		{Name: "relay-2", Routes: all[:2]},
		{Name: "relay-3", Routes: all[:1]},
		{Name: "writer-1", Rate: rate, Bulk: bulk},
		{Name: "writer-2", Rate: rate, Bulk: bulk, Enqueuer: service.PlainSQL},
		{Name: "inbox-1", Inbox: true, Hook: c.hook},
		{Name: "inbox-2", Inbox: true},
	}
}

var spareSpecs = []service.Spec{
	{Name: "spare-relay", Routes: []string{history.Events, history.Books, history.Notices}},
	{Name: "spare-inbox", Inbox: true},
}

func (c *cluster) startNodes() {
	regular := len(c.specs())
	for i, spec := range append(c.specs(), spareSpecs...) {
		n := &node{Spec: spec, t: c.t}
		n.Dir, n.Seed = c.Dir, c.Seed+uint64(i)<<32
		n.Workflows, n.Webhooks = c.Workflows, c.WithEndpoints
		var proxy *testenv.Proxy
		switch {
		case n.Inbox:
			n.Database, proxy = c.inbox.link(relayRole)
		case n.Routes == nil:
			n.Database, proxy = c.shop.link(writerRole)
		case n.Name == "relay-2" && c.shop.postgres != nil:
			n.Database, proxy = c.shop.pooledLink(relayRole)
		default:
			n.Database, proxy = c.shop.link(relayRole)
		}
		if proxy != nil {
			n.links = append(n.links, &link{to: "database", proxies: []*testenv.Proxy{proxy}})
		}
		if n.Inbox && c.hook == nil || n.Routes != nil {
			c.linkToBroker(n)
		}
		if c.Scenario == Upgrade && i < regular {
			n.releasedProgram = release.Campaign(c.t)
		}
		c.nodes = append(c.nodes, n)
	}
	c.nodes, c.spares = c.nodes[:regular], c.nodes[regular:]
	// A route must be known before anything is pruned, so the relay with all of them goes first.
	first := c.nodes[0]
	first.start()
	mustRetry(c.t, func(ctx context.Context) error {
		var routes int
		err := c.shop.SQL.QueryRowContext(ctx, `SELECT count(*) FROM waybill_routes`).Scan(&routes)
		if err == nil && routes == 0 {
			return errors.New("the first relay has not registered its routes: " + first.process.Stderr())
		}
		return err
	})
	for _, n := range c.nodes[1:] {
		n.start()
	}
}

func (c *cluster) stopNodes() {
	var stopping sync.WaitGroup
	for _, n := range c.nodes {
		stopping.Go(func() { n.end(syscall.SIGTERM) })
	}
	stopping.Wait()
}

func (n *node) start() {
	// The seed is changed in a copy, because the deployer reads the spec without the mutex.
	n.starts++
	spec := n.Spec
	spec.Seed += n.starts
	if n.releasedProgram != "" {
		spec.Name = releasedPrefix + spec.Name
	}
	cmd := spec.Command()
	cmd.Path = cmp.Or(n.releasedProgram, cmd.Path)
	n.process = testenv.Start(n.t, cmd)
	n.pid.Store(int64(cmd.Process.Pid))
}

// end fails the test if the process had already exited, exits with an error, or reported a data race.
func (n *node) end(signal syscall.Signal) {
	early := n.process.Exited()
	n.process.Signal(signal)
	if code := n.process.Wait(n.t); early || code > 0 || strings.Contains(n.process.Stderr(), "DATA RACE") {
		n.t.Errorf("%s ended with the code %d:\n%s", n.Name, code, n.process.Stderr())
	}
}

// is reports whether the node is the owner that a lease names.
func (n *node) is(owner string) bool {
	return strings.HasSuffix(owner, ":"+strconv.FormatInt(n.pid.Load(), 10))
}
