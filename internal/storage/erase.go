package storage

import (
	"context"
	"math"
)

// erasure blanks the messages with an id or key. Their rows in the log and their
// receipts stay, so cursors and deduplication hold. Those that are not in the log
// yet are deleted, since nothing refers to them.
type erasure struct {
	db *DB
	*Operation
}

func (e *erasure) plan(ctx context.Context, q Querier) error {
	selected := e.condition(e.db.driver)
	_, err := ScanOne(ctx, q, Q(`
		SELECT (SELECT count(*) FROM waybill_outbox AS l WHERE ?) + (SELECT count(*) FROM waybill_scheduled AS l WHERE ? AND replay IS NULL)
			+ (SELECT count(*) FROM waybill_log AS l WHERE ? AND replay IS NULL AND NOT erased)`,
		selected, selected, selected), &e.Total)
	if err != nil {
		return err
	}
	quarantined, err := e.quarantined(ctx, q)
	e.Total += int64(len(quarantined))
	e.Left.Through = math.MaxInt64
	return err
}

func (e *erasure) quarantined(ctx context.Context, q Querier) (numbers []int64, err error) {
	err = q.Query(ctx, Q(`SELECT n, metadata FROM waybill_quarantine`), func(row Row) error {
		var (
			number   int64
			metadata string
			call     Callback
		)
		if err := row.Scan(&number, &metadata); err != nil {
			return err
		}
		decodeMetadata(metadata, &call)
		if (e.ID == "" || e.ID == call.Message.ID) && (e.Key == "" || e.Key == call.Message.Key) {
			numbers = append(numbers, number)
		}
		return nil
	})
	return numbers, err
}

func (e *erasure) step(ctx context.Context, tx Querier, limit int, now int64) (int64, error) {
	before, selected := e.Done, e.condition(e.db.driver)
	if e.Left.Through == math.MaxInt64 {
		if err := e.deleteUnlogged(ctx, tx); err != nil {
			return 0, err
		}
	}
	// A replay may have copied a message since the erasure began.
	wanted := Q(`? AND NOT l.erased AND (l.position <= ? OR l.replay IS NOT NULL)`, selected, e.Left.Through)
	positions, _, err := nextRows(ctx, tx, e.Selection, Span{After: e.Left.After, Through: math.MaxInt64}, wanted, limit)
	if err != nil {
		return 0, err
	}
	if len(positions) == 0 {
		return e.Done - before, e.deleteCopies(ctx, tx, wanted)
	}
	chosen := e.db.driver.OneOf("position", positions)
	originals, err := scanInt(ctx, tx, Q(`SELECT count(*) FROM waybill_log WHERE replay IS NULL AND ?`, chosen))
	if err != nil {
		return 0, err
	}
	e.Done, e.Left.After = e.Done+originals, positions[len(positions)-1]
	return e.Done - before, execAll(ctx, tx,
		Q(`UPDATE waybill_routes SET edits = edits + 1, last_error = ''`),
		Q(`UPDATE waybill_log SET erased = true, payload = NULL, headers = NULL, size = 0 WHERE ?`, chosen),
		Q(`UPDATE waybill_holds SET error = '', ? WHERE route IN (SELECT name FROM waybill_routes) AND ?`, discardMark(now), chosen))
}

// deleteUnlogged holds the sequencer back, so that no message slips from a table
// that is yet to be searched into one that has been.
func (e *erasure) deleteUnlogged(ctx context.Context, tx Querier) error {
	quarantined, err := e.quarantined(ctx, tx)
	if err != nil {
		return err
	}
	if err := lockHead(ctx, tx); err != nil {
		return err
	}
	deleted, err := e.db.deleteUnlogged(ctx, tx, e.Selection, Q(`true`))
	if err != nil {
		return err
	}
	head, err := readHead(ctx, tx)
	e.Done, e.Left.Through = e.Done+deleted+int64(len(quarantined)), head.Position
	if err != nil || len(quarantined) == 0 {
		return err
	}
	return execAll(ctx, tx, Q(`DELETE FROM waybill_quarantine WHERE ?`, e.db.driver.OneOf("n", quarantined)))
}

// deleteCopies ends the erasure, unless a replay's copy has just entered the log.
func (e *erasure) deleteCopies(ctx context.Context, tx Querier, wanted SQL) error {
	if err := lockHead(ctx, tx); err != nil {
		return err
	}
	_, err := e.db.driver.Delete(ctx, tx, "waybill_scheduled", "n", Q(`? AND replay IS NOT NULL`, e.condition(e.db.driver)))
	if err != nil {
		return err
	}
	more, err := ScanOne(ctx, tx, Q(`SELECT 1 FROM waybill_log AS l WHERE l.position > ? AND ? LIMIT 1`, e.Left.After, wanted), new(int))
	if !more {
		e.Left = Span{}
	}
	return err
}

func (e *erasure) finished() bool { return e.Left == Span{} }

// deleteUnlogged deletes selected messages from the schedule, and from the outbox
// where the further condition holds. The head must be locked.
func (db *DB) deleteUnlogged(ctx context.Context, tx Querier, s Selection, inOutbox SQL) (int64, error) {
	selected := s.condition(db.driver)
	numbers, err := collectInts(ctx, tx, Q(`SELECT n FROM (?) AS l WHERE ? AND ?`, db.driver.Outbox(), selected, inOutbox))
	if err != nil {
		return 0, err
	}
	if len(numbers) > 0 {
		if _, err := db.driver.Delete(ctx, tx, "waybill_outbox", "n", db.driver.OneOf("n", numbers)); err != nil {
			return 0, err
		}
	}
	scheduled, err := db.driver.Delete(ctx, tx, "waybill_scheduled", "n", Q(`? AND replay IS NULL`, selected))
	return int64(len(numbers)) + scheduled, err
}
