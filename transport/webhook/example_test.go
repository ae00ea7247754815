package webhook_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/transport/webhook"
)

func ExampleNewSink() {
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		header := r.Header.Get
		fmt.Println(r.Method, header("webhook-id"), header("waybill-topic"), header("waybill-key"), header("Content-Type"))
	}))
	defer receiver.Close()

	sink, err := webhook.NewSink(receiver.URL + "/orders")
	if err != nil {
		fmt.Println(err)
		return
	}
	sink.Send(context.Background(), []waybill.Message{
		{ID: "1", Topic: "order.paid", Key: "order-42", Payload: []byte(`{"total": 1999}`)},
		{ID: "2", Topic: "order.scanned", Key: "order-43", Payload: []byte{0xff}},
	})
	// Output:
	// POST 1 order.paid order-42 application/json
	// POST 2 order.scanned order-43 application/octet-stream
}

func ExampleSecrets() {
	const (
		oldSecret = "whsec_b2xkIG9sZCBvbGQgb2xkIG9sZCBvbGQgb2xkIG9sZA=="
		newSecret = "whsec_bmV3IG5ldyBuZXcgbmV3IG5ldyBuZXcgbmV3IG5ldw=="
	)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		fmt.Println(len(strings.Fields(r.Header.Get("webhook-signature"))), "signatures for", r.Header.Get("X-Tenant"))
	}))
	defer receiver.Close()

	sink, err := webhook.NewSink(receiver.URL,
		webhook.Secrets(newSecret, oldSecret),
		webhook.Header("X-Tenant", "acme"),
	)
	if err != nil {
		fmt.Println(err)
		return
	}
	sink.Send(context.Background(), []waybill.Message{{ID: "1", Topic: "order.paid", Payload: []byte(`{}`)}})
	// Output: 2 signatures for acme
}
