package mysqlstore

import (
	"context"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// mover reads which rows have committed, in one snapshot and without locks, and then
// touches those rows alone. So it never waits for a writer, nor a writer for it.
type mover struct {
	conn storage.Conn
	// floor is raised while polls are slow, and dropped once a read of the whole outbox is quick.
	floor floor
	// tail is the number after the highest in the latest move, or zero if that moved nothing.
	tail int64
	// The floor is not raised until the tail has reached raiseAt, and the time raiseAfter.
	raiseAt    int64
	raiseAfter time.Time
	// pollTook is the time of the latest poll, which is slow if it exceeds slowRead.
	pollTook, slowRead time.Duration
	sweeper            storage.Sweeper
}

func newMover(conn storage.Conn) *mover {
	return &mover{conn: conn, raiseAt: floorStep, slowRead: slowRead, sweeper: storage.Sweeper{MaxInterval: maxSweepInterval}}
}

func (m *mover) Waiting(limit int64) query.SQL {
	return storage.FirstWaiting(dialect{}, outboxColumns(m.floor.rows()), limit)
}

func (*mover) LookUp(rows query.SQL, numbers, places []int64) query.SQL {
	return query.Bind(`JSON_TABLE(@pairs, '$[*]' COLUMNS (number BIGINT PATH '$[0]', place BIGINT PATH '$[1]')) AS given
		STRAIGHT_JOIN (@rows) AS l ON l.n = given.number`, query.Args{"pairs": storage.JSONPairs(numbers, places), "rows": rows})
}

func (m *mover) Removed(numbers []int64, _ bool) {
	if len(numbers) > 0 {
		m.tail = slices.Max(numbers) + 1
	}
}

func (m *mover) Close() { m.sweeper.Stop() }

// batch is the row numbers of one move.
type batch struct {
	ready, delayed []int64
	full, due      bool
}

func (m *mover) Move(ctx context.Context, move storage.Move) (storage.Moved, error) {
	m.adjustFloor(ctx)
	began := time.Now()
	moved, waiting, err := storage.PollOutbox(ctx, m.conn, now, m.floor.rows(), move)
	if m.pollTook = time.Since(began); err == nil && waiting {
		err = m.conn.Transact(ctx, func(tx query.Querier) error { return m.moveRows(ctx, tx, move, &moved) })
	}
	return moved, err
}

func (m *mover) moveRows(ctx context.Context, tx query.Querier, move storage.Move, moved *storage.Moved) error {
	// An erasure also locks the row of waybill_head, so it cannot delete a message after this
	// move has selected it and before it is copied.
	if _, err := query.ScanOne(ctx, tx, query.New(`SELECT 1 FROM {waybill_head} FOR UPDATE`), new(int)); err != nil {
		return err
	}
	rows, err := choose(ctx, tx, m.floor.rows(), move)
	if moved.Due = rows.due; err != nil || rows.due {
		return err
	}
	moved.More = rows.full
	// If the move fails, the mover is not used again.
	m.Removed(slices.Concat(rows.ready, rows.delayed), !rows.full)
	if moved.Head, err = storage.AdvanceHead(ctx, tx, dialect{}, move, int64(len(rows.ready))); err != nil {
		return err
	}
	err = moveTo(ctx, tx, rows.ready, query.Bind(`{waybill_log} (position, stamp, logged_at, `+storage.MessageColumns+`)
		SELECT @head + given.place, @stamp, @now`, query.Args{"head": move.From.Position, "stamp": move.Stamp, "now": now}))
	if err != nil {
		return err
	}
	return moveTo(ctx, tx, rows.delayed, query.New(`{waybill_scheduled} (deliver_at, `+storage.MessageColumns+`) SELECT `+deliverAt))
}

// choose reads the next batch. A row that is newer than the statement's clock counts as due,
// because a delayed message may have fallen due between the two.
func choose(ctx context.Context, tx query.Querier, outbox query.SQL, move storage.Move) (rows batch, err error) {
	var count, bytes int64
	err = tx.Query(ctx, query.Bind(`
		SELECT n, size, coalesce(`+deliverAt+` > @now, false),
			coalesce(`+deliverAt+` BETWEEN created_micros + 1 AND @now OR source = '' AND created_micros > @now
				OR (SELECT min(s.deliver_at) FROM {waybill_scheduled} AS s) <= @now OR @is_command, false)
		FROM @outbox ORDER BY n LIMIT @rows`,
		query.Args{"outbox": outbox, "now": now, "rows": move.Rows(), "is_command": storage.IsTimerCommand(dialect{})}),
		func(row query.Row) error {
			var (
				n, size      int64
				delayed, due bool
			)
			if err := row.Scan(&n, &size, &delayed, &due); err != nil || rows.full {
				return err
			}
			if delayed {
				rows.delayed = append(rows.delayed, n)
			} else {
				rows.ready = append(rows.ready, n)
			}
			count, bytes = count+1, bytes+size
			rows.full, rows.due = count == move.Rows() || bytes >= move.Bytes(), rows.due || due
			return nil
		})
	return rows, err
}

// moveTo copies the numbered rows, in order, with an INSERT … SELECT, and then deletes them.
// The argument into is the start of that statement: the target table, its columns, and the
// selected values that precede the message's columns.
func moveTo(ctx context.Context, tx query.Querier, numbers []int64, into query.SQL) error {
	if len(numbers) == 0 {
		return nil
	}
	chosen := query.New(`JSON_TABLE('[` + list(numbers) + `]', '$[*]' COLUMNS (place FOR ORDINALITY, number BIGINT PATH '$')) AS given
		STRAIGHT_JOIN {waybill_outbox} AS l FORCE INDEX (PRIMARY) ON l.n = given.number`)
	if _, err := tx.Exec(ctx, query.Bind(`INSERT INTO @into, `+messageValues+` FROM @chosen`, query.Args{"into": into, "chosen": chosen})); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, query.Bind(`DELETE l FROM @chosen`, query.Args{"chosen": chosen}))
	return err
}
