package storage

import (
	"context"
	"errors"
	"fmt"

	"github.com/waybill/waybill"
)

// Claim writes a handler's receipt for a message, and reports false if there
// already was one. It waits for a concurrent claim to commit or roll back. A replay
// that reapplies wins the claim once more.
func (b *Backend) Claim(ctx context.Context, tx Querier, scope string, msg waybill.Message) (bool, error) {
	if err := CheckName("scope", scope); err != nil {
		return false, fmt.Errorf("waybill: claim: %w", err)
	}
	if err := checkIdentity(msg); err != nil {
		return false, fmt.Errorf("waybill: claim: %w", err)
	}
	replay, onConflict := int64(0), `DO NOTHING`
	if msg.Reapply {
		replay, onConflict = msg.Replay, `DO UPDATE SET replay = excluded.replay WHERE receipt.replay < excluded.replay`
	}
	written, err := tx.Exec(ctx, Q(`
		INSERT INTO waybill_receipts AS receipt (scope, source, id, created_at, replay) VALUES (?, ?, ?, ?, ?)
		ON CONFLICT (source, id, scope) `+onConflict,
		scope, msg.Source, msg.ID, b.Driver.Now(), replay))
	if err != nil {
		return false, fmt.Errorf("waybill: claim: %w", err)
	}
	return written > 0, nil
}

// checkIdentity refuses a message whose receipt could not be stored, or would be
// shared with every other message that lacks an id.
func checkIdentity(msg waybill.Message) error {
	if msg.ID == "" {
		return waybill.Permanent(errors.New("the message has no id"))
	}
	if msg.Source != "" {
		if err := CheckName("source", msg.Source); err != nil {
			return waybill.Permanent(err)
		}
	}
	return waybill.Permanent(waybill.Message{ID: msg.ID, Topic: "any"}.Validate())
}
