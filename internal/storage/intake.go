package storage

import (
	"context"
	"errors"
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
		intake, err = db.takeIn(ctx, tx, sourcedColumns, batch)
		return err
	})
	return intake, err
}

// TakeInCalls is TakeIn for callbacks, which bring their own Source and CreatedAt:
// several hooks share a commit, and a call may have arrived long before it.
func (db *DB) TakeInCalls(ctx context.Context, calls []Callback) (intake Intake, err error) {
	batch := pluck(calls, func(call *Callback) waybill.Message { return call.Message })
	err = db.conn.Transact(ctx, func(tx Querier) (err error) {
		intake, err = db.takeIn(ctx, tx, datedColumns, batch)
		return err
	})
	return intake, err
}

func (db *DB) takeIn(ctx context.Context, tx Querier, columns outboxColumns, batch []waybill.Message) (Intake, error) {
	valid := make([]waybill.Message, 0, len(batch))
	for _, msg := range batch {
		msg.ID = idOrNew(&msg)
		err := checkMessage(ctx, tx, db.driver, msg)
		if err == nil {
			valid = append(valid, msg)
		} else if errors.Is(err, waybill.ErrInvalidMessage) {
			err = db.quarantineFlawed(ctx, tx, msg, err)
		}
		if err != nil {
			return Intake{}, err
		}
	}
	fresh, err := dropSeen(ctx, tx, db.driver, intakeScope, valid)
	if err != nil {
		return Intake{}, err
	}
	intake := Intake{Stored: len(fresh), Duplicates: len(valid) - len(fresh), Quarantined: len(batch) - len(valid)}
	return intake, insertOutbox(ctx, tx, db.driver, columns, fresh)
}
