package cluster

import (
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/system/campaign/internal/service"
	"github.com/waybill/waybill/test/system/kafkatest"
	"github.com/waybill/waybill/test/testenv"
	"github.com/waybill/waybill/test/testenv/rabbittest"
	"github.com/waybill/waybill/test/testenv/redistest"
)

// broker is what the shop sends its entries to. It keeps what it has acknowledged through kill -9.
type broker struct {
	// Mutex is locked while a fault is being injected.
	sync.Mutex
	// urls has one for each server.
	urls []string
	// kill and start are nil for a hook, which is part of a node.
	kill, start func()
	// purge deletes the messages that the broker holds.
	purge func()
	// faults are the kinds that only this broker has.
	faults []kind
	// disk is set if the campaign fills it.
	disk *testenv.Disk
}

func (c *cluster) startBroker() {
	dir, disk := c.newDataDir()
	switch c.Broker {
	case "nats":
		c.broker = startNATS(c.t, dir)
	case "replicated-nats":
		c.broker = startReplicatedNATS(c.t)
	case "redis":
		c.broker = startRedis(c.t, dir, disk != nil)
	case "kafka":
		c.broker = startKafka(c.t, dir)
	case "http":
		c.broker = c.planHook(dir)
	default:
		c.broker = startRabbitMQ(c.t)
	}
	c.broker.disk = disk
}

func startRedis(t *testing.T, dir string, diskFills bool) *broker {
	// Redis writes before each reply, which is enough unless the machine goes down. But it ignores a
	// write that failed, unless it syncs each one.
	fsync := "appendfsync no"
	if diskFills {
		fsync = "appendfsync always"
	}
	server := redistest.Start(t, "appendonly yes", fsync, "dir "+dir)
	purge := func() {
		storetest.Must(t, redistest.Connect(t, server.URL()).XTrimMaxLen(t.Context(), service.Stream, 0).Err())
	}
	return &broker{urls: []string{server.URL()}, kill: server.Crash, start: server.Restart, purge: purge}
}

func startRabbitMQ(t *testing.T) *broker {
	node := rabbittest.Start(t)
	recommended := amqp.Table{"x-queue-type": "quorum", "x-single-active-consumer": true}
	_, err := rabbittest.Channel(t, node.URL()).QueueDeclare(service.Stream, true, false, false, false, recommended)
	storetest.Must(t, err)
	node.SaveDeclarations(t)
	purge := func() {
		_, err := rabbittest.Channel(t, node.URL()).QueuePurge(service.Stream, false)
		storetest.Must(t, err)
	}
	return &broker{urls: []string{node.URL()}, kill: func() { node.Crash(t) }, start: func() { node.Restart(t) }, purge: purge}
}

// startKafka runs a fake cluster in this process, so its crash is only a stop and a restart.
func startKafka(t *testing.T, dir string) *broker {
	const servers, partitions, highWatermark = 3, 4, -1
	kafka := kafkatest.Start(t, servers, kfake.DataDir(dir))
	storetest.Must(t, kafka.Fake.CreateTopic(service.Stream, partitions, nil))
	b := &broker{kill: kafka.Stop, start: kafka.Restart}
	for _, addr := range kafka.Brokers {
		b.urls = append(b.urls, "kafka://"+addr)
	}
	b.purge = func() {
		for partition := range int32(partitions) {
			storetest.Must(t, kafka.Fake.DeleteRecords(service.Stream, partition, highWatermark))
		}
	}
	changeLeaders := func(*broker, time.Duration) { kafka.Fake.ShufflePartitionLeaders() }
	b.faults = []kind{{name: "leader change", weight: 2, longest: time.Second, onBroker: changeLeaders}}
	return b
}
