package mysqlstore

import (
	"strings"

	"github.com/waybill/waybill/internal/query"
)

type dialect struct{}

var now = query.New(`timestampdiff(MICROSECOND, '1970-01-01', utc_timestamp(6))`)

func (dialect) Now() query.SQL { return now }

// ServerID relies on replication, which requires each server to have a different id.
func (dialect) ServerID() query.SQL { return query.New(`@@global.server_id`) }

func (dialect) Location() query.SQL {
	return query.New(`database()`)
}

func (dialect) Timestamp(text query.SQL) query.SQL { return text }

// MaxRows keeps a statement of the longest errors and keys within [minPacket].
func (dialect) MaxRows() int { return 500 }

func (dialect) Rows(columns ...query.Column) query.SQL {
	selects := make([]query.SQL, columns[0].Len())
	values := make([]any, len(columns))
	for row := range selects {
		for i, column := range columns {
			if values[i] = column.Value(row); row == 0 {
				values[i] = named(values[i], column.Name)
			}
		}
		selects[row] = selectValues(values)
	}
	return query.Join(" UNION ALL ", selects)
}

func named(value any, name query.Text) query.SQL {
	return query.Bind(`@value AS `+name, query.Args{"value": value})
}

func selectValues(values []any) query.SQL {
	return query.Bind(`SELECT @values`, query.Args{"values": query.Values(values...)})
}

func (dialect) OneOf(column query.Text, numbers []int64) query.SQL {
	return query.New(column + " IN (" + list(numbers) + ")")
}

// list writes numbers between commas, or NULL for none.
func list(numbers []int64) query.Text {
	if len(numbers) == 0 {
		return "NULL"
	}
	return query.Numbers(numbers)
}

func (dialect) OneOfTexts(column query.Text, texts []string) query.SQL {
	return query.In(column, texts)
}

func (dialect) Among(column query.Text, subquery query.SQL) query.SQL {
	return query.Bind(column+` IN (@subquery)`, query.Args{"subquery": subquery})
}

func (dialect) ForUpdate() query.Text { return " FOR UPDATE" }

func (dialect) Header(column, name query.Text) query.SQL {
	value := `json_extract(CONVERT(` + column + ` USING utf8mb4), '$."` + name + `"')`
	return query.New(`CASE WHEN json_type(` + value + `) <> 'NULL' THEN nullif(CAST(left(json_unquote(` + value + `), 255) AS BINARY), '') END`)
}

// MatchAnyCase converts the column first, because lower does nothing to a binary string.
func (d dialect) MatchAnyCase(column query.Text, pattern string) query.SQL {
	return d.Match(`CAST(lower(CONVERT(`+column+` USING utf8mb4)) AS BINARY)`, strings.ToLower(pattern))
}

var patternToLike = strings.NewReplacer(`*`, `%`, `%`, `!%`, `_`, `!_`, `!`, `!!`)

func (dialect) Match(column query.Text, pattern string) query.SQL {
	return query.Bind(column+` LIKE @pattern ESCAPE '!'`, query.Args{"pattern": patternToLike.Replace(pattern)})
}

// SameKey is an equality, since a range is not looked up for each row of an outer query.
func (dialect) SameKey(column query.Text, key query.SQL) query.SQL {
	return query.Bind(column+` = @key`, query.Args{"key": key})
}

func (dialect) HasDueTime(route query.SQL) query.SQL {
	return query.Bind(`h.timed_route = @route`, query.Args{"route": route})
}

func (dialect) UsingIndex(name query.Text) query.Text { return " FORCE INDEX (" + name + ")" }

const (
	// deliverAt is an outbox row's delivery time in microseconds since 1970.
	deliverAt = `(timestampdiff(MICROSECOND, '1970-01-01', deliver_clock) - deliver_offset * 1000000)`
	// messageValues turns a row of the outbox into the columns that the log and waybill_scheduled share.
	// Text is read as bytes, which the server does not convert to the connection's character set.
	messageValues = `created_micros AS created_at, size, source, CAST(id AS BINARY) AS id, CAST(topic AS BINARY) AS topic,
		nullif(CAST(message_key AS BINARY), '') AS message_key, CAST(content_type AS BINARY) AS content_type,
		CAST(headers AS BINARY) AS headers, coalesce(payload_bytes, CAST(payload AS BINARY)) AS payload`
)

func (dialect) Outbox() query.SQL { return outboxColumns(query.New(`{waybill_outbox}`)) }

// outboxColumns selects the columns of [dialect.Outbox] from some of the outbox's rows.
func outboxColumns(rows query.SQL) query.SQL {
	return query.Bind(`SELECT n, `+deliverAt+` AS deliver_at, `+messageValues+` FROM @rows`, query.Args{"rows": rows})
}
