package sqlitestore

import "github.com/waybill/waybill/internal/storage"

const rowSize = `coalesce(length(CAST(payload AS BLOB)), length(payload_bytes), 0) + coalesce(length(CAST(headers AS BLOB)), 0)`

// messageValues turns a row of the outbox into [storage.MessageColumns].
func messageValues() storage.SQL {
	return storage.Q(`coalesce(?, ?) AS created_at, `+rowSize+` AS size, source, id, topic, nullif(message_key, '') AS message_key,
		content_type, headers, coalesce(payload_bytes, CAST(payload AS BLOB)) AS payload`, microseconds("created_at"), dialect{}.Now())
}

func (dialect) Outbox() storage.SQL {
	return storage.Q(`SELECT n, ? AS deliver_at, ? FROM waybill_outbox`, microseconds("deliver_at"), messageValues())
}
