package cluster

import (
	"time"

	"github.com/waybill/waybill/test/system/campaign/internal/service"
)

// Plan is one campaign.
type Plan struct {
	// Database is postgres, mysql or sqlite. Broker is nats, replicated-nats, rabbitmq, redis or kafka,
	// or http for a route that posts to a hook of the inbox.
	Database, Broker string
	Scenario         Scenario
	// Seed chooses the faults and the transactions. Their timing still depends on the machine.
	Seed uint64
	// The run continues until this many Faults have been injected and this many Messages have
	// committed. With no faults, there is only one process of each kind.
	Faults, Messages int
	// Lasting is the least time over which the faults and the messages are spread.
	Lasting time.Duration
	// Short leaves out the faults with a slow recovery: a black hole in front of a database, which
	// can stall a loop for 30 seconds, and a crash of RabbitMQ.
	Short bool
	// LoseData adds a last phase, in which the broker loses entries that it has acknowledged.
	LoseData bool
	// Workflows adds sagas and timers to the shop.
	Workflows service.Workload
	// WithEndpoints adds customers with webhook endpoints to the shop.
	WithEndpoints bool
	// Dir is where the journal is kept, if set.
	Dir    string
	Defect Defect
}

// Scenario is what a campaign adds to the usual faults.
type Scenario string

// The scenarios.
const (
	Plain Scenario = ""
	// Retention measures the tables and indexes, with fewer faults at a time so that backlogs stay small.
	Retention Scenario = "retention"
	// Upgrade begins with the released version, and then migrates and replaces the processes one by one.
	Upgrade Scenario = "upgrade"
	// BrokerLoss has a fault that purges the broker.
	BrokerLoss Scenario = "loss"
	// FullDisks has faults that fill the disks of the databases, the broker and the spool.
	FullDisks Scenario = "full-disk"
	// OldSnapshot keeps a transaction open on each database, so no database server fails.
	OldSnapshot Scenario = "snapshot"
)

// Defect breaks the engine on purpose, to show that a checker can fail.
type Defect struct {
	// ShopSQL and InboxSQL are run once their database is migrated.
	ShopSQL, InboxSQL string
	Enqueuer          service.Enqueuer
	// Stalls means that the relays will never become idle, so the wait for that is shortened.
	Stalls bool
	// NeverPrunes means that no message expires.
	NeverPrunes bool
}

// Name names the plan's combination.
func (p Plan) Name() string {
	if p.Scenario == Plain {
		return p.Database + "-" + p.Broker
	}
	return p.Database + "-" + string(p.Scenario) + "-" + p.Broker
}

// pace is the least time between two faults.
func (p Plan) pace() time.Duration {
	pace, lasting := faultEvery, p.Lasting
	if p.Scenario == Retention {
		// Nothing is pruned behind a route that is stalled, so the routes need time to catch up. The run
		// must also be much longer than the retention periods.
		pace, lasting = 10*faultEvery, max(lasting, 3*p.stretch(keepReceipts))
	}
	return max(pace, lasting/time.Duration(max(p.Faults, 1)))
}

// stretch lengthens the period of some recurring work in a long campaign. The work grows with the backlog and
// with the age of a snapshot, and would otherwise take most of the machine's time.
func (p Plan) stretch(period time.Duration) time.Duration {
	const faultsPerStep, mostSteps, lastingPerStep = 25, 4, 2 * time.Minute
	steps := max(1, min(p.Faults/faultsPerStep, mostSteps), int(p.Lasting/lastingPerStep))
	return period * time.Duration(steps)
}

// prunes reports whether messages expire during the faults. A lost message can be repaired only
// while it is in the log.
func (p Plan) prunes() bool { return p.Scenario != BrokerLoss && !p.Defect.NeverPrunes }
