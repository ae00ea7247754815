package pgstore

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// mover is one session of the sequencer on PostgreSQL.
type mover struct {
	conn   storage.Conn
	schema schema
	hint   hint
	// headAddress is the physical address (ctid) at which the last move left the row of
	// waybill_head, if that is known. While a long-running transaction blocks vacuum, finding
	// the row without it reads one old version for every move since that transaction began.
	headAddress string
	// idle means that the last read of the outbox found nothing.
	idle bool
	// generalMoves is how many more moves are made without trying a plain one first.
	generalMoves int
	// bulk means that the next plain move is likely to have too much for a short one.
	bulk bool
	// numberingChecked means that the mover has looked for a restart of the outbox's sequence
	// since the hint was reset. oldNumbering means that the hint covers only the rows from before one.
	numberingChecked, oldNumbering bool
	// watch is a check whose writers have not all ended. Once they have, no new row can appear
	// below its tail.
	watch, lastCheck writerCheck
	nextWriterCheck  time.Time
	sweeper          storage.Sweeper
}

func newMover(conn storage.Conn, schema schema) *mover {
	m := &mover{conn: conn, schema: schema, hint: newHint(), bulk: true, sweeper: storage.Sweeper{MaxInterval: maxSweepInterval}}
	m.sweeper.Postpone(0)
	return m
}

func (m *mover) Move(ctx context.Context, move storage.Move) (storage.Moved, error) {
	m.sweepInBackground(ctx)
	if !m.numberingChecked {
		if err := m.checkNumbering(ctx); err != nil {
			return storage.Moved{}, err
		}
	}
	if len(m.hint.gaps) > 0 && time.Now().After(m.nextWriterCheck) {
		if err := m.checkWriters(ctx); err != nil {
			return storage.Moved{}, err
		}
	}
	moved, err := m.pollAndMove(ctx, move)
	if errors.Is(err, storage.ErrFenced) && m.headAddress != "" {
		// Whoever locks the row or rewrites the table also changes its address.
		m.headAddress = ""
		moved, err = m.pollAndMove(ctx, move)
	}
	moved.More = moved.More || !m.numberingChecked
	return moved, err
}

func (m *mover) Waiting(limit int64) query.SQL {
	return query.Bind(`
		SELECT o.* FROM @spans, LATERAL (
			SELECT @columns FROM (@outbox) AS o WHERE n BETWEEN span.low AND span.high ORDER BY n LIMIT @limit) AS o
		ORDER BY n LIMIT @limit`,
		query.Args{"spans": spansToRead(&m.hint), "columns": storage.WaitingColumns(dialect{}), "outbox": dialect{}.Outbox(), "limit": limit})
}

// LookUp uses OFFSET to keep the planner from joining in any other way.
func (*mover) LookUp(rows query.SQL, numbers, places []int64) query.SQL {
	return query.Bind(`(SELECT * FROM unnest(@numbers::bigint[], @places::bigint[]) AS pair (number, place) ORDER BY number) AS given,
		LATERAL (SELECT * FROM (@rows) AS l WHERE n = given.number OFFSET 0) AS l`, query.Args{"numbers": numbers, "places": places, "rows": rows})
}

func (m *mover) Removed(numbers []int64, all bool) {
	m.idle, m.headAddress = false, ""
	m.record(runsOf(numbers), all)
}

// record updates the hint after a read. Complete means that the read left no row behind.
func (m *mover) record(moved []span, complete bool) {
	if m.hint.record(moved, complete); complete && m.oldNumbering {
		m.resetHint()
	}
}

// resetHint makes the next move read the whole table.
func (m *mover) resetHint() {
	m.Close()
	m.hint, m.watch, m.lastCheck = newHint(), writerCheck{}, writerCheck{}
	m.numberingChecked, m.oldNumbering = false, false
}

func (m *mover) pollAndMove(ctx context.Context, move storage.Move) (storage.Moved, error) {
	if m.idle && !move.Expected {
		if moved, err := m.poll(ctx, move); err != nil || m.idle {
			return moved, err
		}
	}
	if m.generalMoves > 0 || move.Halvings > 0 {
		m.generalMoves = max(m.generalMoves-1, 0)
		return m.moveRows(ctx, move)
	}
	if moved, done, err := m.movePlain(ctx, move); done {
		return moved, err
	}
	m.generalMoves = generalMovesAfterRefusal
	return m.moveRows(ctx, move)
}

// poll clears idle if a row is waiting. Most polls find none, and even an
// empty move takes several times longer than a poll.
func (m *mover) poll(ctx context.Context, move storage.Move) (storage.Moved, error) {
	moved := storage.Moved{Head: move.From}
	current, err := query.ScanOne(ctx, m.conn, pollStatement(move, m.headAddress, spansToRead(&m.hint)), &m.idle, dueTime{&moved})
	switch {
	case err != nil:
		return moved, err
	case !current:
		return moved, storage.ErrFenced
	case m.idle:
		m.record(nil, true)
	}
	return moved, nil
}

func (m *mover) moveRows(ctx context.Context, move storage.Move) (storage.Moved, error) {
	var (
		moved       storage.Moved
		current     bool
		address     string
		lows, highs []int64
	)
	_, err := query.ScanOne(ctx, m.conn, moveStatement(move, m.headAddress, spansToRead(&m.hint)),
		&current, &moved.Head.Position, &moved.Head.Stamp, &address, &moved.More, dueTime{&moved}, &lows, &highs)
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
	m.record(runs, !moved.More && !moved.Due)
	m.idle, m.headAddress = len(runs) == 0, cmp.Or(address, m.headAddress)
	return moved, nil
}

// dueTime scans the result of [untilDue] into the Due and DueIn fields of a move's result.
type dueTime struct{ moved *storage.Moved }

func (d dueTime) ScanInt64(microseconds pgtype.Int8) error {
	d.moved.Due = microseconds.Valid && microseconds.Int64 <= 0
	d.moved.DueIn = time.Duration(min(max(microseconds.Int64, 0), time.Hour.Microseconds())) * time.Microsecond
	return nil
}
