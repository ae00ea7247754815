package awssqs_test

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/waybill/waybill/relay"
	"github.com/waybill/waybill/transport/awssqs"
)

var (
	awsConfig aws.Config // from config.LoadDefaultConfig
	store     relay.Store
)

func Example() {
	client := sqs.NewFromConfig(awsConfig)

	r := relay.New(store)
	r.Route("orders", "order.*", awssqs.NewSink(client, "orders.fifo"))
	r.Receive("accounts", awssqs.NewSource(client, "accounts.fifo"))
	if err := r.Run(context.Background()); err != nil {
		panic(err)
	}
}
