// Package handover holds the rules by which a source gives messages to a receiver.
package handover

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill/waybill"
)

// Grace is how long a stopping source may still talk to its broker.
const Grace = 3 * time.Second

// Offer repeats until the receiver has taken the whole batch, something fails or
// ctx ends. It calls acknowledge for each part, batch[from:to], that is taken.
func Offer(ctx context.Context, receiver waybill.Receiver, batch []waybill.Message, acknowledge func(from, to int) error) error {
	for from := 0; from < len(batch) && ctx.Err() == nil; {
		rest := batch[from:]
		n, err := receiver.Accept(ctx, rest)
		if n < 0 || n > len(rest) || n == 0 && err == nil {
			return errors.Join(fmt.Errorf("the receiver accepted %d of %d messages", n, len(rest)), err)
		}
		if n > 0 {
			err = errors.Join(err, acknowledge(from, from+n))
		}
		if err != nil {
			return err
		}
		from += n
	}
	return nil
}

// UnlessStopped returns err, or nil once ctx has ended: what fails because of a stop is
// no failure.
func UnlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil //nolint:nilerr // That is the point.
	}
	return err
}

// Linger returns a context that ends [Grace] after ctx does, so that what was
// accepted just before a stop is still acknowledged.
func Linger(ctx context.Context) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(Grace, cancel) })
	return lingering, func() {
		forget()
		cancel()
	}
}
