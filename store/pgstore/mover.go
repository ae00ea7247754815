package pgstore

import (
	"context"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/storage"
)

const (
	// settleEvery spaces out reads of pg_locks, which briefly stall the lock manager.
	settleEvery       = 250 * time.Millisecond
	sweepEvery        = 2 * time.Second
	longestSweepPause = 20 * time.Second
)

// mover is one term of the sequencer on PostgreSQL.
type mover struct {
	conn   storage.Conn
	schema schema
	hint   hint
	// watch is the writers that may hold a number below watchedTail.
	watch                 []string
	watchedTail           int64
	nextSettle, nextSweep time.Time
}

func newMover(conn storage.Conn, schema schema) *mover {
	return &mover{conn: conn, schema: schema, hint: newHint(), nextSweep: time.Now().Add(sweepEvery)}
}

func (m *mover) Move(ctx context.Context, move storage.Move) (storage.Moved, error) {
	if time.Now().After(m.nextSweep) {
		if err := m.sweep(ctx); err != nil {
			return storage.Moved{}, err
		}
	}
	if len(m.hint.gaps) > 0 && time.Now().After(m.nextSettle) {
		if err := m.settle(ctx); err != nil {
			return storage.Moved{}, err
		}
	}
	var (
		moved       storage.Moved
		current     bool
		lows, highs []int64
	)
	_, err := storage.ScanOne(ctx, m.conn, moveStatement(move, m.hint.spans()),
		&current, &moved.Head.Position, &moved.Head.Stamp, &moved.More, &moved.Due, &lows, &highs)
	if err != nil {
		return moved, err
	}
	if !current {
		return moved, storage.ErrFenced
	}
	runs := make([]span, len(lows))
	for i := range runs {
		runs[i] = span{lows[i], highs[i]}
	}
	m.hint.record(runs, !moved.More)
	return moved, nil
}

// moveStatement is the whole move. It is one statement, so that gaps and tail are
// read in one snapshot (a later message can then never be seen without an earlier
// one of its key), and so that a frozen client holds no lock.
func moveStatement(move storage.Move, spans []span) storage.SQL {
	// The table takes 'infinity', which no integer can hold.
	finite := func(column string) storage.SQL {
		return microseconds(`least(greatest(` + column + `, '0001-01-01Z'), '9999-12-31Z')`)
	}
	const (
		size = `coalesce(octet_length(payload), octet_length(payload_bytes), 0) + coalesce(octet_length(headers), 0)`
		// A SQL_ASCII database holds any bytes, and they are passed on as they are.
		payload = `coalesce(payload_bytes, convert_to(payload,
			(SELECT CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END)::name))`
		delayed = `coalesce(deliver_at > statement_timestamp(), false)`
	)
	message := storage.Q(`?, `+size+`, source, id, topic, nullif(message_key, ''), content_type, headers, `+payload, finite("created_at"))
	now := dialect{}.Now()
	return storage.Q(`
		WITH waiting AS (
			SELECT o.* FROM ?, LATERAL (
				SELECT n, `+size+` AS size, `+delayed+` AS delayed FROM waybill_outbox
				WHERE n BETWEEN span.low AND span.high ORDER BY n LIMIT ?) AS o
			ORDER BY n LIMIT ?
		), picked AS (
			SELECT * FROM (
				SELECT n, delayed, row_number() OVER w AS rank, sum(size) OVER w - size AS bytes_before
				FROM waiting WINDOW w AS (ORDER BY n ROWS UNBOUNDED PRECEDING)
			) AS sized WHERE bytes_before < ?
		), head AS (
			UPDATE waybill_head SET position = position + (SELECT count(*) FROM picked WHERE NOT delayed), stamp = ?
			WHERE token = ? AND stamp = ? AND EXISTS (SELECT FROM picked) RETURNING position, stamp
		), moved AS (
			DELETE FROM waybill_outbox WHERE n = ANY (ARRAY(SELECT n FROM picked)) AND EXISTS (SELECT FROM head) RETURNING *
		), logged AS (
			INSERT INTO waybill_log (position, stamp, logged_at, `+storage.MessageColumns+`)
			SELECT ? + row_number() OVER (ORDER BY n), ?, (SELECT ?), ? FROM moved WHERE NOT `+delayed+`
		), scheduled AS (
			INSERT INTO waybill_scheduled (deliver_at, `+storage.MessageColumns+`)
			SELECT ?, ? FROM moved WHERE `+delayed+` ORDER BY n
		), runs AS (
			SELECT min(n) AS low, max(n) AS high FROM picked GROUP BY n - rank
		)
		SELECT CASE WHEN EXISTS (SELECT FROM picked) THEN head.stamp IS NOT NULL ELSE old.token = ? AND old.stamp = ? END,
			coalesce(head.position, old.position), coalesce(head.stamp, old.stamp),
			(SELECT count(*) FROM picked) < (SELECT CASE count(*) WHEN ? THEN count(*) + 1 ELSE count(*) END FROM waiting),
			coalesce((SELECT min(deliver_at) FROM waybill_scheduled) <= ?, false),
			ARRAY(SELECT low FROM runs ORDER BY low), ARRAY(SELECT high FROM runs ORDER BY low)
		FROM (SELECT * FROM waybill_head LIMIT 1) AS old LEFT JOIN head ON true`,
		spanRows(spans), storage.MoveRows, storage.MoveRows, storage.MoveBytes,
		move.Stamp, move.Token, move.From.Stamp,
		move.From.Position, move.Stamp, now, message,
		finite("deliver_at"), message,
		move.Token, move.From.Stamp, storage.MoveRows, now)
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

// settle finds out which gaps can no longer be filled.
//
// A writer locks the outbox before it takes a row number and keeps the lock until
// its rows are visible or gone. So once all who held the lock at some moment have
// ended, every number taken before then is settled. Transaction ids cannot tell
// this, because a writer can have a row number before it has an id.
func (m *mover) settle(ctx context.Context) error {
	// A transaction changes its identity when it is prepared, so prepared ones
	// count as the same writer as any that is being watched.
	const prepared = "prepared"
	var writers []string
	_, err := storage.ScanOne(ctx, m.conn, storage.Q(`
		SELECT ARRAY(
			SELECT CASE WHEN pid IS NULL THEN ? ELSE virtualtransaction END FROM pg_catalog.pg_locks
			WHERE mode = 'RowExclusiveLock' AND relation = ?::text::regclass
				AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database()))`,
		prepared, m.schema.quoted()+".waybill_outbox"), &writers)
	if err != nil {
		return err
	}
	m.nextSettle = time.Now().Add(settleEvery)
	switch {
	case len(writers) == 0:
		m.hint.settled, m.watch = m.hint.tail, nil
	case len(m.watch) == 0:
		m.watch, m.watchedTail = writers, m.hint.tail
	case !slices.ContainsFunc(writers, func(w string) bool { return w == prepared || slices.Contains(m.watch, w) }):
		m.hint.settled = m.watchedTail
		m.watch, m.watchedTail = writers, m.hint.tail
	}
	return nil
}

// sweep looks where the hint says that nothing can be, and forgets the hint if
// something is, as happens when the outbox's numbering is restarted.
func (m *mover) sweep(ctx context.Context) error {
	began := time.Now()
	stray, err := storage.ScanOne(ctx, m.conn, storage.Q(`
		SELECT n FROM waybill_outbox
		WHERE n < ? AND NOT EXISTS (SELECT FROM ? WHERE n BETWEEN span.low AND span.high) ORDER BY n LIMIT 1`,
		m.hint.tail, spanRows(m.hint.gaps)), new(int64))
	if stray {
		m.hint, m.watch = newHint(), nil
	}
	// Under an old snapshot a sweep gets slower, so it gets rarer too.
	m.nextSweep = time.Now().Add(min(max(sweepEvery, 100*time.Since(began)), longestSweepPause))
	return err
}
