package pgstore

import (
	"context"
	"slices"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// A plain move is the usual case, and takes the server less time than [moveStatement]: the messages
// are small, none is delayed or a command, and no timer is due. Otherwise it moves nothing. A short
// one returns its rows for the routes, and a bulk one is for more.
const (
	// The server sends a result before it commits. That of a short move must fit in the socket's
	// buffers, or a frozen client would keep the head locked.
	shortMoveRows  = 64
	shortMoveBytes = 20 << 10
	// The rows pass through a WITH query, where each can take over twice its width. This keeps
	// them within the default work_mem.
	bulkMoveBytes = 1280 << 10
	rowWidth      = rowSize + ` + octet_length(concat(source, id, topic, message_key, content_type))`
	// generalMovesAfterRefusal keeps a flow of timers or large messages from paying for the attempts.
	generalMovesAfterRefusal = 16
)

// plainMove is the WITH clause of a plain move, and the INSERT that must follow it.
func plainMove(move storage.Move, headAddress string, spans query.SQL, maxRows, maxBytes int64) (with, insert query.SQL) {
	limit := query.Numbers([]int64{maxRows})
	with = query.Bind(`
		WITH waiting AS (
			SELECT array_agg(n ORDER BY n) AS numbers, sum(width) AS width, @until_due AS due_in FROM (
				SELECT o.* FROM @spans, LATERAL (
					SELECT n, `+rowWidth+` AS width, deliver_at IS NOT NULL OR `+storage.HasCommandTopic+` OR `+datedAhead+` AS special
					FROM {waybill_outbox} WHERE n BETWEEN span.low AND span.high ORDER BY n LIMIT `+limit+`) AS o
				ORDER BY n LIMIT `+limit+`) AS o
			HAVING sum(width) <= `+query.Numbers([]int64{maxBytes})+` AND NOT bool_or(special)
		), head AS (
			UPDATE {waybill_head} AS h SET position = position + cardinality(numbers), stamp = @stamp FROM waiting
			WHERE @is_current AND CASE WHEN due_in <= 0 THEN false ELSE `+skipFlush+` END
			RETURNING h.position, h.ctid::text AS address, numbers, width, due_in
		), moved AS (
			DELETE FROM {waybill_outbox} WHERE n = ANY ((SELECT numbers FROM head)::bigint[]) RETURNING n, @message
		)`,
		query.Args{"spans": spans, "stamp": move.Stamp, "is_current": currentHead(move, headAddress), "until_due": untilDue, "message": messageValues})
	// The function width_bucket finds a number's place in the sorted array.
	return with, query.Bind(`
		INSERT INTO {waybill_log} AS l (position, stamp, logged_at, `+storage.MessageColumns+`)
		SELECT @old_position::bigint + width_bucket(n, (SELECT numbers FROM head)), @stamp, (SELECT @now), `+storage.MessageColumns+` FROM moved`,
		query.Args{"old_position": move.From.Position, "stamp": move.Stamp, "now": now})
}

// shortMoveStatement returns a row for each message that it has moved.
func shortMoveStatement(move storage.Move, headAddress string, spans query.SQL) query.SQL {
	var forReader query.SQL
	if move.Reader != nil {
		forReader = query.Bind(`, @columns`, query.Args{"columns": move.Reader.Columns()})
	}
	with, insert := plainMove(move, headAddress, spans, shortMoveRows, shortMoveBytes)
	return query.Bind(`@with @insert RETURNING (SELECT numbers FROM head)[l.position - @old_position],
			(SELECT position FROM head), (SELECT address FROM head), (SELECT due_in FROM head) @for_reader`,
		query.Args{"with": with, "insert": insert, "old_position": move.From.Position, "for_reader": forReader}).Routine()
}

// bulkMoveStatement returns one row if it has moved anything.
func bulkMoveStatement(move storage.Move, headAddress string, spans query.SQL) query.SQL {
	with, insert := plainMove(move, headAddress, spans, storage.MoveRows, bulkMoveBytes)
	return query.Bind(`@with, logged AS (@insert) SELECT numbers, width, position, address, due_in FROM head`,
		query.Args{"with": with, "insert": insert}).Routine()
}

// plainResult is what a plain move returns. It has no numbers if no row was moved.
type plainResult struct {
	storage.Moved
	numbers []int64
	address string
}

// moveShort also returns no numbers if all its rows were erased while it waited for the head. The
// head has then changed, so the next statement is fenced off.
func (m *mover) moveShort(ctx context.Context, move storage.Move) (r plainResult, err error) {
	var n int64
	fields := []any{&n, &r.Head.Position, &r.address, dueTime{&r.Moved}}
	if r.Read = move.Reader != nil; r.Read {
		fields = append(fields, move.Reader.Fields()...)
	}
	err = m.conn.Query(ctx, shortMoveStatement(move, m.headAddress, spansToRead(&m.hint)), func(row query.Row) error {
		err := row.Scan(fields...)
		if r.numbers = append(r.numbers, n); r.Read {
			move.Reader.Keep()
		}
		return err
	})
	slices.Sort(r.numbers)
	r.More = r.Head.Position-move.From.Position == shortMoveRows
	m.bulk = r.More
	return r, err
}

func (m *mover) moveBulk(ctx context.Context, move storage.Move) (r plainResult, err error) {
	var width int64
	_, err = query.ScanOne(ctx, m.conn, bulkMoveStatement(move, m.headAddress, spansToRead(&m.hint)),
		&r.numbers, &width, &r.Head.Position, &r.address, dueTime{&r.Moved})
	r.More = len(r.numbers) == storage.MoveRows
	// The margin keeps a load near the limit from being refused every other time.
	m.bulk = len(r.numbers) > shortMoveRows*3/4 || width > shortMoveBytes*3/4
	return r, err
}

// movePlain reports false if rows are waiting that only the general move can take.
func (m *mover) movePlain(ctx context.Context, move storage.Move) (moved storage.Moved, done bool, err error) {
	attempts := []func(context.Context, storage.Move) (plainResult, error){m.moveShort, m.moveBulk}
	if m.bulk {
		attempts = attempts[1:]
	}
	for _, attempt := range attempts {
		r, err := attempt(ctx, move)
		if err != nil {
			return moved, true, err
		}
		if len(r.numbers) > 0 {
			m.record(runsOf(r.numbers), !r.More)
			m.idle, m.headAddress, r.Head.Stamp = false, r.address, move.Stamp
			return r.Moved, true, nil
		}
		if moved, err = m.poll(ctx, move); err != nil || m.idle {
			return moved, true, err
		}
	}
	return moved, false, nil
}
