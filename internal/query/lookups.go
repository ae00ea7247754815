package query

// Lowest is a subquery for the lowest value of an indexed column that is never NULL. From is a
// table, and may have a WHERE clause. The result is NULL if there is no row.
//
// It is used instead of min, for which PostgreSQL reads the whole index if the statistics, or
// those that a prepared statement was planned with, say that the table is empty.
func Lowest(column, from Text) Text {
	return `(SELECT ` + column + ` FROM ` + from + ` ORDER BY ` + column + ` LIMIT 1)`
}

// Highest is the counterpart of [Lowest].
func Highest(column, from Text) Text {
	return `(SELECT ` + column + ` FROM ` + from + ` ORDER BY ` + column + ` DESC LIMIT 1)`
}

// Some is EXISTS for a table and a condition that refers to an outer row, but is always a lookup.
// If PostgreSQL takes that table to be small, it otherwise reads all of it, and may compare each
// of its rows with each outer row.
func Some(from Text) Text { return `((SELECT 1 FROM ` + from + ` LIMIT 1) IS NOT NULL)` }

// None is the opposite of [Some].
func None(from Text) Text { return `((SELECT 1 FROM ` + from + ` LIMIT 1) IS NULL)` }
