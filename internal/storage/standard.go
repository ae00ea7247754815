package storage

import (
	"context"
	"maps"
	"slices"

	"github.com/waybill/waybill/internal/query"
)

// Standard implements [Statements] for PostgreSQL and SQLite.
type Standard struct{}

// Insert implements [Statements].
func (Standard) Insert(dialect Dialect, table query.Text, columns []query.Column) query.SQL {
	values := query.Map(columns, func(c *query.Column) query.SQL { return c.Convert(query.New(c.Name)) })
	return query.Bind(`INSERT INTO @table (`+query.Names(columns)+`) SELECT @values FROM (@rows) AS given`,
		query.Args{"table": query.Table(table), "values": query.Join(", ", values), "rows": dialect.Rows(columns...)})
}

// StatementBytes implements [Statements], well below either database's limit.
func (Standard) StatementBytes() int { return 128 << 20 }

// CheckPayload implements [Statements].
func (Standard) CheckPayload(context.Context, query.Querier, int) error { return nil }

// insertFrom has a WHERE, without which SQLite parses ON as part of a join.
func insertFrom(table, columns query.Text, rows, onConflict query.SQL) query.SQL {
	return query.Bind(`INSERT INTO @table (`+columns+`) SELECT * FROM (@rows) AS given WHERE true ON CONFLICT @action`,
		query.Args{"table": query.Table(table), "rows": rows, "action": onConflict})
}

// InsertNew implements [Statements].
func (Standard) InsertNew(table, columns query.Text, values query.SQL) query.SQL {
	return query.Bind(`INSERT INTO @table (`+columns+`) VALUES (@values) ON CONFLICT DO NOTHING`,
		query.Args{"table": query.Table(table), "values": values})
}

// InsertNewIf implements [Statements].
func (Standard) InsertNewIf(table, columns query.Text, values, condition query.SQL) query.SQL {
	return query.Bind(`INSERT INTO @table (`+columns+`) SELECT @values WHERE @condition ON CONFLICT DO NOTHING`,
		query.Args{"table": query.Table(table), "values": values, "condition": condition})
}

// InsertNewKeys implements [Statements].
func (Standard) InsertNewKeys(
	ctx context.Context, tx query.Querier, table, key, columns query.Text, rows query.SQL, each func(query.Row) error,
) error {
	return tx.Query(ctx, insertFrom(table, columns, rows, query.New(`DO NOTHING RETURNING `+key)).Routine(), each)
}

// Upsert implements [Statements].
func (Standard) Upsert(table, key, columns query.Text, rows, assignments query.SQL) query.SQL {
	return insertFrom(table, columns, rows, query.Bind(`(`+key+`) DO UPDATE SET @assignments`, query.Args{"assignments": assignments}))
}

// Delete implements [Statements].
func (Standard) Delete(ctx context.Context, tx query.Querier, table, _ query.Text, where query.SQL) (int64, error) {
	return tx.Exec(ctx, query.Bind(`DELETE FROM @table AS l WHERE @where`, query.Args{"table": query.Table(table), "where": where}))
}

// Subquery implements [Statements].
func (Standard) Subquery(_ context.Context, _ query.Querier, numbers query.SQL) (query.SQL, error) {
	return numbers, nil
}

// ScanBound implements [Statements].
func (Standard) ScanBound(_ context.Context, _ query.Querier, number query.SQL) (prefix, value query.SQL, err error) {
	return query.Bind(`WITH bound (value) AS (@number)`, query.Args{"number": number}), query.New(`(SELECT value FROM bound)`), nil
}

// HasDueTime implements [Statements].
func (Standard) HasDueTime(route query.SQL) query.SQL {
	return query.Bind(`h.route = @route AND h.due_at IS NOT NULL`, query.Args{"route": route})
}

// SameKey implements [Statements] with a range. Given an equality, a planner whose
// statistics show one huge key prefers to walk the primary key, and then reads all of
// that key's rows for every other key.
func (Standard) SameKey(column query.Text, key query.SQL) query.SQL {
	return query.Bind(column+` BETWEEN @key AND @key`, query.Args{"key": key})
}

// UsingIndex implements [Statements].
func (Standard) UsingIndex(query.Text) query.Text { return "" }

// UpdateOnlyRow implements [Statements].
func (Standard) UpdateOnlyRow(table query.Text, set Assignments, where query.SQL) query.SQL {
	assignments := query.Map(slices.Sorted(maps.Keys(set)), func(column *query.Text) query.SQL {
		return query.Bind(*column+` = @value`, query.Args{"value": set[*column]})
	})
	return query.Bind(`UPDATE @table SET @assignments WHERE @where`,
		query.Args{"table": query.Table(table), "assignments": query.Join(", ", assignments), "where": where})
}

// LockOnlyRow implements [Statements].
func (Standard) LockOnlyRow(table, column query.Text) query.SQL {
	return query.Bind(`UPDATE @table SET `+column+` = `+column, query.Args{"table": query.Table(table)})
}
