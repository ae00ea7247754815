// Package inbox stores what arrives from sources and hooks, each message once. From there
// it is an ordinary message in the outbox that has a source.
package inbox

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/conflicts"
	"github.com/waybill/waybill/internal/engine/outbox"
	"github.com/waybill/waybill/internal/engine/quarantine"
	"github.com/waybill/waybill/internal/engine/receipts"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Outcome counts what became of a batch. Duplicates have a repeated id, whatever their content.
type Outcome struct {
	Stored, Duplicates, Quarantined int
}

// Store writes a source's messages and their receipts in one transaction. It drops identical
// repeats, leaves other repeats to package conflicts, and quarantines any message that breaks a
// limit, so that no message can block its source.
func Store(ctx context.Context, db *storage.DB, source string, batch []waybill.Message) (Outcome, error) {
	return storeFromSource(ctx, db, source, waybill.QuarantineConflicts, batch)
}

func storeFromSource(ctx context.Context, db *storage.DB, source string, policy waybill.ConflictPolicy, batch []waybill.Message) (Outcome, error) {
	batch = slices.Clone(batch)
	for i := range batch {
		batch[i].Source, batch[i].CreatedAt = source, time.Time{}
	}
	rule := func(string) conflicts.Rule { return conflicts.Rule{Policy: policy} }
	return writer{columns: outbox.WithSource, ruleOf: rule}.store(ctx, db, batch)
}

// StoreCalls is [Store] for callbacks, which bring their own Source and CreatedAt:
// several hooks share a commit, and a callback may have arrived long before it.
func StoreCalls(ctx context.Context, db *storage.DB, calls []quarantine.Callback, ruleOf func(hook string) conflicts.Rule) (Outcome, error) {
	batch := query.Map(calls, func(call *quarantine.Callback) waybill.Message { return call.Message })
	return writer{columns: outbox.WithSourceAndTime, ruleOf: ruleOf, forHooks: true}.store(ctx, db, batch)
}

// Admit replaces a quarantined callback with its message, in one transaction. The
// outcome is zero if someone else has admitted or dropped it.
func Admit(ctx context.Context, db *storage.DB, number int64, call quarantine.Callback, rule conflicts.Rule) (outcome Outcome, err error) {
	err = db.Transact(ctx, func(tx *storage.DB) error {
		dropped, err := quarantine.Drop(ctx, tx, number)
		if err == nil && dropped > 0 {
			outcome, err = StoreCalls(ctx, tx, []quarantine.Callback{call}, func(string) conflicts.Rule { return rule })
		}
		return err
	})
	return outcome, err
}

// writer is what differs between storing for a source and for hooks.
type writer struct {
	columns  outbox.Columns
	ruleOf   func(source string) conflicts.Rule
	forHooks bool
}

func (w writer) store(ctx context.Context, db *storage.DB, batch []waybill.Message) (outcome Outcome, err error) {
	var unchecked []conflicts.Repeat
	err = db.Transact(ctx, func(tx *storage.DB) error {
		valid, err := quarantineInvalid(ctx, tx, batch)
		if err != nil {
			return err
		}
		fresh, repeats, err := w.receive(ctx, tx, valid)
		if err != nil {
			return err
		}
		outcome = Outcome{Stored: len(fresh), Duplicates: len(repeats), Quarantined: len(batch) - len(valid)}
		unchecked = query.Map(repeats, func(msg *waybill.Message) conflicts.Repeat {
			return conflicts.Repeat{Message: *msg, Rule: w.ruleOf(msg.Source)}
		})
		// A hook's role may not be allowed to read the log.
		if !w.forHooks {
			if unchecked, err = conflicts.DropIdentical(ctx, tx, unchecked, fresh); err != nil {
				return err
			}
		}
		return conflicts.Hold(ctx, tx, unchecked)
	})
	if err == nil && len(unchecked) > 0 {
		db.Backend.Repeated.Notify()
	}
	return outcome, err
}

// receive writes the receipts, and the messages that had none. Callers wait for a hook's batch, so
// that is one statement if the database can do it. A source's batch may be too large for one.
func (w writer) receive(ctx context.Context, tx *storage.DB, msgs []waybill.Message) (fresh, repeats []waybill.Message, err error) {
	if inserter, ok := tx.Dialect.(storage.DependentInserter); ok && w.forHooks && len(msgs) > 0 {
		return receipts.ReceiveWith(ctx, tx, inserter, msgs, func(msgs []waybill.Message) []query.Column { return w.columns(tx.Dialect, msgs) })
	}
	if fresh, repeats, err = receipts.Receive(ctx, tx, msgs); err != nil {
		return nil, nil, err
	}
	return fresh, repeats, outbox.Insert(ctx, tx, w.columns, fresh)
}

// quarantineInvalid returns the rest of the batch, each message with an id.
func quarantineInvalid(ctx context.Context, tx *storage.DB, batch []waybill.Message) ([]waybill.Message, error) {
	valid := make([]waybill.Message, 0, len(batch))
	for _, msg := range batch {
		msg.ID = outbox.IDOrNew(&msg)
		err := outbox.Check(ctx, tx, msg)
		if err == nil {
			valid = append(valid, msg)
		} else if errors.Is(err, waybill.ErrInvalidMessage) {
			err = quarantine.AddInvalid(ctx, tx, msg, err)
		}
		if err != nil {
			return nil, err
		}
	}
	return valid, nil
}
