package pgstore

import (
	"context"
	"slices"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// A plain move is the usual case, and takes the server less time than [moveStatement]: the messages
// are small, none is delayed or a command, and no timer is due. Otherwise it moves nothing. A short
// one returns its rows for the routes, and a bulk one is for a backlog.
const (
	shortMoveRows = 256
	// The rows pass through a WITH query, where each can take over twice its width. These bounds keep
	// that within the default work_mem.
	shortMoveBytes = 256 << 10
	bulkMoveBytes  = 1280 << 10
	rowWidth       = rowSize + ` + octet_length(concat(source, id, topic, message_key, content_type))`
	// generalMovesAfterRefusal keeps a flow of timers or large messages from paying for two statements.
	generalMovesAfterRefusal = 16
)

// plainMove is the WITH clause of a plain move, and the INSERT that must follow it.
func plainMove(move storage.Move, headAddress string, spans query.SQL, maxRows, maxBytes int64) (with, insert query.SQL) {
	limit := query.Numbers([]int64{maxRows})
	with = query.Bind(`
		WITH waiting AS (
			SELECT array_agg(n ORDER BY n) AS numbers, @until_due AS due_in FROM (
				SELECT o.* FROM @spans, LATERAL (
					SELECT n, `+rowWidth+` AS width, deliver_at IS NOT NULL OR `+storage.HasCommandTopic+` OR `+datedAhead+` AS special
					FROM {waybill_outbox} WHERE n BETWEEN span.low AND span.high ORDER BY n LIMIT `+limit+`) AS o
				ORDER BY n LIMIT `+limit+`) AS o
			HAVING sum(width) <= `+query.Numbers([]int64{maxBytes})+` AND NOT bool_or(special)
		), head AS (
			UPDATE {waybill_head} AS h SET position = position + cardinality(numbers), stamp = @stamp FROM waiting
			WHERE @is_current AND CASE WHEN due_in <= 0 THEN false ELSE `+skipFlush+` END
			RETURNING h.position, h.ctid::text AS address, numbers, due_in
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
	return query.Bind(`@with, logged AS (@insert) SELECT numbers, position, address, due_in FROM head`,
		query.Args{"with": with, "insert": insert}).Routine()
}

// movePlain returns the old head if no row was moved. The real one has then changed only if all
// the rows were erased while a short move waited for its lock, and the next statement is fenced off.
func (m *mover) movePlain(ctx context.Context, move storage.Move) (moved storage.Moved, err error) {
	var (
		numbers     []int64
		n, position int64
		address     string
	)
	spans, maxRows := spansToRead(&m.hint), storage.MoveRows
	if m.backlog {
		_, err = query.ScanOne(ctx, m.conn, bulkMoveStatement(move, m.headAddress, spans), &numbers, &position, &address, dueTime{&moved})
	} else {
		fields := []any{&n, &position, &address, dueTime{&moved}}
		if maxRows, moved.Read = shortMoveRows, move.Reader != nil; moved.Read {
			fields = append(fields, move.Reader.Fields()...)
		}
		err = m.conn.Query(ctx, shortMoveStatement(move, m.headAddress, spans), func(row query.Row) error {
			err := row.Scan(fields...)
			if numbers = append(numbers, n); moved.Read {
				move.Reader.Keep()
			}
			return err
		})
	}
	if err != nil || len(numbers) == 0 {
		return storage.Moved{Head: move.From}, err
	}
	slices.Sort(numbers)
	// An erased row is counted in the position, but a short move does not return it.
	count := position - move.From.Position
	moved.Head, moved.More = storage.Mark{Position: position, Stamp: move.Stamp}, count == int64(maxRows)
	m.record(runsOf(numbers), !moved.More)
	m.idle, m.headAddress, m.backlog = false, address, count >= shortMoveRows
	return moved, nil
}
