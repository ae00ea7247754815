package pgstore

import "github.com/waybill/waybill/internal/storage"

// currentHead is true for the row of waybill_head unless the sequencer has been fenced
// off, or the row has left the given address.
func currentHead(move storage.Move, address string) storage.SQL {
	fence := storage.Q(`token = ? AND stamp = ?`, move.Token, move.From.Stamp)
	if address == "" {
		return fence
	}
	return storage.Q(`ctid = ?::text::tid AND ?`, address, fence)
}

// pollStatement tells whether the spans are empty and when a delayed message is
// due. It returns no row to a sequencer that has been fenced off.
func pollStatement(move storage.Move, headAddress string, spans []span) storage.SQL {
	return storage.Q(`
		SELECT NOT EXISTS (SELECT FROM ?, LATERAL (
				SELECT FROM waybill_outbox WHERE n BETWEEN span.low AND span.high ORDER BY n LIMIT 1) AS o),
			?
		FROM waybill_head WHERE ?`,
		spanRows(spans), untilDue(), currentHead(move, headAddress)).Routinely()
}

// untilDue is the microseconds until the first delayed message is due, or NULL.
func untilDue() storage.SQL {
	return storage.Q(`(SELECT min(deliver_at) FROM waybill_scheduled) - ?`, dialect{}.Now())
}

// moveStatement is the whole move. It is one statement, so that gaps and tail are
// read in one snapshot (a later message can then never be seen without an earlier
// one of its key), and so that a frozen client holds no lock.
func moveStatement(move storage.Move, headAddress string, spans []span) storage.SQL {
	const delayed = `coalesce(deliver_at > statement_timestamp(), false)`
	message, current := messageValues(), currentHead(move, headAddress)
	now := dialect{}.Now()
	return storage.Q(`
		WITH waiting AS (
			SELECT o.* FROM ?, LATERAL (
				SELECT n, `+rowSize+` AS size, `+delayed+` AS delayed FROM waybill_outbox
				WHERE n BETWEEN span.low AND span.high ORDER BY n LIMIT ?) AS o
			ORDER BY n LIMIT ?
		), picked AS (
			SELECT * FROM (
				SELECT n, delayed, row_number() OVER w AS rank, sum(size) OVER w - size AS bytes_before
				FROM waiting WINDOW w AS (ORDER BY n ROWS UNBOUNDED PRECEDING)
			) AS sized WHERE bytes_before < ?
		), head AS (
			UPDATE waybill_head SET position = position + (SELECT count(*) FROM picked WHERE NOT delayed), stamp = ?
			WHERE ? AND EXISTS (SELECT FROM picked) RETURNING position, stamp, ctid
		), moved AS (
			DELETE FROM waybill_outbox WHERE n = ANY (ARRAY(SELECT n FROM picked)) AND EXISTS (SELECT FROM head) RETURNING *
		), logged AS (
			INSERT INTO waybill_log (position, stamp, logged_at, `+storage.MessageColumns+`)
			SELECT ? + row_number() OVER (ORDER BY n), ?, (SELECT ?), ? FROM moved WHERE NOT `+delayed+`
		), scheduled AS (
			INSERT INTO waybill_scheduled (deliver_at, `+storage.MessageColumns+`)
			SELECT ?, ? FROM moved WHERE `+delayed+` ORDER BY n RETURNING deliver_at
		), runs AS (
			SELECT min(n) AS low, max(n) AS high FROM picked GROUP BY n - rank
		)
		SELECT CASE WHEN EXISTS (SELECT FROM picked) THEN head.stamp IS NOT NULL ELSE EXISTS (SELECT FROM waybill_head WHERE ?) END,
			coalesce(head.position, ?), coalesce(head.stamp, ?), coalesce(head.ctid::text, ''),
			(SELECT count(*) FROM picked) < (SELECT CASE count(*) WHEN ? THEN count(*) + 1 ELSE count(*) END FROM waiting),
			least(?, (SELECT min(deliver_at) FROM scheduled) - ?),
			ARRAY(SELECT low FROM runs ORDER BY low), ARRAY(SELECT high FROM runs ORDER BY low)
		FROM (SELECT) AS one_row LEFT JOIN head ON true`,
		spanRows(spans), storage.MoveRows, storage.MoveRows, storage.MoveBytes,
		move.Stamp, current,
		move.From.Position, move.Stamp, now, message,
		finite("deliver_at"), message,
		current, move.From.Position, move.From.Stamp, storage.MoveRows, untilDue(), now).Routinely()
}

// spanRows hides the arrays' length from the planner, which would otherwise expect
// a full batch from every gap and spend longer compiling than running.
func spanRows(spans []span) storage.SQL {
	lows, highs := make([]int64, len(spans)), make([]int64, len(spans))
	for i, s := range spans {
		lows[i], highs[i] = s.low, s.high
	}
	return storage.Q(`unnest((SELECT ?::bigint[]), (SELECT ?::bigint[])) AS span (low, high)`, lows, highs)
}
