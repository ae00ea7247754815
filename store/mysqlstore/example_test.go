package mysqlstore_test

import (
	"context"
	"database/sql"
	"log"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/store/mysqlstore"
)

func Example() {
	ctx := context.Background()
	db, err := sql.Open("mysql", "app:secret@tcp(localhost:3306)/shop")
	check(err)
	defer db.Close()
	check(mysqlstore.Migrate(ctx, db))
	store, err := mysqlstore.Open(ctx, db)
	check(err)

	check(store.Transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `UPDATE orders SET paid = true WHERE id = 42`); err != nil {
			return err
		}
		return store.Enqueue(ctx, tx, waybill.Message{Topic: "order.paid", Key: "order-42"})
	}))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
