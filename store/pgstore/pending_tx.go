package pgstore

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// pendingTx is a transaction whose BEGIN is sent with its first statement, which saves a round
// trip. Until then its Tx is nil, so that statement must come from a [querier].
type pendingTx struct {
	pgx.Tx
	conn    *pgxpool.Conn
	options pgx.TxOptions
	// settings, if set, is a statement that follows the BEGIN.
	settings string
	// prepares means that routine statements are prepared.
	prepares bool
}

// runPending is pgx.BeginFunc with a [pendingTx].
func runPending(ctx context.Context, pool *pgxpool.Pool, fn func(*pendingTx) error) error {
	return pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		tx := &pendingTx{conn: conn}
		defer func() {
			if tx.Tx != nil {
				_ = tx.Rollback(ctx) // This does nothing after a commit.
			}
		}()
		if err := fn(tx); err != nil || tx.Tx == nil {
			return err
		}
		return tx.Commit(ctx)
	})
}

// notBegun returns the runner as a pendingTx if it is one that has had no statement.
func notBegun(r runner) (*pendingTx, bool) {
	tx, ok := r.(*pendingTx)
	return tx, ok && tx.Tx == nil
}

// beginWith sends the BEGIN and the first statement.
func (tx *pendingTx) beginWith(ctx context.Context, text string, args []any, read func(pgx.Rows) error) error {
	var batch pgx.Batch
	if batch.BeginTx(tx.options); tx.settings != "" {
		batch.Queue(tx.settings)
	}
	batch.Queue(text, args...).Query(read)
	results := tx.conn.SendBatch(ctx, &batch)
	tx.Tx = results.Tx()
	return results.Close()
}
