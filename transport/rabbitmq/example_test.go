package rabbitmq_test

import (
	"context"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/waybill/waybill/relay"
	"github.com/waybill/waybill/transport/rabbitmq"
)

var store relay.Store // from one of the packages under store/

func Example() {
	url := os.Getenv("AMQP_URL")
	sink, err := rabbitmq.NewSink(url, "events", amqp.Config{})
	if err != nil {
		log.Print(err)
		return
	}
	defer sink.Close()
	source, err := rabbitmq.NewSource(url, "payments", amqp.Config{})
	if err != nil {
		log.Print(err)
		return
	}

	r := relay.New(store)
	r.Route("events", "order.*", sink)
	r.Receive("payments", source)
	log.Print(r.Run(context.Background()))
}
