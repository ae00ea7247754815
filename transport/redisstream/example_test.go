package redisstream_test

import (
	"context"
	"log"
	"os"

	"github.com/redis/go-redis/v9"

	"github.com/waybill/waybill/relay"
	"github.com/waybill/waybill/transport/redisstream"
)

var store relay.Store // from one of the packages under store/

func Example() {
	client := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR")})
	defer client.Close()
	sink, err := redisstream.NewSink(client, redisstream.WaitForReplicas(1))
	if err != nil {
		log.Print(err)
		return
	}
	source, err := redisstream.NewSource(client, "payments", "shop")
	if err != nil {
		log.Print(err)
		return
	}

	r := relay.New(store)
	r.Route("events", "order.*", sink)
	r.Receive("payments", source)
	log.Print(r.Run(context.Background()))
}
