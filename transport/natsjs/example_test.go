package natsjs_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/relay"
	"github.com/waybill/waybill/transport/natsjs"
)

// A relay usually drives both ends, through Route and Receive.
func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	url, shutDown := startServer()
	defer shutDown()

	conn := must(nats.Connect(url, nats.MaxReconnects(-1)))
	defer conn.Close()
	js := must(jetstream.New(conn))
	stream := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "ACCOUNTS", Subjects: []string{"account.>"}}))
	consumer := must(stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "credits", AckWait: 5 * time.Second}))

	results := natsjs.NewSink(js).Send(ctx, []waybill.Message{{ID: "1", Topic: "account.created", Key: "ada"}})
	fmt.Println("sent:", results[0].Err())

	err := natsjs.NewSource(consumer).Receive(ctx, waybill.HandlerFunc(func(_ context.Context, msg waybill.Message) error {
		fmt.Println(msg.ID, msg.Topic, msg.Key)
		stop()
		return nil
	}))
	fmt.Println("stopped:", err)
	// Output:
	// sent: <nil>
	// 1 account.created ada
	// stopped: <nil>
}

func Example_relay() {
	var store relay.Store // from a package under store/
	ctx := context.Background()

	conn, err := nats.Connect(os.Getenv("NATS_URL"), nats.MaxReconnects(-1))
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		panic(err)
	}
	consumer, err := js.Consumer(ctx, "PAYMENTS", "shop")
	if err != nil {
		panic(err)
	}

	r := relay.New(store)
	r.Route("events", "order.*", natsjs.NewSink(js))
	r.Receive("payments", natsjs.NewSource(consumer))
	log.Print(r.Run(ctx))
}

func startServer() (url string, shutDown func()) {
	dir := must(os.MkdirTemp("", "natsjs"))
	broker := must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, NoSigs: true,
	}))
	broker.Start()
	broker.ReadyForConnections(time.Minute)
	return broker.ClientURL(), func() {
		broker.Shutdown()
		_ = os.RemoveAll(dir)
	}
}
