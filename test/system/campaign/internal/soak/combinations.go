package soak

import (
	"github.com/waybill/waybill/test/system/campaign/internal/cluster"
	"github.com/waybill/waybill/test/system/campaign/internal/service"
)

var databases = []string{"postgres", "mysql", "sqlite"}

// scenarios gives each scenario a broker for each of the databases, or none to leave that database out.
var scenarios = []struct {
	scenario cluster.Scenario
	brokers  [3]string
}{
	{cluster.Plain, [3]string{"nats", "nats", "nats"}},
	{cluster.Plain, [3]string{"rabbitmq", "rabbitmq", "rabbitmq"}},
	{cluster.Plain, [3]string{"redis", "redis", "redis"}},
	{cluster.Plain, [3]string{"kafka", "kafka", "kafka"}},
	{cluster.Plain, [3]string{"http", "http", "http"}},
	{cluster.Plain, [3]string{"replicated-nats", "replicated-nats", "replicated-nats"}},
	{cluster.Retention, [3]string{"nats", "redis", "nats"}},
	{cluster.Upgrade, [3]string{"nats", "redis", "redis"}},
	{cluster.BrokerLoss, [3]string{"nats", "kafka", "redis"}},
	{cluster.FullDisks, [3]string{"http", "redis", "nats"}},
	// SQLite's log cannot be checkpointed past a reader, so an hour would fill the disk.
	{cluster.OldSnapshot, [3]string{"nats", "redis", ""}},
}

func combinations() (plans []cluster.Plan) {
	for _, s := range scenarios {
		for i, broker := range s.brokers {
			if broker != "" {
				plans = append(plans, planOf(databases[i], broker, s.scenario))
			}
		}
	}
	return plans
}

// isRepeated leaves out the combinations that take several times as long for each fault or message.
func isRepeated(plan cluster.Plan) bool {
	switch plan.Scenario {
	case cluster.Retention, cluster.FullDisks, cluster.OldSnapshot:
		return false
	default:
		return plan.Broker != "http" && plan.Broker != "rabbitmq"
	}
}

func planOf(database, broker string, scenario cluster.Scenario) cluster.Plan {
	// Over HTTP there is no broker that could lose data.
	plan := cluster.Plan{Database: database, Broker: broker, Scenario: scenario, LoseData: broker != "http"}
	switch scenario {
	case cluster.Retention, cluster.Upgrade, cluster.OldSnapshot:
		// Workflows and endpoints have retention periods of their own, and the released version has
		// neither. Their traffic also grows with a campaign's duration, and not with its size.
	default:
		plan.Workflows, plan.WithEndpoints = service.ManyWorkflows, true
	}
	return plan
}
