package retention

import (
	"context"

	"github.com/waybill/waybill/internal/engine/audit"
	"github.com/waybill/waybill/internal/engine/endpoints"
	"github.com/waybill/waybill/internal/engine/features"
	"github.com/waybill/waybill/internal/engine/instances"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/responses"
	"github.com/waybill/waybill/internal/phrase"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Task is a pass of pruning that an operator has asked for.
type Task struct {
	*audit.Operation
}

// Plan counts the messages that can be pruned.
func (t Task) Plan(ctx context.Context, db *storage.DB) (err error) {
	if t.Expired, err = findExpired(ctx, db, t.Until); err != nil {
		return err
	}
	if b := t.Bound; b != nil {
		if b.Fixed {
			t.Expired.Log.Through = min(t.Expired.Log.Through, b.Through)
		}
		b.Through = t.Expired.Log.Through
	}
	if t.ExpiredInstances, err = instances.CountExpired(ctx, db); err != nil {
		return err
	}
	if t.ExpiredResponses, err = responses.CountExpired(ctx, db); err != nil {
		return err
	}
	used, err := features.Read(ctx, db)
	if t.EndpointRecords = used.Has(features.Endpoints); err != nil {
		return err
	}
	t.Total, err = messagelog.Count(ctx, db, messagelog.Selection{}, t.Expired.Log, notHeld(db))
	return err
}

// Explain notes the messages that a planned pass deletes although they were not delivered.
func (t Task) Explain(ctx context.Context, db *storage.DB, notes *audit.Notes) {
	notes.Count(ctx, db, "It includes", query.Bind(`
		FROM {waybill_log} AS l WHERE @expired AND NOT l.erased AND @not_held AND @discarded`,
		query.Args{
			"expired": t.Expired.Log.Contains("l.position"), "not_held": notHeld(db),
			"discarded": db.Among("l.position", query.New(`SELECT position FROM {waybill_holds} WHERE discarded`)),
		}), "that an operator discarded, which can then never be sent.")
	if t.ExpiredInstances > 0 {
		notes.Sentences = append(notes.Sentences, "It also deletes "+phrase.Count(t.ExpiredInstances, "finished workflow instance")+" whose retention has ended.")
	}
	if t.ExpiredResponses > 0 {
		notes.Sentences = append(notes.Sentences, "It also deletes "+phrase.Count(t.ExpiredResponses, "expired HTTP response")+".")
	}
}

// Step deletes up to limit messages, or else some receipts, instances of workflows, responses or
// records of endpoints.
func (t Task) Step(ctx context.Context, tx *storage.DB, limit int, _ int64) (_ int64, err error) {
	if t.Expired.Empty() && t.ExpiredInstances > 0 {
		t.ExpiredInstances, err = instances.PruneCounted(ctx, tx, t.ExpiredInstances)
		return 0, err
	}
	if t.Expired.Empty() && t.ExpiredResponses > 0 {
		t.ExpiredResponses, err = responses.PruneCounted(ctx, tx, t.ExpiredResponses)
		return 0, err
	}
	if t.Expired.Empty() && t.EndpointRecords {
		t.EndpointRecords, err = endpoints.Prune(ctx, tx)
		return 0, err
	}
	if t.Bound != nil {
		if limit = int(min(int64(limit), t.Total-t.Done)); limit <= 0 {
			t.Expired.Log = messagelog.Span{}
		}
	}
	deleted, err := prune(ctx, tx, &t.Expired, limit)
	t.Done += deleted
	return deleted, err
}

// Finished reports whether the pass is over.
func (t Task) Finished() bool {
	return t.Expired.Empty() && t.ExpiredInstances == 0 && t.ExpiredResponses == 0 && !t.EndpointRecords
}
