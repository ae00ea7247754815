package pgstore

import (
	"math"
	"strings"

	"github.com/waybill/waybill/internal/storage"
)

type dialect struct{ storage.Standard }

func (dialect) Now() storage.SQL { return microseconds("statement_timestamp()") }

func (dialect) Server() storage.SQL { return microseconds("pg_postmaster_start_time()") }

func microseconds(timestamp string) storage.SQL {
	return storage.Q(`(date_part('epoch', ` + timestamp + `) * 1000000)::bigint`)
}

func (dialect) Instant(text storage.SQL) storage.SQL { return storage.Q(`(?)::timestamptz`, text) }

func (dialect) MaxRows() int { return math.MaxInt32 }

// Rows sends one array per column, so the statement's text is the same for any
// number of rows. A single row goes as plain values, which is cheaper.
func (dialect) Rows(columns ...storage.Column) storage.SQL {
	parts := make([]storage.SQL, len(columns))
	for i, column := range columns {
		if column.Len() == 1 {
			parts[i] = storage.Q(`?::`+typeOf(column)+` AS `+column.Name, column.Value(0))
		} else {
			parts[i] = storage.Q(`unnest(?::`+typeOf(column)+`[]) AS `+column.Name, column.Values())
		}
	}
	return storage.Q(`SELECT ?`, storage.Join(", ", parts))
}

func typeOf(column storage.Column) string {
	switch {
	case column.Ints != nil:
		return "bigint"
	case column.Texts != nil:
		return "text"
	default:
		return "bytea"
	}
}

func (dialect) OneOf(column string, numbers []int64) storage.SQL {
	return storage.Q(column+` = ANY (?::bigint[])`, numbers)
}

func (dialect) Among(column string, query storage.SQL) storage.SQL {
	return storage.Q(column+` = ANY (ARRAY(?))`, query)
}

var patternToLike = strings.NewReplacer(`*`, `%`, `%`, `\%`, `_`, `\_`, `\`, `\\`)

func (dialect) Match(column, pattern string) storage.SQL {
	return storage.Q(column+` LIKE ?`, patternToLike.Replace(pattern))
}
