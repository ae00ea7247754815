package pgstore

import (
	"context"
	"errors"
	"time"

	"github.com/waybill/waybill/internal/query"
)

const maxSweepInterval = 20 * time.Second

// sweepInBackground resets the hint if a sweep has found a row outside it.
func (m *mover) sweepInBackground(ctx context.Context) {
	if sweep, _ := m.sweeper.Poll(ctx, m.conn, m.rowOutsideHint); sweep.Found {
		m.resetHint()
	}
}

func (m *mover) rowOutsideHint() query.SQL {
	return query.Bind(`
		SELECT n FROM {waybill_outbox}
		WHERE n < @tail AND NOT EXISTS (SELECT FROM @gaps WHERE n BETWEEN span.low AND span.high) ORDER BY n LIMIT 1`,
		query.Args{"tail": m.hint.tail, "gaps": spanRows(m.hint.gaps)})
}

func (m *mover) Close() { m.sweeper.Stop() }

var errRollBack = errors.New("the row was inserted only for its number")

// checkNumbering looks for rows from before a restart of the outbox's sequence, and limits the
// hint to them until they are moved. Their numbers are higher than those of newer rows.
//
// The rows' times only raise the suspicion. The proof is a row whose number the sequence has yet
// to give out. A relay may not read the sequence, so it inserts a row and rolls back.
func (m *mover) checkNumbering(ctx context.Context) error {
	var suspected bool
	_, err := query.ScanOne(ctx, m.conn, query.New(`
		SELECT coalesce((SELECT created_at FROM {waybill_outbox} ORDER BY n LIMIT 1)
			> (SELECT created_at FROM {waybill_outbox} ORDER BY n DESC LIMIT 1), false)`), &suspected)
	if err == nil && suspected {
		err = m.conn.Transact(ctx, func(tx query.Querier) (err error) {
			m.oldNumbering, err = query.ScanOne(ctx, tx, query.New(`
				WITH next AS (INSERT INTO {waybill_outbox} (topic) VALUES ('waybill') ON CONFLICT DO NOTHING RETURNING n)
				SELECT n FROM {waybill_outbox} WHERE n > (SELECT n FROM next) ORDER BY n LIMIT 1`), &m.hint.tail)
			if err != nil {
				return err
			}
			return errRollBack
		})
	}
	if err != nil && !errors.Is(err, errRollBack) {
		return err
	}
	m.numberingChecked = true
	return nil
}
