// Package notices enqueues the messages that tell an application about a dead message.
package notices

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/outbox"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// hashDigits is how many hexadecimal digits end a notice's id.
const hashDigits = 16

// IDPrefix begins the id of every notice about a message with this id. Hexadecimal digits follow it.
func IDPrefix(id string) string {
	const separator = "~dead-"
	if len(id)+len(separator)+hashDigits > waybill.MaxNameBytes {
		id = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(id)))
	}
	return id + separator
}

// Sender writes the notices of one route.
type Sender struct {
	Topic   string
	Route   string
	RouteID int64
	// Endpoint is set if the messages died on the way to one.
	Endpoint string
}

// notice has no payload, because the database copies that from the log.
type notice struct {
	waybill.Message
	position int64
}

// Enqueue writes a notice for each of the log's rows, under the alias l, that has a cause and meets a
// condition. It leaves out erased messages and notices. The causes are by position.
func (s Sender) Enqueue(ctx context.Context, tx *storage.DB, causes map[int64]string, where query.SQL) error {
	var (
		scanner   messagelog.Scanner
		positions []int64
		all       []notice
	)
	for position := range causes {
		positions = append(positions, position)
	}
	err := tx.Query(ctx, query.Bind(`SELECT `+messagelog.Columns+`, NULL FROM {waybill_log} AS l WHERE @chosen AND NOT l.erased AND @where ORDER BY l.position`,
		query.Args{"chosen": tx.OneOf("l.position", positions), "where": where}), func(row query.Row) error {
		if err := row.Scan(scanner.Fields()...); err != nil {
			return err
		}
		record := scanner.Record()
		if _, isNotice := record.Message.DeadNotice(); !isNotice {
			all = append(all, notice{s.noticeOf(record.Message, causes[record.Position]), record.Position})
		}
		return nil
	})
	if err != nil {
		return err
	}
	for len(all) > 0 {
		count, size := 0, 0
		for ; count < min(len(all), tx.MaxRows()) && size < tx.StatementBytes()/2; count++ {
			size += len(outbox.EncodeHeaders(all[count].Headers))
		}
		if err := insert(ctx, tx, all[:count]); err != nil {
			return err
		}
		all = all[count:]
	}
	return nil
}

// noticeOf gives a message the same notice id each time that it dies on one route, so that a
// handler with receipts compensates once.
func (s Sender) noticeOf(dead waybill.Message, cause string) waybill.Message {
	hash := sha256.Sum256(fmt.Appendf(nil, "%d\x00%s\x00%s", s.RouteID, dead.Source, s.Endpoint))
	own := map[string]string{
		waybill.DeadIDHeader: dead.ID, waybill.DeadTopicHeader: dead.Topic, waybill.DeadRouteHeader: s.Route, waybill.DeadErrorHeader: cause,
	}
	if s.Endpoint != "" {
		own[waybill.DeadEndpointHeader] = s.Endpoint
	}
	if dead.Source != "" {
		own[waybill.DeadSourceHeader] = dead.Source
	}
	msg := waybill.Message{
		ID: fmt.Sprintf("%s%x", IDPrefix(dead.ID), hash[:hashDigits/2]), Topic: s.Topic, Key: dead.Key, ContentType: dead.ContentType,
		Headers: maps.Clone(own),
	}
	for name, value := range dead.Headers {
		// These would make the notice pass for the original event, or for a timer.
		if lower := strings.ToLower(name); !strings.HasPrefix(lower, "ce-") && !strings.HasPrefix(lower, "waybill-") {
			msg.Headers[name] = value
		}
	}
	if msg.Validate() != nil {
		msg.Headers = own
	}
	return msg
}

func insert(ctx context.Context, tx *storage.DB, all []notice) error {
	emptyAsNull := func(text query.SQL) query.SQL { return query.Bind(`nullif(@text, '')`, query.Args{"text": text}) }
	payloadAt := func(position query.SQL) query.SQL {
		return query.Bind(`(SELECT l.payload FROM {waybill_log} AS l WHERE l.position = @position)`, query.Args{"position": position})
	}
	return query.ExecAll(ctx, tx, tx.Insert(tx.Dialect, "waybill_outbox", []query.Column{
		query.Texts("id", all, func(n *notice) string { return n.ID }),
		query.Texts("topic", all, func(n *notice) string { return n.Topic }),
		query.Texts("message_key", all, func(n *notice) string { return n.Key }).ConvertedBy(emptyAsNull),
		query.Texts("content_type", all, func(n *notice) string { return n.ContentType }).ConvertedBy(emptyAsNull),
		query.Texts("headers", all, func(n *notice) string { return outbox.EncodeHeaders(n.Headers) }),
		query.Ints("payload_bytes", all, func(n *notice) int64 { return n.position }).ConvertedBy(payloadAt),
	}))
}

// About is true for the rows, under the alias l, that are notices about a message in the log
// that meets a condition. The condition refers to that message by the alias dead.
func About(dialect storage.Dialect, condition query.SQL) query.SQL {
	return query.Bind(query.Some(`{waybill_log} AS dead WHERE dead.id = @dead_id AND @condition`),
		query.Args{"dead_id": dialect.Header("l.headers", waybill.DeadIDHeader), "condition": condition})
}
