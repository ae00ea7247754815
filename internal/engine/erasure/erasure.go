// Package erasure is the bulk operation that removes the content of the messages with an id
// or key.
//
// Their rows in the log are blanked and their receipts stay, so that cursors and
// deduplication keep working. Those that are not in the log yet are deleted, since nothing
// refers to them. A new table that holds messages' content must be covered here.
package erasure

import (
	"context"
	"math"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/audit"
	"github.com/waybill/waybill/internal/engine/conflicts"
	"github.com/waybill/waybill/internal/engine/endpoints"
	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/notices"
	"github.com/waybill/waybill/internal/engine/outbox"
	"github.com/waybill/waybill/internal/engine/receipts"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// notStarted is a placeholder for Left.Through. The first step replaces it with the log's last
// position.
const notStarted = math.MaxInt64

// Task erases the selected messages.
type Task struct {
	*audit.Operation
}

// Plan counts the selected messages in every table.
func (t Task) Plan(ctx context.Context, db *storage.DB) error {
	if t.Bound != nil && !t.Bound.Fixed {
		if err := t.fixBound(ctx, db); err != nil {
			return err
		}
	}
	stored, err := query.ScanInt(ctx, db, query.Bind(`
		SELECT (SELECT count(*) FROM (@outbox) AS l WHERE @selected)
			+ (SELECT count(*) FROM {waybill_scheduled} AS l WHERE @selected AND replay IS NULL)
			+ (SELECT count(*) FROM {waybill_log} AS l WHERE @selected AND replay IS NULL AND NOT erased)`,
		query.Args{"outbox": storage.OutboxMessages(db), "selected": t.selection().Condition(db)}))
	if err != nil {
		return err
	}
	answered, err := t.countResponses(ctx, db)
	if err != nil {
		return err
	}
	inWorkflows, err := t.findInWorkflows(ctx, db)
	if err != nil {
		return err
	}
	quarantined, err := t.quarantined(ctx, db)
	t.Total, t.Left.Through = stored+answered+int64(len(quarantined))+inWorkflows.count(), notStarted
	return err
}

func (t Task) selects(msg waybill.Message) bool {
	return (t.ID == "" || t.ID == msg.ID) && (t.Key == "" || t.Key == msg.Key)
}

// selection leaves out the messages that are newer than the bound.
func (t Task) selection() messagelog.Selection {
	s := t.unbounded()
	if t.Bound != nil {
		s.Until = time.UnixMicro(t.Bound.Time + 1)
	}
	return s
}

// unbounded adds the conflicts with the id that have been admitted under another, and the notices about it.
func (t Task) unbounded() messagelog.Selection {
	s := t.Selection
	if s.ID != "" {
		s.OrIDPrefixes = [...]string{conflicts.AdmittedPrefix(s.ID), notices.IDPrefix(s.ID)}
	}
	return s
}

// Step clears the content of up to limit rows of the log. The first steps only erase what is not
// in the log, so that the sequencer is not locked out while a later one waits for a handler.
func (t Task) Step(ctx context.Context, tx *storage.DB, limit int, now int64) (int64, error) {
	before := t.Done
	if t.Left.Through == notStarted {
		err := t.begin(ctx, tx)
		return t.Done - before, err
	}
	// A replay or a notice may have copied a message since the erasure began.
	wanted := query.Bind(`@unbounded AND NOT l.erased AND (@selected AND (l.position <= @through OR l.replay IS NOT NULL) OR @is_notice)`,
		query.Args{"unbounded": t.unbounded().Condition(tx), "selected": t.selection().Condition(tx), "through": t.Left.Through, "is_notice": t.isNotice(tx)})
	positions, _, err := messagelog.Next(ctx, tx, t.Selection, messagelog.Span{After: t.Left.After, Through: math.MaxInt64}, wanted, limit)
	if err != nil {
		return 0, err
	}
	if len(positions) == 0 {
		err := t.end(ctx, tx, wanted)
		return t.Done - before, err
	}
	chosen := tx.OneOf("position", positions)
	if err := withholdFromWorkflows(ctx, tx, chosen); err != nil {
		return 0, err
	}
	originals, err := query.ScanInt(ctx, tx,
		query.Bind(`SELECT count(*) FROM {waybill_log} WHERE replay IS NULL AND @chosen`, query.Args{"chosen": chosen}))
	if err != nil {
		return 0, err
	}
	err = receipts.MarkErased(ctx, tx, query.Bind(`SELECT source, id FROM {waybill_log} WHERE source <> '' AND @chosen`, query.Args{"chosen": chosen}))
	if err != nil {
		return 0, err
	}
	t.Done, t.Left.After = t.Done+originals, positions[len(positions)-1]
	return t.Done - before, blank(ctx, tx, positions, now)
}

// blank locks the routes first, so that no checkpoint can store anything about the messages afterwards.
func blank(ctx context.Context, tx *storage.DB, positions []int64, now int64) error {
	chosen := tx.OneOf("position", positions)
	err := query.ExecAll(ctx, tx,
		query.New(`UPDATE {waybill_routes} SET edits = edits + 1, last_error = ''`),
		query.Bind(`UPDATE {waybill_log} SET erased = true, payload = NULL, headers = NULL, size = 0 WHERE @chosen`,
			query.Args{"chosen": chosen}),
		query.Bind(`UPDATE {waybill_holds} SET error = '', @discard WHERE @of_any_route AND @chosen`,
			query.Args{"of_any_route": holds.OfAnyRoute(tx, "route"), "discard": holds.MarkDiscarded(now), "chosen": chosen}),
		query.Bind(`UPDATE {waybill_holds} SET error = '', @discard WHERE endpoint IS NOT NULL AND @chosen`,
			query.Args{"discard": holds.MarkDiscarded(now), "chosen": chosen}))
	if err != nil {
		return err
	}
	return endpoints.EraseAttempts(ctx, tx, positions)
}

func (t Task) begin(ctx context.Context, tx *storage.DB) error {
	if more, err := t.eraseResponses(ctx, tx); err != nil || more {
		return err
	}
	failing, err := t.eraseInWorkflows(ctx, tx)
	if err != nil {
		return err
	}
	if err := t.deleteUnlogged(ctx, tx); err != nil {
		return err
	}
	return blankErrors(ctx, tx, failing)
}

func (t Task) end(ctx context.Context, tx *storage.DB, wanted query.SQL) error {
	failing, err := t.eraseInWorkflows(ctx, tx)
	if err != nil {
		return err
	}
	if err := t.deleteCopies(ctx, tx, wanted); err != nil {
		return err
	}
	return blankErrors(ctx, tx, failing)
}

// isNotice is true for the notices about the messages that are old enough to be erased. Adding
// zero leaves the planner only the index on ids.
func (t Task) isNotice(dialect storage.Dialect) query.SQL {
	return notices.About(dialect, query.Bind(`dead.position + 0 <= @through AND dead.created_at <= @latest`, query.Args{"through": t.Left.Through, "latest": t.latest()}))
}

// deleteUnlogged locks the sequencer out, so that no message moves from a table that is
// yet to be searched into one that has been.
func (t Task) deleteUnlogged(ctx context.Context, tx *storage.DB) error {
	quarantined, err := t.quarantined(ctx, tx)
	if err != nil {
		return err
	}
	if err := storage.LockHead(ctx, tx); err != nil {
		return err
	}
	err = receipts.MarkErased(ctx, tx, query.Bind(`
		SELECT source, id FROM (@outbox) AS l WHERE source <> '' AND @selected
		UNION ALL SELECT source, id FROM {waybill_scheduled} AS l WHERE source <> '' AND @selected`,
		query.Args{"outbox": tx.Outbox(), "selected": t.selection().Condition(tx)}))
	if err != nil {
		return err
	}
	deleted, err := outbox.Delete(ctx, tx, t.selection())
	if err != nil {
		return err
	}
	head, err := messagelog.Head(ctx, tx)
	if err != nil {
		return err
	}
	t.Done, t.Left.Through = t.Done+deleted+int64(len(quarantined)), head.Position
	return conflicts.Erase(ctx, tx, quarantined)
}

// deleteCopies ends the erasure, unless a replay's copy or a notice has just entered the log.
func (t Task) deleteCopies(ctx context.Context, tx *storage.DB, wanted query.SQL) error {
	if err := storage.LockHead(ctx, tx); err != nil {
		return err
	}
	copies := query.Bind(`@selected AND replay IS NOT NULL`, query.Args{"selected": t.selection().Condition(tx)})
	if _, err := tx.Delete(ctx, tx, "waybill_scheduled", "n", copies); err != nil {
		return err
	}
	if err := outbox.DeleteWhere(ctx, tx, query.Bind(`@selected AND @is_notice`, query.Args{"selected": t.unbounded().Condition(tx), "is_notice": t.isNotice(tx)})); err != nil {
		return err
	}
	more, err := query.ScanOne(ctx, tx, query.Bind(`SELECT 1 FROM {waybill_log} AS l WHERE l.position > @after AND @wanted LIMIT 1`,
		query.Args{"after": t.Left.After, "wanted": wanted}), new(int))
	if err != nil || more {
		return err
	}
	// A handler's conflict may have been copied from the log since the first step.
	quarantined, err := t.quarantined(ctx, tx)
	if err != nil {
		return err
	}
	t.Left = messagelog.Span{}
	return conflicts.Erase(ctx, tx, quarantined)
}

// Finished reports whether no selected content is left.
func (t Task) Finished() bool { return t.Left == messagelog.Span{} }
