package relay_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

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

// These stand for a store from a package under store/, and the two ends of a transport.
var (
	store  *sqlitestore.Store
	sink   waybill.Sink
	source waybill.Source
)

func ExampleRelay_Run() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	r := relay.New(store)
	r.Route("events", "order.*", sink, relay.Topics("refund.*"), relay.FromOldest())
	if err := r.Run(ctx); err != nil {
		log.Print(err)
	}
}

type Order struct{ Address string }

func ExampleRelay_Route() {
	ship := waybill.HandleJSON(func(ctx context.Context, msg waybill.Message, order Order) error {
		return bookCourier(ctx, msg.ID, order.Address)
	})

	r := relay.New(store)
	r.Route("shipping", "order.paid", ship, relay.MaxAttempts(10), relay.Backoff(time.Second, time.Hour))
	check(r.Run(context.Background()))
}

func bookCourier(_ context.Context, reference, address string) error {
	_, err := fmt.Println("booking", reference, "to", address)
	return err
}

func ExampleRelay_Receive() {
	grant := store.Once("welcome-credit", func(ctx context.Context, tx *sql.Tx, msg waybill.Message) error {
		if _, err := tx.ExecContext(ctx, `UPDATE accounts SET credit = credit + 500 WHERE name = ?`, msg.Key); err != nil {
			return err
		}
		return store.Enqueue(ctx, tx, waybill.Message{Topic: "credit.granted", Key: msg.Key})
	})

	r := relay.New(store)
	r.Receive("accounts", source)
	r.Route("credit", "account.created", grant, relay.Source("accounts"))
	check(r.Run(context.Background()))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
