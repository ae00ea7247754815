package sqlitestore

import (
	"context"
	"errors"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// mover needs no state between moves: with one writer, rows commit in the order
// of their numbers, and deleted rows are gone at once.
type mover struct {
	conn storage.Conn
}

func (mover) Waiting(limit int64) query.SQL {
	return storage.FirstWaiting(dialect{}, dialect{}.Outbox(), limit)
}

// LookUp uses CROSS JOIN, which fixes the order of the tables.
func (mover) LookUp(rows query.SQL, numbers, places []int64) query.SQL {
	return query.Bind(`(SELECT json_extract(value, '$[0]') AS number, json_extract(value, '$[1]') AS place FROM json_each(@pairs)) AS given
		CROSS JOIN (@rows) AS l ON l.n = given.number`, query.Args{"pairs": storage.JSONPairs(numbers, places), "rows": rows})
}

func (mover) Removed([]int64, bool) {}

func (mover) Close() {}

func (m mover) Move(ctx context.Context, move storage.Move) (storage.Moved, error) {
	moved, waiting, err := storage.PollOutbox(ctx, m.conn, now, query.New(`{waybill_outbox}`), move)
	if err == nil && waiting {
		err = m.conn.Transact(ctx, func(tx query.Querier) error { return moveRows(ctx, tx, move, &moved) })
	}
	return moved, err
}

func moveRows(ctx context.Context, tx query.Querier, move storage.Move, moved *storage.Moved) error {
	last, more, err := chooseLast(ctx, tx, move)
	if err != nil {
		return err
	}
	// One reading of the clock, so that each row is either delayed or not.
	clock, err := query.ScanInt(ctx, tx, query.Bind(`SELECT @now`, query.Args{"now": now}))
	if err != nil {
		return err
	}
	_, err = query.ScanOne(ctx, tx, query.Bind(`
		SELECT EXISTS (SELECT 1 FROM {waybill_scheduled} WHERE deliver_at <= @now) OR EXISTS (
			SELECT 1 FROM {waybill_outbox} WHERE n <= @last
				AND (deliver_at IS NOT NULL AND @deliver_at BETWEEN @created_at + 1 AND @now OR @is_command))`,
		query.Args{
			"now": clock, "last": last, "deliver_at": deliverAt, "created_at": microseconds("created_at"), "is_command": storage.IsTimerCommand(dialect{}),
		}), &moved.Due)
	if err != nil || moved.Due {
		return err
	}
	moved.More = more
	logged, err := tx.Exec(ctx, query.Bind(`
		INSERT INTO {waybill_log} (position, stamp, logged_at, `+storage.MessageColumns+`)
		SELECT @head + rank, @stamp, @now, @message FROM (
			SELECT n, row_number() OVER (ORDER BY n) AS rank FROM {waybill_outbox} WHERE n <= @last AND coalesce(@deliver_at <= @now, true)
		) JOIN {waybill_outbox} USING (n)`,
		query.Args{"head": move.From.Position, "stamp": move.Stamp, "now": clock, "message": messageValues, "last": last, "deliver_at": deliverAt}))
	if err != nil {
		return err
	}
	if moved.Head, err = storage.AdvanceHead(ctx, tx, dialect{}, move, logged); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, query.Bind(`
		INSERT INTO {waybill_scheduled} (deliver_at, `+storage.MessageColumns+`)
		SELECT @deliver_at, @message FROM {waybill_outbox} WHERE n <= @last AND @deliver_at > @now ORDER BY n`,
		query.Args{"deliver_at": deliverAt, "message": messageValues, "last": last, "now": clock}))
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, query.Bind(`DELETE FROM {waybill_outbox} WHERE n <= @last`, query.Args{"last": last}))
	return err
}

// chooseLast returns the last row of the next move. It stops reading at the byte
// limit, because measuring a text payload means loading it.
func chooseLast(ctx context.Context, tx query.Querier, move storage.Move) (last int64, more bool, err error) {
	var rows, bytes int64
	err = tx.Query(ctx, query.Bind(`SELECT n, `+rowSize+` FROM {waybill_outbox} ORDER BY n LIMIT @rows`, query.Args{"rows": move.Rows()}),
		func(row query.Row) error {
			var size int64
			if err := row.Scan(&last, &size); err != nil {
				return err
			}
			rows, bytes = rows+1, bytes+size
			if rows == move.Rows() || bytes >= move.Bytes() {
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
