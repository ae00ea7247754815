// Package rabbittest gives tests a real RabbitMQ. A node is slow to start, so a
// package's tests share one, and its TestMain must call [Stop].
package rabbittest

import (
	"crypto/rand"
	"os"
	"slices"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/testenv"
)

var shared struct {
	once     sync.Once
	node     *Node
	cleanups []func()
}

// Stop ends the shared node, if it was started.
func Stop() {
	for _, cleanup := range slices.Backward(shared.cleanups) {
		cleanup()
	}
	shared.once, shared.node, shared.cleanups = sync.Once{}, nil, nil
}

// Shared returns the package's node.
func Shared(tb testing.TB) *Node {
	tb.Helper()
	testenv.Program(tb, "rabbitmq-server")
	shared.once.Do(func() {
		shared.node = newNode(tb, func(cleanup func()) { shared.cleanups = append(shared.cleanups, cleanup) })
	})
	if shared.node == nil {
		tb.Fatal("RabbitMQ did not start; the first test says why")
	}
	return shared.node
}

// URL returns the URL in WAYBILL_TEST_RABBITMQ, or else that of the shared node. A
// running broker must have a max_message_size of [MaxMessageBytes].
func URL(tb testing.TB) string {
	tb.Helper()
	if running := os.Getenv("WAYBILL_TEST_RABBITMQ"); running != "" {
		return running
	}
	return Shared(tb).URL()
}

// Channel returns a channel on a connection that is closed when the test ends.
func Channel(tb testing.TB, url string) *amqp.Channel {
	tb.Helper()
	conn, err := amqp.Dial(url)
	storetest.Must(tb, err)
	tb.Cleanup(func() { _ = conn.Close() })
	channel, err := conn.Channel()
	storetest.Must(tb, err)
	return channel
}

// Queue declares a durable queue that is deleted when the test ends, and returns its name.
func Queue(tb testing.TB, channel *amqp.Channel, arguments amqp.Table) string {
	tb.Helper()
	queue, err := channel.QueueDeclare("waybill-test-"+rand.Text(), true, false, false, false, arguments)
	storetest.Must(tb, err)
	tb.Cleanup(func() { _, _ = channel.QueueDelete(queue.Name, false, false, false) })
	return queue.Name
}
