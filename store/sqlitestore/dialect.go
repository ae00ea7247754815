package sqlitestore

import (
	"strconv"
	"strings"

	"github.com/waybill/waybill/internal/storage"
)

type dialect struct{ storage.Standard }

func (dialect) Now() storage.SQL { return microseconds(`'now'`) }

func (dialect) Server() storage.SQL { return storage.Q(`0`) }

// microseconds reads any spelling of a time that SQLite knows, to the millisecond.
func microseconds(time string) storage.SQL {
	return storage.Q(`(CAST(round((julianday(` + time + `, 'auto') - 2440587.5) * 86400000) AS INTEGER) * 1000)`)
}

func (dialect) Instant(text storage.SQL) storage.SQL { return text }

// MaxRows keeps a statement well under SQLite's limit of 32,766 arguments.
func (dialect) MaxRows() int { return 500 }

func (dialect) Rows(columns ...storage.Column) storage.SQL {
	count := columns[0].Len()
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = "column" + strconv.Itoa(i+1) + " AS " + column.Name
	}
	args := make([]any, 0, count*len(columns))
	for row := range count {
		for _, column := range columns {
			args = append(args, column.Value(row))
		}
	}
	row := "(?" + strings.Repeat(", ?", len(columns)-1) + ")"
	return storage.SQL{
		Text: "SELECT " + strings.Join(names, ", ") + " FROM (VALUES " + row + strings.Repeat(", "+row, count-1) + ")",
		Args: args,
	}
}

func (dialect) OneOf(column string, numbers []int64) storage.SQL {
	list := make([]string, len(numbers))
	for i, number := range numbers {
		list[i] = strconv.FormatInt(number, 10)
	}
	return storage.Q(column + " IN (" + strings.Join(list, ", ") + ")")
}

func (dialect) Among(column string, query storage.SQL) storage.SQL {
	return storage.Q(column+` IN (?)`, query)
}

var patternToGlob = strings.NewReplacer(`?`, `[?]`, `[`, `[[]`)

// Match uses GLOB, because LIKE ignores letter case.
func (dialect) Match(column, pattern string) storage.SQL {
	return storage.Q(column+` GLOB ?`, patternToGlob.Replace(pattern))
}
