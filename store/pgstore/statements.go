package pgstore

import (
	"math"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// currentHead is true for the row of waybill_head unless another sequencer has taken over,
// or the row has left the given address.
func currentHead(move storage.Move, address string) query.SQL {
	fence := query.Bind(`token = @token AND stamp = @stamp`, query.Args{"token": move.Token, "stamp": move.From.Stamp})
	if address == "" {
		return fence
	}
	return query.Bind(`ctid = @address::text::tid AND @fence`, query.Args{"address": address, "fence": fence})
}

// pollStatement reports whether the spans are empty and when a delayed message is
// due. It returns no row once another sequencer has taken over.
func pollStatement(move storage.Move, headAddress string, spans query.SQL) query.SQL {
	return query.Bind(`
		SELECT NOT EXISTS (SELECT FROM @spans, LATERAL (
				SELECT FROM {waybill_outbox} WHERE n BETWEEN span.low AND span.high ORDER BY n LIMIT 1) AS o),
			@until_due
		FROM {waybill_head} WHERE @is_current`,
		query.Args{"spans": spans, "until_due": untilDue, "is_current": currentHead(move, headAddress)}).Routine()
}

// untilDue is the microseconds until the first delayed message is due, or NULL.
var untilDue = query.Bind(query.Lowest("deliver_at", "{waybill_scheduled}")+` - @now`, query.Args{"now": now})

var isTimerCommand = storage.IsTimerCommand(dialect{})

// skipFlush is always true, and lets a move commit without waiting for the disk. If a crash undoes
// the move, its rows are still in the outbox, and any later commit, such as a checkpoint, flushes it
// first. With a synchronous standby the move still waits, so that only what the standby has is sent.
const skipFlush = `CASE current_setting('synchronous_standby_names') WHEN '' THEN set_config('synchronous_commit', 'off', true) = 'off' ELSE true END`

// datedAhead is true for a row that was written after the statement read its clock, by when a
// timer may have fallen due.
const datedAhead = `source = '' AND created_at > statement_timestamp()`

// moveStatement is the general move. Like a plain one, it is one statement, so that gaps and tail are
// read in one snapshot (a later message can then never be seen without an earlier
// one of its key), and so that a frozen client holds no lock.
//
// It moves nothing if a delayed message is due, or could have fallen due between the statement's
// clock and its snapshot, or if the batch has a timer command. Payloads go straight from table to
// table: in a sort or a WITH query they would spill to temporary files, which the role may not be allowed.
func moveStatement(move storage.Move, headAddress string, spans query.SQL) query.SQL {
	const (
		delayed = `coalesce(deliver_at > statement_timestamp(), false)`
		due     = `deliver_at > created_at AND deliver_at <= statement_timestamp() OR ` + datedAhead
		// The statement's snapshot still shows the rows that it has deleted.
		deletedRow = `LATERAL (SELECT * FROM {waybill_outbox} WHERE n = m.n OFFSET 0) AS o`
	)
	return query.Bind(`
		WITH timer AS MATERIALIZED (
			SELECT @until_due AS due_in
		), waiting AS (
			SELECT o.* FROM @spans, LATERAL (
				SELECT n, `+rowSize+` AS size, `+delayed+` AS delayed, `+due+` OR @is_command AS due FROM {waybill_outbox}
				WHERE n BETWEEN span.low AND span.high ORDER BY n LIMIT @max_rows) AS o
			WHERE (SELECT coalesce(due_in > 0, true) FROM timer)
			ORDER BY n LIMIT @max_rows
		), picked AS (
			SELECT * FROM (
				SELECT n, delayed, row_number() OVER w AS rank, sum(size) OVER w - size AS bytes_before
				FROM waiting WINDOW w AS (ORDER BY n ROWS UNBOUNDED PRECEDING)
			) AS sized WHERE bytes_before < @max_bytes AND NOT EXISTS (SELECT FROM waiting WHERE due)
		), head AS (
			UPDATE {waybill_head} SET position = position + (SELECT count(*) FROM picked WHERE NOT delayed), stamp = @stamp
			WHERE @is_current AND EXISTS (SELECT FROM picked) AND `+skipFlush+`
			RETURNING position, stamp, ctid
		), moved AS (
			DELETE FROM {waybill_outbox} WHERE n = ANY (ARRAY(SELECT n FROM picked)) AND EXISTS (SELECT FROM head)
			RETURNING n, `+delayed+` AS delayed
		), logged AS (
			INSERT INTO {waybill_log} (position, stamp, logged_at, `+storage.MessageColumns+`)
			SELECT @old_position + m.rank, @stamp, (SELECT @now), @message
			FROM (SELECT n, row_number() OVER (ORDER BY n) AS rank FROM moved WHERE NOT delayed) AS m, `+deletedRow+`
		), scheduled AS (
			INSERT INTO {waybill_scheduled} (deliver_at, `+storage.MessageColumns+`)
			SELECT @deliver_at, @message FROM (SELECT n FROM moved WHERE delayed ORDER BY n) AS m, `+deletedRow+`
			ORDER BY m.n RETURNING deliver_at
		), runs AS (
			SELECT min(n) AS low, max(n) AS high FROM picked GROUP BY n - rank
		)
		SELECT CASE WHEN EXISTS (SELECT FROM picked) THEN head.stamp IS NOT NULL ELSE EXISTS (SELECT FROM {waybill_head} WHERE @is_current) END,
			coalesce(head.position, @old_position), coalesce(head.stamp, @old_stamp), coalesce(head.ctid::text, ''),
			(SELECT count(*) FROM picked) < (SELECT CASE count(*) WHEN @max_rows THEN count(*) + 1 ELSE count(*) END FROM waiting),
			least((SELECT due_in FROM timer), (SELECT min(deliver_at) FROM scheduled) - @now, (SELECT 0 FROM waiting WHERE due LIMIT 1)),
			ARRAY(SELECT low FROM runs ORDER BY low), ARRAY(SELECT high FROM runs ORDER BY low)
		FROM (SELECT) AS one_row LEFT JOIN head ON true`,
		query.Args{
			"spans": spans, "max_rows": move.Rows(), "max_bytes": move.Bytes(),
			"stamp": move.Stamp, "old_position": move.From.Position, "old_stamp": move.From.Stamp, "is_current": currentHead(move, headAddress),
			"now": now, "until_due": untilDue, "deliver_at": finite("deliver_at"), "message": messageValues, "is_command": isTimerCommand,
		}).Routine()
}

// spanRows hides the arrays' length from the planner, which would otherwise expect
// a full batch from every gap and spend longer compiling than running.
func spanRows(spans []span) query.SQL {
	if len(spans) == 1 {
		return query.Bind(`(SELECT @low::bigint, @high::bigint) AS span (low, high)`, query.Args{"low": spans[0].low, "high": spans[0].high})
	}
	lows, highs := make([]int64, len(spans)), make([]int64, len(spans))
	for i, s := range spans {
		lows[i], highs[i] = s.low, s.high
	}
	return query.Bind(`unnest((SELECT @lows::bigint[]), (SELECT @highs::bigint[])) AS span (low, high)`, query.Args{"lows": lows, "highs": highs})
}

// spansToRead is [spanRows] for a hint. It leaves out the numbers that only certain open
// transactions can fill, unless the statement's own snapshot shows that one of them has ended.
func spansToRead(h *hint) query.SQL {
	all := spanRows(h.spans())
	if len(h.skipped.writers) == 0 {
		return all
	}
	return query.Bind(`(
		SELECT greatest(low, first) AS low, high FROM (
			SELECT CASE WHEN bool_or(pg_visible_in_snapshot(id::text::xid8, pg_current_snapshot())) THEN @lowest::bigint ELSE @below::bigint END AS first
			FROM unnest(@writers::bigint[]) AS id
		) AS bound, @all WHERE high >= first) AS span`,
		query.Args{"lowest": int64(math.MinInt64), "below": h.skipped.below, "writers": h.skipped.writers, "all": all})
}
