package storage

import (
	"context"
	"slices"
	"time"

	"github.com/waybill/waybill"
)

// Quarantined is a row of the quarantine. Its Token is empty unless it is a
// callback that failed verification.
type Quarantined struct {
	Callback
	Number, Size int64
}

// ListQuarantine returns rows above a number, in order, without their payloads
// and headers. The empty source means every source.
func (db *DB) ListQuarantine(ctx context.Context, source string, after int64, limit int) ([]Quarantined, error) {
	var rows []Quarantined
	err := db.readQuarantine(ctx, `NULL`, Q(`n > ? AND ? IN ('', source) ORDER BY n LIMIT ?`, after, source, limit),
		func(row Quarantined) {
			row.Message.Headers = nil
			rows = append(rows, row)
		})
	return rows, err
}

// LoadQuarantined returns one whole row, if it is still there.
func (db *DB) LoadQuarantined(ctx context.Context, number int64) (loaded Quarantined, found bool, err error) {
	err = db.readQuarantine(ctx, `payload`, Q(`n = ?`, number), func(row Quarantined) { loaded, found = row, true })
	return loaded, found, err
}

func (db *DB) readQuarantine(ctx context.Context, payload string, where SQL, each func(Quarantined)) error {
	return db.conn.Query(ctx, Q(`
		SELECT n, `+quarantinedSize+`, source, received_at, reason, coalesce(call_token, ''), metadata, `+payload+`
		FROM waybill_quarantine WHERE ?`, where),
		func(row Row) error {
			var (
				q          Quarantined
				receivedAt int64
				metadata   string
			)
			err := row.Scan(&q.Number, &q.Size, &q.Message.Source, &receivedAt, &q.Reason, &q.Token, &metadata, &q.Message.Payload)
			if err != nil {
				return err
			}
			q.Message.CreatedAt = time.UnixMicro(receivedAt).UTC()
			decodeMetadata(metadata, &q.Callback)
			each(q)
			return nil
		})
}

// QuarantinedCalls returns the numbers of a hook's refused calls, in order of arrival.
func (db *DB) QuarantinedCalls(ctx context.Context, source string) ([]int64, error) {
	return collectInts(ctx, db.conn,
		Q(`SELECT n FROM waybill_quarantine WHERE source = ? AND call_token IS NOT NULL ORDER BY received_at, n`, source))
}

// Admit replaces a quarantined call with its message, in one transaction. The
// result is zero if someone else has admitted or dropped it.
func (db *DB) Admit(ctx context.Context, number int64, msg waybill.Message) (intake Intake, err error) {
	err = db.conn.Transact(ctx, func(tx Querier) error {
		deleted, err := tx.Exec(ctx, Q(`DELETE FROM waybill_quarantine WHERE n = ?`, number))
		if err == nil && deleted > 0 {
			intake, err = db.takeIn(ctx, tx, datedColumns, []waybill.Message{msg})
		}
		return err
	})
	return intake, err
}

// SetQuarantineReason records why a call has failed verification again.
func (db *DB) SetQuarantineReason(ctx context.Context, number int64, reason string) error {
	_, err := db.conn.Exec(ctx, Q(`UPDATE waybill_quarantine SET reason = ? WHERE n = ?`, reason, number))
	return err
}

// DropQuarantined deletes rows by number, and returns how many there were.
func (db *DB) DropQuarantined(ctx context.Context, numbers []int64) (dropped int64, err error) {
	for chunk := range slices.Chunk(numbers, 500) {
		deleted, err := db.conn.Exec(ctx, Q(`DELETE FROM waybill_quarantine WHERE ?`, db.driver.OneOf("n", chunk)))
		if err != nil {
			return dropped, err
		}
		dropped += deleted
	}
	return dropped, nil
}

// ClearQuarantine deletes a source's rows, and returns how many there were.
func (db *DB) ClearQuarantine(ctx context.Context, source string) (int64, error) {
	return db.conn.Exec(ctx, Q(`DELETE FROM waybill_quarantine WHERE source = ?`, source))
}
