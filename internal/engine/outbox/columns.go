package outbox

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/names"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Columns turns messages into the columns to insert.
type Columns func(storage.Dialect, []waybill.Message) []query.Column

// localColumns are the ones that an application's role is granted.
func localColumns(dialect storage.Dialect, msgs []waybill.Message) []query.Column {
	type message = waybill.Message
	columns := append(make([]query.Column, 0, 9),
		query.Texts("id", msgs, IDOrNew),
		query.Texts("topic", msgs, func(m *message) string { return m.Topic }),
		query.Blobs("payload_bytes", msgs, func(m *message) []byte { return m.Payload }))
	columns = appendOptional(columns, query.Texts("message_key", msgs, func(m *message) string { return m.Key }))
	columns = appendOptional(columns, query.Texts("content_type", msgs, func(m *message) string { return m.ContentType }))
	columns = appendOptional(columns, query.Texts("headers", msgs, func(m *message) string { return EncodeHeaders(m.Headers) }))
	if deliverAt := query.Texts("deliver_at", msgs, deliveryTime); !allEmpty(deliverAt) {
		columns = append(columns, deliverAt.ConvertedBy(func(text query.SQL) query.SQL { return dialect.Timestamp(emptyAsNull(text)) }))
	}
	return columns
}

// appendOptional adds a column whose empty values are NULL. It keeps the statement as short as it
// can, because the application waits for it.
func appendOptional(columns []query.Column, column query.Column) []query.Column {
	switch {
	case allEmpty(column):
		return columns
	case len(column.Texts) == 1:
		return append(columns, column)
	}
	return append(columns, column.ConvertedBy(emptyAsNull))
}

func allEmpty(column query.Column) bool {
	return !slices.ContainsFunc(column.Texts, func(text string) bool { return text != "" })
}

// WithSource also writes each message's Source.
func WithSource(dialect storage.Dialect, msgs []waybill.Message) []query.Column {
	return append(localColumns(dialect, msgs), query.Texts("source", msgs, func(m *waybill.Message) string { return m.Source }))
}

// WithSourceAndTime also writes each message's Source and CreatedAt.
func WithSourceAndTime(dialect storage.Dialect, msgs []waybill.Message) []query.Column {
	createdAt := query.Texts("created_at", msgs, func(m *waybill.Message) string { return m.CreatedAt.UTC().Format(time.RFC3339Nano) })
	return append(WithSource(dialect, msgs), createdAt.ConvertedBy(dialect.Timestamp))
}

func emptyAsNull(text query.SQL) query.SQL {
	return query.Bind(`nullif(@text, '')`, query.Args{"text": text})
}

// IDOrNew returns the message's id, or a new one if it has none.
func IDOrNew(msg *waybill.Message) string {
	if msg.ID == "" {
		return names.NewID()
	}
	return msg.ID
}

func deliveryTime(msg *waybill.Message) string {
	if msg.DeliverAt.IsZero() {
		return ""
	}
	return msg.DeliverAt.UTC().Format(time.RFC3339Nano)
}

// EncodeHeaders writes the JSON whose size Message.Validate measured, or nothing
// when there are no headers.
func EncodeHeaders(headers map[string]string) string {
	if len(headers) == 0 {
		return ""
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(headers) // A map of strings always encodes.
	return strings.TrimSuffix(text.String(), "\n")
}
