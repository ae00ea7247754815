package mysqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/storage"
)

// Insert uses VALUES, because on MariaDB an INSERT … SELECT makes every other writer
// wait for the table's row numbers.
func (dialect) Insert(_ storage.Dialect, table string, columns []storage.Column) storage.SQL {
	rows := make([]storage.SQL, columns[0].Len())
	values := make([]storage.SQL, len(columns))
	for row := range rows {
		for i, column := range columns {
			values[i] = column.Wrapped(storage.Q(`?`, column.Value(row)))
		}
		rows[row] = storage.Q(`(?)`, storage.Join(", ", values))
	}
	return storage.Q(`INSERT INTO `+table+` (`+storage.Names(columns)+`) VALUES ?`, storage.Join(", ", rows))
}

// StatementBytes leaves room in [leastPacket] for names, escapes and hexadecimal.
func (dialect) StatementBytes() int { return 512 << 10 }

// CheckPayload asks first, because the server answers an oversized packet by closing
// the connection, and the application's transaction with it.
func (d dialect) CheckPayload(ctx context.Context, q storage.Querier, size int) error {
	if size <= d.StatementBytes() {
		return nil
	}
	const restOfMessage = 2 * waybill.MaxHeaderBytes
	var packet int
	if _, err := storage.ScanOne(ctx, q, storage.Q(`SELECT @@max_allowed_packet`), &packet); err != nil {
		return err
	}
	if size+restOfMessage > packet {
		return fmt.Errorf("%w: the payload is %d bytes, and the server's max_allowed_packet of %d leaves room for %d; raise it to 64M",
			waybill.ErrInvalidMessage, size, packet, packet-restOfMessage)
	}
	return nil
}

// InsertNew uses IGNORE, whose count, unlike that of ON DUPLICATE KEY, does not depend
// on the connection's clientFoundRows.
func (dialect) InsertNew(table, columns string, values storage.SQL) storage.SQL {
	return storage.Q(`INSERT IGNORE INTO `+table+` (`+columns+`) VALUES (?)`, values)
}

func (dialect) InsertNewIf(table, columns string, values, condition storage.SQL) storage.SQL {
	return storage.Q(`INSERT IGNORE INTO `+table+` (`+columns+`) SELECT ? FROM DUAL WHERE ?`, values, condition)
}

// InsertNewKeys marks its rows in the table's column batch, for want of RETURNING.
func (dialect) InsertNewKeys(ctx context.Context, tx storage.Querier, table, key, columns string, rows storage.SQL, each func(storage.Row) error) error {
	batch := rand.Int64() //nolint:gosec // The mark is no secret.
	written, err := tx.Exec(ctx, storage.Q(`INSERT IGNORE INTO `+table+` (`+columns+`, batch) SELECT given.*, ? FROM (?) AS given`, batch, rows))
	if err != nil || written == 0 {
		return err
	}
	// The LIMIT overrides an application's sql_select_limit, under which new keys would pass for old.
	return tx.Query(ctx, storage.Q(`SELECT l.`+strings.ReplaceAll(key, ", ", ", l.")+` FROM ? AND l.batch = ? LIMIT ?`,
		lookUp(table, key, rows), batch, written), each)
}

func (dialect) Upsert(table, _, columns string, rows storage.SQL, assignments string) storage.SQL {
	return storage.Q(`INSERT INTO `+table+` (`+columns+`) SELECT * FROM (?) AS excluded ON DUPLICATE KEY UPDATE `+assignments, rows)
}

// Delete reads the keys first. A DELETE locks every row that it looks at, and so would
// wait for an application's uncommitted ones.
func (d dialect) Delete(ctx context.Context, tx storage.Querier, table, key string, where storage.SQL) (deleted int64, err error) {
	names := strings.Split(key, ", ")
	var keys []storage.SQL
	err = tx.Query(ctx, storage.Q(`SELECT `+key+` FROM `+table+` AS l WHERE ?`, where), func(row storage.Row) error {
		values, into := make([]any, len(names)), make([]any, len(names))
		for i := range values {
			into[i] = &values[i]
		}
		err := row.Scan(into...)
		keys = append(keys, storage.Q(`SELECT ? AS `+strings.Join(names, ", ? AS "), values...))
		return err
	})
	if err != nil {
		return 0, err
	}
	for chunk := range slices.Chunk(keys, d.MaxRows()) {
		count, err := tx.Exec(ctx, storage.Q(`DELETE l FROM ?`, lookUp(table, key, storage.Join(" UNION ALL ", chunk))))
		if err != nil {
			return 0, err
		}
		deleted += count
	}
	return deleted, nil
}

// lookUp joins a table, under the alias l, to a query for its keys. It touches no other
// row, where the planner would scan a small table for IN or BETWEEN.
func lookUp(table, key string, keys storage.SQL) storage.SQL {
	var same []string
	for name := range strings.SplitSeq(key, ", ") {
		same = append(same, "l."+name+" = given."+name)
	}
	return storage.Q(`(?) AS given STRAIGHT_JOIN `+table+` AS l FORCE INDEX (PRIMARY) ON `+strings.Join(same, " AND "), keys)
}

// Bound runs the query at once, because MariaDB does not narrow a scan by its result.
func (d dialect) Bound(ctx context.Context, q storage.Querier, query storage.SQL) (prefix, value storage.SQL, err error) {
	value, err = d.Nested(ctx, q, query)
	return prefix, value, err
}

// Nested runs the query at once, because MySQL lets no UPDATE read its own table.
func (dialect) Nested(ctx context.Context, q storage.Querier, query storage.SQL) (storage.SQL, error) {
	var numbers []int64
	err := q.Query(ctx, query, func(row storage.Row) error {
		var number sql.NullInt64
		err := row.Scan(&number)
		if number.Valid {
			numbers = append(numbers, number.Int64)
		}
		return err
	})
	return storage.Q(list(numbers)), err
}
