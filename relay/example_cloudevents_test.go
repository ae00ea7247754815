package relay_test

import "github.com/waybill/waybill/relay"

func ExampleCloudEvents() {
	r := relay.New(store)
	r.Route("events", "order.*", sink, relay.CloudEvents("https://example.com/shop"))
}
