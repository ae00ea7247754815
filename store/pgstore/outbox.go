package pgstore

import "github.com/waybill/waybill/internal/storage"

const rowSize = `coalesce(octet_length(payload), octet_length(payload_bytes), 0) + coalesce(octet_length(headers), 0)`

// messageValues turns a row of the outbox into [storage.MessageColumns].
func messageValues() storage.SQL {
	// A SQL_ASCII database holds any bytes, and they are passed on as they are.
	const payload = `coalesce(payload_bytes, convert_to(payload,
		(SELECT CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END)::name))`
	return storage.Q(`? AS created_at, `+rowSize+` AS size, source, id, topic, nullif(message_key, '') AS message_key,
		content_type, headers, `+payload+` AS payload`, finite("created_at"))
}

// finite allows for 'infinity', which the table takes and no integer can hold.
func finite(column string) storage.SQL {
	return microseconds(`least(greatest(` + column + `, '0001-01-01Z'), '9999-12-31Z')`)
}

func (dialect) Outbox() storage.SQL {
	return storage.Q(`SELECT n, CASE WHEN deliver_at IS NOT NULL THEN ? END AS deliver_at, ? FROM waybill_outbox`,
		finite("deliver_at"), messageValues())
}
