package erasure

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/audit"
	"github.com/waybill/waybill/internal/engine/holds"
	"github.com/waybill/waybill/internal/engine/instances"
	"github.com/waybill/waybill/internal/engine/receipts"
	"github.com/waybill/waybill/internal/engine/routes"
	"github.com/waybill/waybill/internal/phrase"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// A workflow's handler locks its message's receipt and then its instance, and may hold both for as
// long as the user's code runs. So an erasure takes them in that order, and before the head of the
// log or any route, which others would wait for.

// inWorkflows is what an erasure selects in the workflows' tables.
type inWorkflows struct {
	instances []instances.Instance
	kept      []instances.KeptEvent
}

func (w inWorkflows) count() int64 { return int64(len(w.instances) + len(w.kept)) }

// findInWorkflows does not apply the bound to instances, because a start that was counted may
// have created one since. An id selects none.
func (t Task) findInWorkflows(ctx context.Context, db *storage.DB) (found inWorkflows, err error) {
	if used, err := instances.InUse(ctx, db); err != nil || !used {
		return found, err
	}
	if t.ID == "" {
		if found.instances, err = instances.Erasable(ctx, db, t.Key); err != nil {
			return found, err
		}
	}
	found.kept, err = instances.KeptEvents(ctx, db, t.selection().Condition(db))
	return found, err
}

func (t Task) boundKeptEvents(ctx context.Context, db *storage.DB) error {
	if used, err := instances.InUse(ctx, db); err != nil || !used {
		return err
	}
	kept, err := instances.KeptEvents(ctx, db, t.unbounded().Condition(db))
	for _, e := range kept {
		t.Bound.Time = max(t.Bound.Time, e.CreatedAt)
	}
	return err
}

func (t Task) explainWorkflows(ctx context.Context, db *storage.DB, notes *audit.Notes) {
	if notes.Err != nil {
		return
	}
	var found inWorkflows
	found, notes.Err = t.findInWorkflows(ctx, db)
	for _, i := range found.instances {
		note := fmt.Sprintf("It includes the state and history of an instance of the workflow %q.", i.Workflow)
		if !i.Status.Finished() && i.Status != instances.Unstarted {
			note += fmt.Sprintf(" Its status is %s: it will stop, and its steps will not be undone. To undo them, abort it first.", i.Status)
		}
		notes.Sentences = append(notes.Sentences, note)
	}
	if len(found.kept) > 0 {
		notes.Sentences = append(notes.Sentences, "It includes "+phrase.Count(len(found.kept), "event")+" that workflows have kept for later.")
	}
}

// eraseInWorkflows runs in the first step, so that the instances send nothing more, and in the last,
// for what handlers have stored in between. It returns the messages that were failing for the instances.
func (t Task) eraseInWorkflows(ctx context.Context, tx *storage.DB) (failing []instances.MessageRef, _ error) {
	found, err := t.findInWorkflows(ctx, tx)
	if err != nil {
		return nil, err
	}
	keys := instances.Keys{}
	for _, i := range found.instances {
		keys.Add(i.Workflow, i.Key)
	}
	for _, e := range found.kept {
		keys.Add(e.Workflow, e.Key)
	}
	t.Done += found.count()
	err = keys.Change(ctx, tx, func(l *instances.Locked, i *instances.Instance) error {
		isSelected := t.ID == "" && i.Key == t.Key
		// The error of a kept event is recorded under the task that has tried to apply it.
		if msg := i.Progress.Failing; msg.Source == storage.InternalSource || isSelected && msg.ID != "" {
			failing = append(failing, msg)
			l.ClearError(i)
		}
		if isSelected {
			return l.Erase(ctx, i)
		}
		if err := l.EraseKept(ctx, i, t.selection().Condition(tx)); err != nil {
			return err
		}
		return l.EraseErrors(ctx, i)
	})
	return failing, err
}

// blankErrors clears what routes have recorded about messages that need not be selected themselves:
// an instance's tasks have no key, but their errors may quote its state.
func blankErrors(ctx context.Context, tx *storage.DB, failing []instances.MessageRef) error {
	for _, msg := range failing {
		positions, err := query.CollectInts(ctx, tx, query.Bind(`SELECT position FROM {waybill_log} WHERE id = @id AND source = @source`,
			query.Args{"id": msg.ID, "source": msg.Source}))
		if err == nil && len(positions) > 0 {
			err = query.ExecAll(ctx, tx,
				query.New(`UPDATE {waybill_routes} SET edits = edits + 1, last_error = ''`),
				query.Bind(`UPDATE {waybill_holds} SET error = '' WHERE @of_any_route AND @chosen`,
					query.Args{"of_any_route": holds.OfAnyRoute(tx, "route"), "chosen": tx.OneOf("position", positions)}))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// withholdFromWorkflows keeps workflows from applying rows of the log that are about to be erased,
// and clears the errors that they have caused. A route may have read them already, and a start or an
// early event would then store its content again. So this claims their receipts, which also waits
// for a handler that is applying one.
func withholdFromWorkflows(ctx context.Context, tx *storage.DB, chosen query.SQL) error {
	if used, err := instances.InUse(ctx, tx); err != nil || !used {
		return err
	}
	undelivered, err := undeliveredToWorkflows(ctx, tx, chosen)
	if err != nil {
		return err
	}
	keys := instances.Keys{}
	for _, workflow := range slices.Sorted(maps.Keys(undelivered)) {
		rows := undelivered[workflow]
		msgs := query.Map(rows, func(r *logged) waybill.Message { return waybill.Message{Source: r.Source, ID: r.ID} })
		if _, err := receipts.ClaimAll(ctx, tx, instances.Scope(workflow), msgs, query.Map(rows, func(r *logged) int64 { return r.position })); err != nil {
			return err
		}
		if err := keys.AddFailingOn(ctx, tx, workflow, query.Map(msgs, receipts.IdentityOf)); err != nil {
			return err
		}
	}
	all, err := query.Collect(ctx, tx, query.Bind(`SELECT source, id FROM {waybill_log} WHERE @chosen`, query.Args{"chosen": chosen}),
		func(i *receipts.Identity) []any { return []any{&i.Source, &i.ID} })
	if err == nil {
		err = keys.AddWithErrorsFrom(ctx, tx, all)
	}
	if err != nil {
		return err
	}
	return keys.Change(ctx, tx, func(l *instances.Locked, i *instances.Instance) error {
		if i.Progress.Failing.IsOneOf(all) {
			l.ClearError(i)
		}
		return l.EraseErrors(ctx, i)
	})
}

type logged struct {
	receipts.Identity
	position int64
}

func undeliveredToWorkflows(ctx context.Context, tx *storage.DB, chosen query.SQL) (map[string][]logged, error) {
	all, err := routes.List(ctx, tx)
	if err != nil {
		return nil, err
	}
	byWorkflow := map[string][]logged{}
	for _, route := range all {
		workflow, found := instances.WorkflowOfRoute(route.Name)
		if !found {
			continue
		}
		rows, err := query.Collect(ctx, tx, query.Bind(`
			SELECT source, id, position FROM {waybill_log} AS l WHERE @chosen AND @routed
				AND (l.position > @cursor OR `+query.Some(`{waybill_holds} AS h WHERE @route AND h.position = l.position`)+`)`,
			query.Args{"chosen": chosen, "routed": route.Condition(tx), "cursor": route.Cursor, "route": route.Owns("h.route")}),
			func(r *logged) []any { return []any{&r.Source, &r.ID, &r.position} })
		if err != nil {
			return nil, err
		}
		if len(rows) > 0 {
			byWorkflow[workflow] = append(byWorkflow[workflow], rows...)
		}
	}
	return byWorkflow, nil
}
