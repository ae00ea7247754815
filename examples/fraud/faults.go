package main

import (
	"bytes"
	"context"
	"database/sql"
	"errors"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/examples/internal/demo"
)

// buggyRelease is a store whose handlers fail on any verdict with a review, after
// they have updated the order and enqueued its event.
type buggyRelease struct {
	demo.Store
	// sabotage makes the handler report success instead, without doing its work.
	// No retry can mend that.
	sabotage bool
}

func (s buggyRelease) Once(scope string, fn demo.Handler) waybill.Sink {
	return s.Store.Once(scope, func(ctx context.Context, tx *sql.Tx, msg waybill.Message) error {
		switch {
		case !bytes.Contains(msg.Payload, []byte(`"reviewId"`)):
			return fn(ctx, tx, msg)
		case s.sabotage:
			return nil
		}
		return errors.Join(fn(ctx, tx, msg), errors.New(`unexpected field "reviewId"`))
	})
}
