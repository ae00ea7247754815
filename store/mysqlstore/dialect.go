package mysqlstore

import (
	"strconv"
	"strings"

	"github.com/waybill/waybill/internal/storage"
)

type dialect struct{}

func (dialect) Now() storage.SQL {
	return storage.Q(`timestampdiff(MICROSECOND, '1970-01-01', utc_timestamp(6))`)
}

// Server relies on replication, which demands a different id of each.
func (dialect) Server() storage.SQL { return storage.Q(`@@global.server_id`) }

func (dialect) Instant(text storage.SQL) storage.SQL { return text }

// MaxRows keeps a statement of the longest errors and keys within [leastPacket].
func (dialect) MaxRows() int { return 500 }

func (dialect) Rows(columns ...storage.Column) storage.SQL {
	selects := make([]storage.SQL, columns[0].Len())
	values := make([]storage.SQL, len(columns))
	for row := range selects {
		for i, column := range columns {
			if values[i] = storage.Q(`?`, column.Value(row)); row == 0 {
				values[i].Text += " AS " + column.Name
			}
		}
		selects[row] = storage.Q(`SELECT ?`, storage.Join(", ", values))
	}
	return storage.Join(" UNION ALL ", selects)
}

func (dialect) OneOf(column string, numbers []int64) storage.SQL {
	return storage.Q(column + " IN (" + list(numbers) + ")")
}

// list writes numbers between commas, or NULL for none.
func list(numbers []int64) string {
	if len(numbers) == 0 {
		return "NULL"
	}
	var text []byte
	for _, number := range numbers {
		text = strconv.AppendInt(append(text, ','), number, 10)
	}
	return string(text[1:])
}

func (dialect) Among(column string, query storage.SQL) storage.SQL {
	return storage.Q(column+` IN (?)`, query)
}

var patternToLike = strings.NewReplacer(`*`, `%`, `%`, `!%`, `_`, `!_`, `!`, `!!`)

func (dialect) Match(column, pattern string) storage.SQL {
	return storage.Q(column+` LIKE ? ESCAPE '!'`, patternToLike.Replace(pattern))
}

// SameKey is an equality, since a range is not looked up for each row of an outer query.
func (dialect) SameKey(column string, key storage.SQL) storage.SQL {
	return storage.Q(column+` = ?`, key)
}

func (dialect) Timed(route storage.SQL) storage.SQL { return storage.Q(`h.timed_route = ?`, route) }

func (dialect) UsingIndex(name string) string { return " FORCE INDEX (" + name + ")" }

const (
	// deliverAt is an outbox row's delivery time in microseconds since 1970.
	deliverAt = `(timestampdiff(MICROSECOND, '1970-01-01', deliver_clock) - deliver_offset * 1000000)`
	// messageValues turns a row of the outbox into [storage.MessageColumns].
	messageValues = `created_micros AS created_at, size, source, id, topic, nullif(message_key, '') AS message_key,
		content_type, headers, coalesce(payload_bytes, payload) AS payload`
)

func (dialect) Outbox() storage.SQL {
	return storage.Q(`SELECT n, ` + deliverAt + ` AS deliver_at, ` + messageValues + ` FROM waybill_outbox`)
}
