package waybill_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/waybill/waybill"
)

type OrderPaid struct {
	Total int `json:"total"`
}

// store stands for one from a package under store/.
var store interface {
	Once(scope string, fn func(ctx context.Context, tx *sql.Tx, msg waybill.Message) error) waybill.SizedSink
}

func ExampleNewJSON() {
	msg, err := waybill.NewJSON("order.paid", "order-42", OrderPaid{Total: 1999})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(msg.Topic, msg.Key, msg.ContentType, string(msg.Payload))
	// Output: order.paid order-42 application/json {"total":1999}
}

func ExampleDecodeJSON() {
	_, err := waybill.DecodeJSON[OrderPaid](waybill.Message{Payload: []byte(`{"total": "19.99"}`)})
	fmt.Println(err)
	// Output: cannot decode the payload as waybill_test.OrderPaid: a JSON string in "total" does not fit int
}

func ExampleHandleJSON() {
	printReceipt := waybill.HandleJSON(func(_ context.Context, msg waybill.Message, paid OrderPaid) error {
		_, err := fmt.Println(msg.Key, "paid", paid.Total)
		return err
	})

	// It is a sink for a route, and can be called directly in a test.
	if err := printReceipt(context.Background(), waybill.Message{Key: "order-42", Payload: []byte(`{"total": 1999}`)}); err != nil {
		log.Fatal(err)
	}
	// Output: order-42 paid 1999
}

func ExampleHandleJSONTx() {
	book := store.Once("book-revenue", waybill.HandleJSONTx(
		func(ctx context.Context, tx *sql.Tx, msg waybill.Message, paid OrderPaid) error {
			_, err := tx.ExecContext(ctx, `INSERT INTO revenue (order_id, cents) VALUES (?, ?)`, msg.Key, paid.Total)
			return err
		}))
	_ = book // Give it to a relay's Route.
}
