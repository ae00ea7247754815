package quarantine

import (
	"context"
	"errors"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Kind says why an entry is in the table.
type Kind string

// The kinds of entry. All but Rejected are messages with a repeated id, which package conflicts
// manages. They have no call token, so that no release's Reverify takes them for callbacks.
const (
	// Rejected failed verification or broke a limit.
	Rejected Kind = ""
	// Unchecked waits for a relay to compare it with the original. Most turn out to be
	// identical, so operators do not see them.
	Unchecked Kind = "unchecked"
	// Conflict differs from the original.
	Conflict Kind = "conflict"
	// Unmatched cannot be compared, because the original has been pruned.
	Unmatched Kind = "unmatched"
)

// Visible is true for the entries that operators see.
var Visible = query.New(`kind <> 'unchecked'`)

// Repeat is a message with a repeated id, on its way into the table.
type Repeat struct {
	// Message's CreatedAt, if it is zero, becomes the database's time.
	Message     waybill.Message
	Kind        Kind
	Reason      string
	Fingerprint string
	// Comparison is JSON text.
	Comparison query.SQL
}

// SizeOf returns how much of a quota a message takes.
func SizeOf(msg waybill.Message) int64 { return int64(len(encodeMetadata(msg, "")) + len(msg.Payload)) }

// repeatsPerStatement stays well below every database's limit on a statement's arguments.
const repeatsPerStatement = 200

// AddRepeats stores, in order, each repeat whose source has none with the same fingerprint. One that
// is too large for the server is stored as by [AddInvalid].
func AddRepeats(ctx context.Context, tx *storage.DB, repeats ...Repeat) error {
	var (
		rows []query.SQL
		size int
	)
	flush := func() error {
		if len(rows) == 0 {
			return nil
		}
		insert := tx.InsertNew("waybill_quarantine",
			"source, kind, message_id, fingerprint, comparison, reason, received_at, metadata, payload", query.Join("), (", rows))
		rows, size = nil, 0
		return query.ExecAll(ctx, tx, insert)
	}
	for _, r := range repeats {
		msg, metadata := r.Message, encodeMetadata(r.Message, "")
		own := len(metadata) + len(msg.Payload)
		err := tx.CheckPayload(ctx, tx, own)
		if errors.Is(err, waybill.ErrInvalidMessage) {
			if err := AddInvalid(ctx, tx, msg, err); err != nil {
				return err
			}
			continue
		}
		if err == nil && (len(rows) == repeatsPerStatement || size+own > tx.StatementBytes()) {
			err = flush()
		}
		if err != nil {
			return err
		}
		receivedAt := tx.Now()
		if !msg.CreatedAt.IsZero() {
			receivedAt = query.Value(msg.CreatedAt.UnixMicro())
		}
		rows = append(rows, query.Values(msg.Source, string(r.Kind), msg.ID, r.Fingerprint, r.Comparison, r.Reason, receivedAt, metadata, msg.Payload))
		size += own
	}
	return flush()
}
