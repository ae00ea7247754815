// Package outbox writes messages to waybill_outbox, and deletes those that have not reached
// the log yet.
package outbox

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/storage"
)

// Enqueue validates every message and then inserts them all, in order.
func Enqueue(ctx context.Context, tx *storage.DB, msgs []waybill.Message) error {
	return enqueue(ctx, tx, msgs, func(msgs []waybill.Message) error { return Insert(ctx, tx, localColumns, msgs) })
}

// EnqueueInternal is [Enqueue] for a message from [storage.InternalSource].
func EnqueueInternal(ctx context.Context, tx *storage.DB, msg waybill.Message) error {
	return enqueue(ctx, tx, []waybill.Message{msg}, func(msgs []waybill.Message) error { return Insert(ctx, tx, WithSource, msgs) })
}

// EnqueueWithInternal is [Enqueue], with rows from [storage.InternalSource] in the same statement.
// Those are neither checked nor observed.
func EnqueueWithInternal(ctx context.Context, tx *storage.DB, msgs, internal []waybill.Message) error {
	if len(msgs)+len(internal) == 0 {
		return nil
	}
	return enqueue(ctx, tx, msgs, func(msgs []waybill.Message) error {
		all := slices.Concat(msgs, internal)
		for i := range msgs {
			all[i].Source = ""
		}
		return Insert(ctx, tx, WithSource, all)
	})
}

func enqueue(ctx context.Context, tx *storage.DB, msgs []waybill.Message, insert func([]waybill.Message) error) (err error) {
	for i, msg := range msgs {
		if err := cmp.Or(refuseCommand(msg), Check(ctx, tx, msg)); err != nil {
			if len(msgs) > 1 {
				return fmt.Errorf("waybill: enqueue message %d of %d: %w", i+1, len(msgs), err)
			}
			return fmt.Errorf("waybill: enqueue: %w", err)
		}
	}
	if observer := tx.Backend.Observers.Observer(); observer != nil {
		var done func(error)
		msgs, done = observer.Enqueuing(ctx, msgs)
		defer func() { done(err) }()
	}
	tx.Backend.Enqueues.Add(1)
	if err := insert(msgs); err != nil {
		return fmt.Errorf("waybill: enqueue: %w", err)
	}
	return nil
}

// Check validates a message against Waybill's limits and the server's. An error that does
// not wrap [waybill.ErrInvalidMessage] is the database's own.
func Check(ctx context.Context, db *storage.DB, msg waybill.Message) error {
	if err := msg.Validate(); err != nil {
		return err
	}
	return db.CheckPayload(ctx, db, len(msg.Payload))
}

// Insert writes messages that have passed [Check], in as few statements as their size allows.
func Insert(ctx context.Context, tx *storage.DB, columns Columns, msgs []waybill.Message) error {
	room := tx.StatementBytes()
	for len(msgs) > 0 {
		count, size := 1, roughSize(&msgs[0])
		for ; count < min(len(msgs), tx.MaxRows()); count++ {
			if size += roughSize(&msgs[count]); size > room {
				break
			}
		}
		if _, err := tx.Exec(ctx, tx.Insert(tx.Dialect, "waybill_outbox", columns(tx.Dialect, msgs[:count])).Routine()); err != nil {
			return err
		}
		msgs = msgs[count:]
	}
	return nil
}

// roughSize counts the parts of a message that can be large.
func roughSize(msg *waybill.Message) int {
	size := len(msg.Payload)
	for name, value := range msg.Headers {
		size += len(name) + len(value)
	}
	return size
}
