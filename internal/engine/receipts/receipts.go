// Package receipts records in waybill_receipts which messages have been received from a
// source or applied by a handler, so that a repeat is recognised.
package receipts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/failover"
	"github.com/waybill/waybill/internal/names"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// InboxScope is the scope of the receipts for messages received from a source. No handler
// can have it.
const InboxScope = ""

// Key is the primary key of waybill_receipts.
const Key = "source, id, scope"

// Claim writes a handler's receipt for a message, and reports false if there already was one.
// It waits for a concurrent claim to commit or roll back. For a message from a replay with
// Reapply, it reports true one more time despite an earlier receipt.
func Claim(ctx context.Context, tx *storage.DB, scope string, msg waybill.Message) (bool, error) {
	return claim(ctx, tx, scope, msg, 0)
}

// claim is [Claim] for a message at a position in the log, which becomes the receipt's mark.
func claim(ctx context.Context, tx *storage.DB, scope string, msg waybill.Message, position int64) (bool, error) {
	if err := cmp.Or(names.Check("scope", scope), checkIdentity(msg)); err != nil {
		return false, fmt.Errorf("waybill: claim: %w", err)
	}
	replay := -position
	if msg.Reapply {
		replay = msg.Replay
	}
	server := failover.Pinned(ctx, tx)
	written, err := tx.Exec(ctx, tx.InsertNewIf("waybill_receipts", "scope, source, id, created_at, replay",
		query.Values(scope, msg.Source, msg.ID, tx.Now(), replay), server.IsCurrent()))
	if err == nil && written == 0 {
		err = server.Verify(ctx, tx)
	}
	if err == nil && written == 0 && msg.Reapply {
		written, err = tx.Exec(ctx, query.Bind(`
			UPDATE {waybill_receipts} SET replay = @replay WHERE source = @source AND id = @id AND scope = @scope AND replay < @replay`,
			query.Args{"replay": replay, "source": msg.Source, "id": msg.ID, "scope": scope}))
	}
	if err != nil {
		return false, fmt.Errorf("waybill: claim: %w", err)
	}
	return written > 0, nil
}

// ClaimAll is [Claim] for a batch, and reports the result for each message. The positions are
// those of the messages in the log, or zero.
func ClaimAll(ctx context.Context, tx *storage.DB, scope string, msgs []waybill.Message, positions []int64) (won []bool, err error) {
	inOneStatement := len(msgs) > 1 && names.Check("scope", scope) == nil && !slices.ContainsFunc(msgs, func(msg waybill.Message) bool {
		return msg.Reapply || checkIdentity(msg) != nil
	})
	if inOneStatement {
		if won, err = newBatch(scope, msgs, positions).insertNew(ctx, tx); err != nil {
			return nil, err
		}
		return won, failover.Pinned(ctx, tx).Verify(ctx, tx)
	}
	won = make([]bool, len(msgs))
	for i, msg := range msgs {
		if won[i], err = claim(ctx, tx, scope, msg, positions[i]); err != nil {
			return nil, err
		}
	}
	return won, nil
}

// Receive writes the inbox's receipts, and divides the messages into those that had none and
// the rest.
func Receive(ctx context.Context, tx *storage.DB, msgs []waybill.Message) (fresh, repeats []waybill.Message, err error) {
	written, err := newBatch(InboxScope, msgs, make([]int64, len(msgs))).insertNew(ctx, tx)
	if err != nil {
		return nil, nil, err
	}
	fresh, repeats = Split(msgs, written)
	return fresh, repeats, nil
}

// ReceiveWith is [Receive] that also writes the fresh messages to the outbox, in the same statement.
// They must be few and small enough for one.
func ReceiveWith(
	ctx context.Context, tx *storage.DB, inserter storage.DependentInserter, msgs []waybill.Message, columnsOf func([]waybill.Message) []query.Column,
) (fresh, repeats []waybill.Message, err error) {
	b := newBatch(InboxScope, msgs, make([]int64, len(msgs)))
	isFirst := make([]bool, len(msgs))
	for _, i := range b.first {
		isFirst[i] = true
	}
	distinct, _ := Split(msgs, isFirst)
	err = inserter.InsertNewKeysWith(ctx, tx, "waybill_receipts", Key, batchColumns, b.rows(tx, b.identities),
		storage.Dependent{Table: "waybill_outbox", Shared: "source, id", Columns: columnsOf(distinct)}, b.scanWritten)
	if err != nil {
		return nil, nil, err
	}
	fresh, repeats = Split(msgs, b.written)
	return fresh, repeats, nil
}

// Split divides messages into those that got a receipt and the rest, each in order.
func Split(msgs []waybill.Message, written []bool) (fresh, repeats []waybill.Message) {
	fresh = make([]waybill.Message, 0, len(msgs))
	for i, msg := range msgs {
		if written[i] {
			fresh = append(fresh, msg)
		} else {
			repeats = append(repeats, msg)
		}
	}
	return fresh, repeats
}

// checkIdentity refuses a message whose receipt could not be stored, or would be
// shared with every other message that lacks an id.
func checkIdentity(msg waybill.Message) error {
	if msg.ID == "" {
		return waybill.Permanent(errors.New("the message has no id"))
	}
	if msg.Source != "" {
		if err := names.Check("source", msg.Source); err != nil {
			return waybill.Permanent(err)
		}
	}
	return waybill.Permanent(waybill.Message{ID: msg.ID, Topic: "any"}.Validate())
}
