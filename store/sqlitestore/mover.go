package sqlitestore

import (
	"context"
	"errors"

	"github.com/waybill/waybill/internal/storage"
)

// mover needs no memory between moves: with one writer, rows commit in the order
// of their numbers, and deleted rows are gone at once.
type mover struct {
	conn storage.Conn
}

func (m mover) Move(ctx context.Context, move storage.Move) (storage.Moved, error) {
	return storage.MoveIfWaiting(ctx, m.conn, dialect{}.Now(), move, moveRows)
}

func moveRows(ctx context.Context, tx storage.Querier, move storage.Move, moved *storage.Moved) error {
	last, more, err := chooseLast(ctx, tx)
	if err != nil {
		return err
	}
	moved.More = more
	// One reading of the clock, so that each row is either delayed or not.
	var now int64
	if _, err := storage.ScanOne(ctx, tx, storage.Q(`SELECT ?`, dialect{}.Now()), &now); err != nil {
		return err
	}
	deliverAt := microseconds("deliver_at")
	message := messageValues()
	logged, err := tx.Exec(ctx, storage.Q(`
		INSERT INTO waybill_log (position, stamp, logged_at, `+storage.MessageColumns+`)
		SELECT ? + rank, ?, ?, ? FROM (
			SELECT n, row_number() OVER (ORDER BY n) AS rank FROM waybill_outbox WHERE n <= ? AND coalesce(? <= ?, true)
		) JOIN waybill_outbox USING (n)`,
		move.From.Position, move.Stamp, now, message, last, deliverAt, now))
	if err != nil {
		return err
	}
	if moved.Head, err = storage.AdvanceHead(ctx, tx, move, logged); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, storage.Q(`
		INSERT INTO waybill_scheduled (deliver_at, `+storage.MessageColumns+`)
		SELECT ?, ? FROM waybill_outbox WHERE n <= ? AND ? > ? ORDER BY n`, deliverAt, message, last, deliverAt, now))
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, storage.Q(`DELETE FROM waybill_outbox WHERE n <= ?`, last))
	return err
}

// chooseLast returns the last row of the next move. It stops reading at the byte
// limit, because measuring a text payload means loading it.
func chooseLast(ctx context.Context, tx storage.Querier) (last int64, more bool, err error) {
	var rows, bytes int64
	err = tx.Query(ctx, storage.Q(`SELECT n, `+rowSize+` FROM waybill_outbox ORDER BY n LIMIT ?`, storage.MoveRows),
		func(row storage.Row) error {
			var size int64
			if err := row.Scan(&last, &size); err != nil {
				return err
			}
			rows, bytes = rows+1, bytes+size
			if rows == storage.MoveRows || bytes >= storage.MoveBytes {
				return errBatchFull
			}
			return nil
		})
	if errors.Is(err, errBatchFull) {
		return last, true, nil
	}
	return last, false, err
}

var errBatchFull = errors.New("the batch is full")
