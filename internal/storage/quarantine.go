package storage

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/plaintext"
)

// Callback is a callback on its way into the outbox or into quarantine.
type Callback struct {
	// Message has its ID, Source and CreatedAt set.
	Message waybill.Message
	// Token is unique to this arrival, whatever id the caller claimed.
	Token string
	// Reason says why the call failed verification, if it did.
	Reason string
	// Proof stands in for a credential that is not stored.
	Proof string
}

// Usage is an amount of quarantine or spool: what is taken, or the most allowed.
type Usage struct {
	Calls, Bytes int64
}

// Fits reports whether one more call of that size stays within the caps.
func (u Usage) Fits(size int64, caps Usage) bool {
	return u.Calls < caps.Calls && u.Bytes+size <= caps.Bytes
}

// Plus returns the usage with one more call of that size.
func (u Usage) Plus(size int64) Usage { return Usage{u.Calls + 1, u.Bytes + size} }

const quarantinedSize = `octet_length(metadata) + coalesce(octet_length(payload), 0)`

// QuarantineCalls keeps one hook's refused calls as far as the caps allow, and
// returns how many it had no room for. Nothing older makes way for them.
func (db *DB) QuarantineCalls(ctx context.Context, source string, calls []Callback, caps Usage) (turnedAway int, err error) {
	metadata := pluck(calls, func(call *Callback) string { return encodeMetadata(call.Message, call.Proof) })
	sizes := make([]int64, len(calls))
	for i := range calls {
		sizes[i] = int64(len(metadata[i]) + len(calls[i].Message.Payload))
	}
	// A flood against a full quarantine costs a read, and no lock or commit.
	used, err := quarantineUsage(ctx, db.conn, source)
	if err != nil || !used.Fits(slices.Min(sizes), caps) {
		return len(calls), err
	}
	err = db.conn.Transact(ctx, func(tx Querier) error {
		_, err := tx.Exec(ctx, db.driver.Upsert("waybill_quarantine_locks", "source", "source",
			Q(`SELECT ? AS source`, source), `source = excluded.source`))
		if err != nil {
			return err
		}
		if used, err = quarantineUsage(ctx, tx, source); err != nil {
			return err
		}
		for i, call := range calls {
			err := db.driver.CheckPayload(ctx, tx, int(sizes[i]))
			if !used.Fits(sizes[i], caps) || errors.Is(err, waybill.ErrInvalidMessage) {
				turnedAway++
				continue
			}
			if err != nil {
				return err
			}
			written, err := tx.Exec(ctx, db.driver.InsertNew("waybill_quarantine", "source, call_token, reason, received_at, metadata, payload",
				Q(`?, ?, ?, ?, ?, ?`, source, call.Token, call.Reason, call.Message.CreatedAt.UnixMicro(), metadata[i], call.Message.Payload)))
			if err != nil {
				return err
			}
			if written > 0 {
				used = used.Plus(sizes[i])
			}
		}
		return nil
	})
	return turnedAway, err
}

func quarantineUsage(ctx context.Context, q Querier, source string) (used Usage, err error) {
	_, err = ScanOne(ctx, q, Q(`SELECT count(*), coalesce(sum(`+quarantinedSize+`), 0) FROM waybill_quarantine WHERE source = ?`, source),
		&used.Calls, &used.Bytes)
	return used, err
}

// quarantineFlawed keeps a message that cannot enter the outbox. No cap applies,
// because its source is about to forget it. A payload that the server cannot receive
// is kept in parts.
func (db *DB) quarantineFlawed(ctx context.Context, tx Querier, msg waybill.Message, flaw error) error {
	parts := [][]byte{msg.Payload}
	if err := db.driver.CheckPayload(ctx, tx, len(msg.Payload)); errors.Is(err, waybill.ErrInvalidMessage) {
		parts = slices.Collect(slices.Chunk(msg.Payload, db.driver.StatementBytes()))
	} else if err != nil {
		return err
	}
	for i, part := range parts {
		reason := plaintext.Error(flaw)
		if len(parts) > 1 {
			reason = fmt.Sprintf("part %d of %d: %s", i+1, len(parts), reason)
		}
		_, err := tx.Exec(ctx, Q(`
			INSERT INTO waybill_quarantine (source, reason, received_at, metadata, payload) VALUES (?, ?, ?, ?, ?)`,
			msg.Source, reason, db.driver.Now(), encodeMetadata(msg, ""), part))
		if err != nil {
			return err
		}
	}
	return nil
}

const headerField = "header."

// encodeMetadata percent-encodes, because the metadata may not be text at all.
func encodeMetadata(msg waybill.Message, proof string) string {
	fields := url.Values{"id": {msg.ID}, "topic": {msg.Topic}, "key": {msg.Key}, "content_type": {msg.ContentType}}
	for name, value := range msg.Headers {
		fields.Set(headerField+name, value)
	}
	if proof != "" {
		fields.Set("proof", proof)
	}
	return fields.Encode()
}

func decodeMetadata(metadata string, call *Callback) {
	msg := &call.Message
	fixed := map[string]*string{
		"id": &msg.ID, "topic": &msg.Topic, "key": &msg.Key, "content_type": &msg.ContentType, "proof": &call.Proof,
	}
	msg.Headers = map[string]string{}
	// Not url.ParseQuery, which gives up on a message with very many headers.
	for pair := range strings.SplitSeq(metadata, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		value, _ = url.QueryUnescape(value)
		if header, ok := strings.CutPrefix(name, headerField); ok {
			msg.Headers[header] = value
		} else if field := fixed[name]; field != nil {
			*field = value
		}
	}
}
