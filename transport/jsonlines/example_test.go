package jsonlines_test

import (
	"context"
	"os"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/transport/jsonlines"
)

func ExampleNewSink() {
	noon := time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)
	jsonlines.NewSink(os.Stdout).Send(context.Background(), []waybill.Message{
		{ID: "1", Topic: "order.paid", Key: "order-42", CreatedAt: noon, Payload: []byte(`{"total": 1999}`)},
		{ID: "2", Topic: "order.scanned", Source: "shop", CreatedAt: noon, Payload: []byte{0xff}},
	})
	// Output:
	// {"id":"1","topic":"order.paid","key":"order-42","created_at":"2026-03-01T12:00:00Z","payload":"{\"total\": 1999}"}
	// {"id":"2","topic":"order.scanned","source":"shop","created_at":"2026-03-01T12:00:00Z","payload_base64":"/w=="}
}
