package demo

import (
	"context"

	"github.com/waybill/waybill/admin"
)

// Route returns the state of one route, which is zero until a relay has registered it.
func (d *Database) Route(ctx context.Context, name string) (admin.RouteStatus, error) {
	status, err := admin.New(d.Store).Status(ctx)
	for _, route := range status.Routes {
		if route.Name == name {
			return route, err
		}
	}
	return admin.RouteStatus{}, err
}

// Idle reports whether the store has nothing left to deliver. A dead message is
// left for the audit to miss.
func (d *Database) Idle(ctx context.Context) (bool, error) {
	status, err := admin.New(d.Store).Status(ctx)
	owed := status.Pending
	for _, route := range status.Routes {
		owed += route.Lag + route.Retrying
		if route.Dead == 0 {
			owed += route.Waiting
		}
	}
	return owed == 0, err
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
