package storage

import (
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/waybill/waybill"
)

// maxStatementBytes keeps an INSERT well below any database's packet limit.
const maxStatementBytes = 128 << 20

// Enqueue validates every message and then inserts them all, in order.
func (b *Backend) Enqueue(ctx context.Context, tx Querier, msgs []waybill.Message) (err error) {
	for i, msg := range msgs {
		if err := msg.Validate(); err != nil {
			if len(msgs) > 1 {
				return fmt.Errorf("waybill: enqueue message %d of %d: %w", i+1, len(msgs), err)
			}
			return fmt.Errorf("waybill: enqueue: %w", err)
		}
	}
	if observer := b.Watch.Observer(); observer != nil {
		var done func(error)
		msgs, done = observer.Enqueuing(ctx, msgs)
		defer func() { done(err) }()
	}
	b.enqueues.Add(1)
	if err := insertOutbox(ctx, tx, b.Driver, localInsert, msgs); err != nil {
		return fmt.Errorf("waybill: enqueue: %w", err)
	}
	return nil
}

func insertOutbox(ctx context.Context, tx Querier, dialect Dialect, insert func(Dialect, []waybill.Message) SQL, msgs []waybill.Message) error {
	for len(msgs) > 0 {
		count, size := 0, 0
		for ; count < min(len(msgs), dialect.MaxRows()) && size < maxStatementBytes; count++ {
			size += len(msgs[count].Payload)
		}
		if _, err := tx.Exec(ctx, insert(dialect, msgs[:count])); err != nil {
			return err
		}
		msgs = msgs[count:]
	}
	return nil
}

const (
	outboxColumns = `id, topic, message_key, payload_bytes, content_type, headers, deliver_at`
	outboxValues  = `id, topic, nullif(message_key, ''), payload, nullif(content_type, ''), nullif(headers, ''), ?`
)

func localInsert(dialect Dialect, msgs []waybill.Message) SQL {
	return Q(`INSERT INTO waybill_outbox (`+outboxColumns+`) SELECT `+outboxValues+` FROM (?) AS message`,
		dialect.Instant(Q(`nullif(deliver_at, '')`)), dialect.Rows(messageColumns(msgs)...))
}

// sourcedInsert also writes each message's Source.
func sourcedInsert(dialect Dialect, msgs []waybill.Message) SQL {
	return Q(`INSERT INTO waybill_outbox (`+outboxColumns+`, source) SELECT `+outboxValues+`, source FROM (?) AS message`,
		dialect.Instant(Q(`nullif(deliver_at, '')`)),
		dialect.Rows(append(messageColumns(msgs), texts("source", msgs, sourceOf))...))
}

// datedInsert also writes each message's Source and CreatedAt.
func datedInsert(dialect Dialect, msgs []waybill.Message) SQL {
	createdAt := texts("created_at", msgs, func(m *waybill.Message) string { return m.CreatedAt.UTC().Format(time.RFC3339Nano) })
	return Q(`
		INSERT INTO waybill_outbox (`+outboxColumns+`, source, created_at)
		SELECT `+outboxValues+`, source, ? FROM (?) AS message`,
		dialect.Instant(Q(`nullif(deliver_at, '')`)), dialect.Instant(Q(`created_at`)),
		dialect.Rows(append(messageColumns(msgs), texts("source", msgs, sourceOf), createdAt)...))
}

func messageColumns(msgs []waybill.Message) []Column {
	type message = waybill.Message
	return []Column{
		texts("id", msgs, idOrNew),
		texts("topic", msgs, func(m *message) string { return m.Topic }),
		texts("message_key", msgs, func(m *message) string { return m.Key }),
		blobs("payload", msgs, func(m *message) []byte { return m.Payload }),
		texts("content_type", msgs, func(m *message) string { return m.ContentType }),
		texts("headers", msgs, func(m *message) string { return encodeHeaders(m.Headers) }),
		texts("deliver_at", msgs, deliveryTime),
	}
}

func sourceOf(msg *waybill.Message) string { return msg.Source }

// NewID returns a unique, time-ordered message id.
func NewID() string {
	return uuid.Must(uuid.NewV7()).String()
}

func idOrNew(msg *waybill.Message) string {
	if msg.ID == "" {
		return NewID()
	}
	return msg.ID
}

func deliveryTime(msg *waybill.Message) string {
	if msg.DeliverAt.IsZero() {
		return ""
	}
	return msg.DeliverAt.UTC().Format(time.RFC3339Nano)
}
