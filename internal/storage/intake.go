package storage

import (
	"context"
	"net/url"
	"slices"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/plaintext"
)

// Intake is what became of a batch from a source.
type Intake struct {
	Stored, Duplicates, Quarantined int
}

// TakeIn stores a source's messages and their receipts in one transaction. It
// drops those seen before, and quarantines any that break a limit, so that no
// message can wedge its source.
func (db *DB) TakeIn(ctx context.Context, source string, batch []waybill.Message) (Intake, error) {
	var intake Intake
	err := db.conn.Transact(ctx, func(tx Querier) error {
		valid := make([]waybill.Message, 0, len(batch))
		for _, msg := range batch {
			msg.ID = idOrNew(&msg)
			flaw := msg.Validate()
			if flaw == nil {
				valid = append(valid, msg)
				continue
			}
			intake.Quarantined++
			if err := db.quarantine(ctx, tx, source, msg, flaw); err != nil {
				return err
			}
		}
		fresh, err := db.dropSeen(ctx, tx, source, valid)
		if err != nil {
			return err
		}
		intake.Stored, intake.Duplicates = len(fresh), len(valid)-len(fresh)
		return insertOutbox(ctx, tx, db.driver, source, fresh)
	})
	return intake, err
}

// dropSeen writes intake receipts, whose scope is empty, and returns the messages
// that had none.
func (db *DB) dropSeen(ctx context.Context, tx Querier, source string, msgs []waybill.Message) ([]waybill.Message, error) {
	// Sorted, so that two overlapping batches lock their receipts in one order.
	ids := pluck(msgs, func(m *waybill.Message) string { return m.ID })
	slices.Sort(ids)
	unseen := make(map[string]bool, len(ids))
	for chunk := range slices.Chunk(slices.Compact(ids), db.driver.MaxRows()) {
		written, err := collect(ctx, tx, Q(`
			INSERT INTO waybill_receipts (scope, source, id, created_at)
			SELECT '', ?, id, ? FROM (?) AS receipt WHERE true
			ON CONFLICT DO NOTHING RETURNING id`,
			source, db.driver.Now(), db.driver.Rows(Column{Name: "id", Texts: chunk})),
			func(id *string) []any { return []any{id} })
		if err != nil {
			return nil, err
		}
		for _, id := range written {
			unseen[id] = true
		}
	}
	return slices.DeleteFunc(msgs, func(msg waybill.Message) bool {
		first := unseen[msg.ID]
		delete(unseen, msg.ID)
		return !first
	}), nil
}

// quarantine keeps a message that cannot enter the outbox. Its metadata is
// percent-encoded, because it may not be text at all.
func (db *DB) quarantine(ctx context.Context, tx Querier, source string, msg waybill.Message, flaw error) error {
	metadata := url.Values{"id": {msg.ID}, "topic": {msg.Topic}, "key": {msg.Key}, "content_type": {msg.ContentType}}
	for name, value := range msg.Headers {
		metadata.Set("header."+name, value)
	}
	_, err := tx.Exec(ctx, Q(`
		INSERT INTO waybill_quarantine (source, reason, received_at, metadata, payload) VALUES (?, ?, ?, ?, ?)`,
		source, plaintext.Error(flaw), db.driver.Now(), metadata.Encode(), msg.Payload))
	return err
}
