package waybill_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/transport/jsonlines"
)

// source stands for one from a package under transport/.
var source waybill.Source

func ExampleSource() {
	ctx := context.Background()
	err := source.Receive(ctx, waybill.HandlerFunc(func(_ context.Context, msg waybill.Message) error {
		_, err := fmt.Println(msg.Topic, msg.Key)
		return err
	}))
	log.Print(err)
}

// logged wraps a sink. Embedding a SizedSink, not a Sink, passes its Capacity on.
type logged struct{ waybill.SizedSink }

func (l logged) Send(ctx context.Context, batch []waybill.Message) []waybill.Result {
	log.Printf("sending %d messages", len(batch))
	return l.SizedSink.Send(ctx, batch)
}

func ExampleSizedSink() {
	sink := logged{jsonlines.NewSink(os.Stdout)}
	fmt.Printf("%+v\n", sink.Capacity())
	// Output: {Batch:1000 Calls:2}
}
