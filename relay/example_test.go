package relay_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/relay"
	"github.com/waybill/waybill/store/sqlitestore"
)

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	dir, err := os.MkdirTemp("", "shop")
	check(err)
	defer os.RemoveAll(dir)

	db, err := sqlitestore.OpenDB(filepath.Join(dir, "shop.db"))
	check(err)
	defer db.Close()
	check(sqlitestore.Migrate(ctx, db))
	store, err := sqlitestore.Open(ctx, db)
	check(err)

	check(store.Transact(ctx, func(tx *sql.Tx) error {
		return store.Enqueue(ctx, tx, waybill.Message{Topic: "order.paid", Key: "order-42", Payload: []byte(`{"total": 1999}`)})
	}))

	r := relay.New(store, relay.Logger(slog.New(slog.DiscardHandler)))
	r.Route("receipts", "order.*", waybill.HandlerFunc(func(_ context.Context, msg waybill.Message) error {
		fmt.Println(msg.Topic, msg.Key, string(msg.Payload))
		stop()
		return nil
	}))
	check(r.Run(ctx))
	// Output: order.paid order-42 {"total": 1999}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
