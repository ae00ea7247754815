package pgstore_test

import (
	"context"
	"log"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/store/pgstore"
)

func ExampleStore_Queue() {
	var (
		ctx   = context.Background()
		pool  *pgxpool.Pool
		store *pgstore.Store // from Open
	)

	var batch pgx.Batch
	batch.Queue(`UPDATE orders SET paid = true WHERE id = 42`)
	if err := store.Queue(ctx, &batch, waybill.Message{Topic: "order.paid", Key: "order-42"}); err != nil {
		log.Fatal(err)
	}
	if err := pool.SendBatch(ctx, &batch).Close(); err != nil {
		log.Fatal(err)
	}
}
