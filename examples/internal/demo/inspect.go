package demo

import (
	"context"

	"github.com/waybill/waybill/admin"
)

// Route returns the state of one route, which is zero until a relay has registered
// it, and the number of messages that no route has been offered yet.
func (d *Database) Route(ctx context.Context, name string) (_ admin.RouteStatus, pending int64, _ error) {
	status, err := admin.New(d.Store).Status(ctx)
	for _, route := range status.Routes {
		if route.Name == name {
			return route, status.Pending, err
		}
	}
	return admin.RouteStatus{}, status.Pending, err
}

// Idle reports whether the store has nothing left to deliver. A dead message is
// left for the audit to miss.
func (d *Database) Idle(ctx context.Context) (bool, error) {
	// A status is no snapshot: a handler can enqueue after the outbox has been
	// counted. The second look finds that message, or sees that it was delivered.
	owed, before, err := d.tally(ctx)
	if owed > 0 || err != nil {
		return false, err
	}
	owed, after, err := d.tally(ctx)
	return owed == 0 && after == before, err
}

func (d *Database) tally(ctx context.Context) (owed, delivered int64, err error) {
	status, err := admin.New(d.Store).Status(ctx)
	owed = status.Pending
	for _, route := range status.Routes {
		delivered += route.Sent
		owed += route.Lag + route.Retrying
		if route.Dead == 0 {
			owed += route.Waiting
		}
	}
	return owed, delivered, err
}

// Rows runs a query. Fields says where in a T each column goes.
func Rows[T any](ctx context.Context, d *Database, query string, fields func(*T) []any) ([]T, error) {
	rows, err := d.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var row T
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// Drained reports whether everything that the sender has committed has passed
// through the stream and the receiver. It looks upstream first, so that no message
// can slip past it.
func Drained(ctx context.Context, sender *Database, stream *Stream, receiver *Database) (bool, error) {
	for _, idle := range []func(context.Context) (bool, error){sender.Idle, stream.Idle, receiver.Idle} {
		if ok, err := idle(ctx); !ok || err != nil {
			return false, err
		}
	}
	return true, nil
}
