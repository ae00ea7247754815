package storage

import (
	"cmp"
	"context"
	"slices"

	"github.com/waybill/waybill"
)

// Intake is what became of a batch from a source.
type Intake struct {
	Stored, Duplicates, Quarantined int
}

// TakeIn stores a source's messages and their receipts in one transaction. It
// drops those seen before, and quarantines any that break a limit, so that no
// message can wedge its source.
func (db *DB) TakeIn(ctx context.Context, source string, batch []waybill.Message) (intake Intake, err error) {
	batch = slices.Clone(batch)
	for i := range batch {
		batch[i].Source = source
	}
	err = db.conn.Transact(ctx, func(tx Querier) (err error) {
		intake, err = db.takeIn(ctx, tx, sourcedInsert, batch)
		return err
	})
	return intake, err
}

// TakeInCalls is TakeIn for callbacks, which bring their own Source and CreatedAt:
// several hooks share a commit, and a call may have arrived long before it.
func (db *DB) TakeInCalls(ctx context.Context, calls []Callback) (intake Intake, err error) {
	batch := pluck(calls, func(call *Callback) waybill.Message { return call.Message })
	err = db.conn.Transact(ctx, func(tx Querier) (err error) {
		intake, err = db.takeIn(ctx, tx, datedInsert, batch)
		return err
	})
	return intake, err
}

func (db *DB) takeIn(ctx context.Context, tx Querier, insert func(Dialect, []waybill.Message) SQL, batch []waybill.Message) (Intake, error) {
	valid := make([]waybill.Message, 0, len(batch))
	for _, msg := range batch {
		msg.ID = idOrNew(&msg)
		if flaw := msg.Validate(); flaw == nil {
			valid = append(valid, msg)
		} else if err := db.quarantineFlawed(ctx, tx, msg, flaw); err != nil {
			return Intake{}, err
		}
	}
	fresh, err := db.dropSeen(ctx, tx, valid)
	if err != nil {
		return Intake{}, err
	}
	intake := Intake{Stored: len(fresh), Duplicates: len(valid) - len(fresh), Quarantined: len(batch) - len(valid)}
	return intake, insertOutbox(ctx, tx, db.driver, insert, fresh)
}

// dropSeen writes intake receipts, whose scope is empty, and returns the messages
// that had none.
func (db *DB) dropSeen(ctx context.Context, tx Querier, msgs []waybill.Message) ([]waybill.Message, error) {
	type receipt struct{ source, id string }
	// Sorted, so that two overlapping batches lock their receipts in one order.
	receipts := pluck(msgs, func(m *waybill.Message) receipt { return receipt{m.Source, m.ID} })
	slices.SortFunc(receipts, func(a, b receipt) int {
		return cmp.Or(cmp.Compare(a.source, b.source), cmp.Compare(a.id, b.id))
	})
	unseen := make(map[receipt]bool, len(receipts))
	for chunk := range slices.Chunk(slices.Compact(receipts), db.driver.MaxRows()) {
		written, err := collect(ctx, tx, Q(`
			INSERT INTO waybill_receipts (scope, source, id, created_at)
			SELECT '', source, id, ? FROM (?) AS receipt WHERE true
			ON CONFLICT DO NOTHING RETURNING source, id`,
			db.driver.Now(), db.driver.Rows(
				texts("source", chunk, func(r *receipt) string { return r.source }),
				texts("id", chunk, func(r *receipt) string { return r.id }))),
			func(r *receipt) []any { return []any{&r.source, &r.id} })
		if err != nil {
			return nil, err
		}
		for _, r := range written {
			unseen[r] = true
		}
	}
	return slices.DeleteFunc(msgs, func(msg waybill.Message) bool {
		r := receipt{msg.Source, msg.ID}
		first := unseen[r]
		delete(unseen, r)
		return !first
	}), nil
}
