// Hello is the program of docs/getting-started.md. It keeps shop.db in the working directory.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"os/signal"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/relay"
	"github.com/waybill/waybill/store/sqlitestore"
)

type orderPaid struct {
	Total int `json:"total"`
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	db, err := sqlitestore.OpenDB("shop.db")
	if err != nil {
		return err
	}
	defer db.Close()
	if err := sqlitestore.Migrate(ctx, db); err != nil {
		return err
	}
	store, err := sqlitestore.Open(ctx, db)
	if err != nil {
		return err
	}

	_, err = db.ExecContext(ctx, `
		CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, total INTEGER);
		CREATE TABLE IF NOT EXISTS revenue (order_key TEXT, cents INTEGER)`)
	if err != nil {
		return err
	}
	if err := payOrder(ctx, store, 1999); err != nil {
		return err
	}

	r := relay.New(store)
	r.Route("revenue", "order.paid", store.Once("book-revenue", waybill.HandleJSONTx(bookRevenue)))
	return r.Run(ctx)
}

func payOrder(ctx context.Context, store *sqlitestore.Store, total int) error {
	return store.Transact(ctx, func(tx *sql.Tx) error {
		var id int
		if err := tx.QueryRowContext(ctx, `INSERT INTO orders (total) VALUES (?) RETURNING id`, total).Scan(&id); err != nil {
			return err
		}
		msg, err := waybill.NewJSON("order.paid", fmt.Sprint("order-", id), orderPaid{Total: total})
		if err != nil {
			return err
		}
		return store.Enqueue(ctx, tx, msg)
	})
}

func bookRevenue(ctx context.Context, tx *sql.Tx, msg waybill.Message, paid orderPaid) error {
	fmt.Println("booking", paid.Total, "for", msg.Key)
	_, err := tx.ExecContext(ctx, `INSERT INTO revenue (order_key, cents) VALUES (?, ?)`, msg.Key, paid.Total)
	return err
}
