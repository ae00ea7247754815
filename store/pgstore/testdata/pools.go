package pools

import (
	"context"
	"database/sql"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/store/pgstore"
)

func withPgx(ctx context.Context, store *pgstore.Store, tx pgx.Tx, pool *pgxpool.Pool, pooled *pgxpool.Conn, conn *pgx.Conn) {
	store.Enqueue(ctx, tx)
	store.Enqueue(ctx, pool)   // refused
	store.Enqueue(ctx, pooled) // refused
	store.Enqueue(ctx, conn)   // refused
	store.Claim(ctx, tx, "scope", waybill.Message{})
	store.Claim(ctx, pool, "scope", waybill.Message{}) // refused
}

func withSQL(ctx context.Context, store *pgstore.SQLStore, tx *sql.Tx, db *sql.DB, conn *sql.Conn) {
	store.Enqueue(ctx, tx)
	store.Enqueue(ctx, db)   // refused
	store.Enqueue(ctx, conn) // refused
	store.Claim(ctx, tx, "scope", waybill.Message{})
	store.Claim(ctx, db, "scope", waybill.Message{}) // refused
}
