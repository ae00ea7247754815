package storage

import (
	"context"
	"encoding/json"
	"fmt"
	"time"
)

// Kind is what an operator has asked for.
type Kind string

// The kinds of operation that go on in steps.
const (
	Retry   Kind = "retry"
	Discard Kind = "discard"
	Replay  Kind = "replay"
	Erase   Kind = "erase"
	Prune   Kind = "prune"
)

// The kinds of operation that are over at once.
const (
	Pause  Kind = "pause"
	Resume Kind = "resume"
	Rename Kind = "rename"
	Remove Kind = "remove"
	Cancel Kind = "cancel"
	Stop   Kind = "stop"
)

// Request is what an operation acts on. It is stored as JSON.
type Request struct {
	Route string `json:"route,omitempty"`
	Selection
	// State and Error select holds.
	State   HoldState `json:"state,omitempty"`
	Error   string    `json:"error,omitempty"`
	Reapply bool      `json:"reapply,omitempty"`
	// Rate is the most messages a second, or zero.
	Rate float64 `json:"rate,omitempty"`
	// NewName is for a rename, and Target is the operation to stop.
	NewName string `json:"new_name,omitempty"`
	Target  int64  `json:"target,omitempty"`
}

// Progress is how far an operation has come. It is stored as JSON, and its times
// are microseconds since 1970.
type Progress struct {
	Total   int64 `json:"total"`
	Done    int64 `json:"done"`
	Stopped bool  `json:"stopped,omitempty"`
	RouteID int64 `json:"route_id,omitempty"`
	// Left is the positions still to be looked at.
	Left  Span  `json:"left,omitzero"`
	Sweep Sweep `json:"sweep,omitzero"`
	// PacedAt is the time that the rate has been used up to.
	PacedAt int64 `json:"paced_at,omitempty"`
	// Batch is the messages that a replay gave its route at BatchAt, and that the
	// route has yet to get past. Stride is how many it gives next.
	Batch   int64 `json:"batch,omitempty"`
	BatchAt int64 `json:"batch_at,omitempty"`
	Stride  int64 `json:"stride,omitempty"`
}

// Operation is a row of the audit trail.
type Operation struct {
	Number        int64
	Kind          Kind
	Actor, Reason string
	Request
	Progress
	// StartedAt and FinishedAt are microseconds since 1970. FinishedAt is zero
	// while the operation is under way.
	StartedAt, FinishedAt int64
}

// Operations returns up to limit operations below a number, newest first.
func (db *DB) Operations(ctx context.Context, below int64, limit int) ([]Operation, error) {
	return readOperations(ctx, db.conn, Q(`number < ? ORDER BY number DESC LIMIT ?`, below, limit))
}

// UnderWay returns the unfinished operations, oldest first.
func (db *DB) UnderWay(ctx context.Context) ([]Operation, error) {
	return readOperations(ctx, db.conn, Q(`finished_at IS NULL ORDER BY number`).Routinely())
}

func readOperations(ctx context.Context, q Querier, where SQL) ([]Operation, error) {
	query := Q(`
		SELECT number, kind, actor, reason, request, progress, started_at, coalesce(finished_at, 0)
		FROM waybill_operations WHERE ?`, where)
	query.Routine = where.Routine
	return collect(ctx, q, query,
		func(o *Operation) []any {
			return []any{
				&o.Number, (*string)(&o.Kind), &o.Actor, &o.Reason,
				jsonColumn[Request]{&o.Request},
				jsonColumn[Progress]{&o.Progress},
				&o.StartedAt, &o.FinishedAt,
			}
		})
}

func readOperation(ctx context.Context, q Querier, number int64) (Operation, error) {
	found, err := readOperations(ctx, q, Q(`number = ?`, number))
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("operation %d %w", number, ErrNotFound)
	}
	if err != nil {
		return Operation{}, err
	}
	return found[0], nil
}

// record numbers an operation and adds it to the trail.
func (db *DB) record(ctx context.Context, tx Querier, o *Operation, finished bool) error {
	_, err := ScanOne(ctx, tx, Q(`SELECT coalesce(max(number), 0) + 1, ? FROM waybill_operations`, db.driver.Now()), &o.Number, &o.StartedAt)
	if err != nil {
		return err
	}
	err = execAll(ctx, tx, Q(`
		INSERT INTO waybill_operations (number, kind, actor, reason, request, progress, started_at) VALUES (?, ?, ?, ?, ?, ?, ?)`,
		o.Number, string(o.Kind), o.Actor, o.Reason, jsonText(o.Request), jsonText(o.Progress), o.StartedAt))
	if err != nil || !finished {
		return err
	}
	return finish(ctx, tx, o, o.StartedAt)
}

func finish(ctx context.Context, tx Querier, o *Operation, now int64) error {
	o.FinishedAt = now
	return execAll(ctx, tx, Q(`UPDATE waybill_operations SET progress = ?, finished_at = ? WHERE number = ?`, jsonText(o.Progress), now, o.Number))
}

// Instant turns a stored time into a Go one. Zero stays zero.
func Instant(microseconds int64) time.Time {
	if microseconds == 0 {
		return time.Time{}
	}
	return time.UnixMicro(microseconds).UTC()
}

// jsonColumn scans a text column that holds JSON.
type jsonColumn[T any] struct{ into *T }

func (c jsonColumn[T]) Scan(value any) error {
	switch text := value.(type) {
	case string:
		return json.Unmarshal([]byte(text), c.into)
	case []byte:
		return json.Unmarshal(text, c.into)
	}
	return fmt.Errorf("a column holds %T in place of JSON text", value)
}

func jsonText[T Request | Progress | []string](value T) string {
	text, _ := json.Marshal(value) // These encode once they have been validated.
	return string(text)
}
