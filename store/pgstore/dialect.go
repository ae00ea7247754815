package pgstore

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

type dialect struct{ storage.Standard }

var (
	now = microseconds("statement_timestamp()")
	// serverID is the server's start time. A promoted replica has a different one from the old
	// primary, so a change reveals a failover or a restart.
	serverID = microseconds("pg_postmaster_start_time()")
)

func (dialect) Now() query.SQL { return now }

func (dialect) ServerID() query.SQL { return serverID }

func microseconds(timestamp query.Text) query.SQL {
	return query.New(`(date_part('epoch', ` + timestamp + `) * 1000000)::bigint`)
}

func (dialect) Location() query.SQL {
	return query.New(`current_database() || '/' ||
		(SELECT n.nspname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = h.tableoid)`)
}

func (dialect) Timestamp(text query.SQL) query.SQL {
	return query.Bind(`(@text)::timestamptz`, query.Args{"text": text})
}

func (dialect) MaxRows() int { return math.MaxInt32 }

// Rows sends one array per column, so the statement's text is the same for any
// number of rows. A single row goes as plain values, which is cheaper.
func (dialect) Rows(columns ...query.Column) query.SQL {
	parts := make([]query.SQL, len(columns))
	for i, column := range columns {
		if column.Len() == 1 {
			parts[i] = query.Bind(`@value::`+typeOf(column)+` AS `+column.Name, query.Args{"value": column.Value(0)})
		} else {
			parts[i] = query.Bind(`unnest(@values::`+typeOf(column)+`[]) AS `+column.Name, query.Args{"values": column.Array()})
		}
	}
	return query.Bind(`SELECT @columns`, query.Args{"columns": query.Join(", ", parts)})
}

// Insert sends a single row as VALUES, which is quicker to build and to plan.
func (d dialect) Insert(_ storage.Dialect, table query.Text, columns []query.Column) query.SQL {
	if columns[0].Len() != 1 {
		return d.Standard.Insert(d, table, columns)
	}
	values := query.Map(columns, func(c *query.Column) query.SQL { return c.Convert(query.Cast(c.Value(0), typeOf(*c))) })
	return query.Bind(`INSERT INTO {`+table+`} (`+query.Names(columns)+`) VALUES (@values)`, query.Args{"values": query.Join(", ", values)})
}

// InsertNewKeysWith implements [storage.DependentInserter]. IS TRUE keeps the planner from making
// the condition a join, which could reorder the rows.
func (d dialect) InsertNewKeysWith(
	ctx context.Context, tx query.Querier, table, key, columns query.Text, rows query.SQL, dependent storage.Dependent, each func(query.Row) error,
) error {
	return tx.Query(ctx, query.Bind(`
		WITH written AS (INSERT INTO @table (`+columns+`) @rows ON CONFLICT DO NOTHING RETURNING `+key+`),
			dependent AS (@insert WHERE ((`+dependent.Shared+`) IN (SELECT `+dependent.Shared+` FROM written)) IS TRUE)
		SELECT * FROM written`,
		query.Args{"table": query.Table(table), "rows": rows, "insert": d.Standard.Insert(d, dependent.Table, dependent.Columns)}).Routine(), each)
}

func typeOf(column query.Column) query.Text {
	switch {
	case column.Ints != nil:
		return "bigint"
	case column.Texts != nil:
		return "text"
	default:
		return "bytea"
	}
}

// OneOf also states the numbers' range. If the column comes second in an index, and the statistics lack the
// value of the first, PostgreSQL 15 otherwise reads every row with that value.
func (dialect) OneOf(column query.Text, numbers []int64) query.SQL {
	if len(numbers) == 0 {
		return query.New(`false`)
	}
	return query.Bind(`(`+column+` = ANY (@numbers::bigint[]) AND `+column+` BETWEEN @lowest::bigint AND @highest::bigint)`,
		query.Args{"numbers": numbers, "lowest": slices.Min(numbers), "highest": slices.Max(numbers)})
}

func (dialect) OneOfTexts(column query.Text, texts []string) query.SQL {
	if len(texts) == 1 {
		return query.Bind(column+` = @text`, query.Args{"text": texts[0]})
	}
	return query.Bind(column+` = ANY (@texts::text[])`, query.Args{"texts": texts})
}

func (dialect) Among(column query.Text, subquery query.SQL) query.SQL {
	return query.Bind(column+` = ANY (ARRAY(@subquery))`, query.Args{"subquery": subquery})
}

func (dialect) ForUpdate() query.Text { return " FOR UPDATE" }

func (dialect) Header(column, name query.Text) query.SQL {
	return query.New(`nullif(left(` + column + `::jsonb ->> '` + name + `', 255), '')`)
}

func (dialect) MatchAnyCase(column query.Text, pattern string) query.SQL {
	return query.Bind(column+` ILIKE @pattern`, query.Args{"pattern": patternToLike.Replace(pattern)})
}

var patternToLike = strings.NewReplacer(`*`, `%`, `%`, `\%`, `_`, `\_`, `\`, `\\`)

func (dialect) Match(column query.Text, pattern string) query.SQL {
	return query.Bind(column+` LIKE @pattern`, query.Args{"pattern": patternToLike.Replace(pattern)})
}
