package delivery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/storage"
)

// abandonAfter is how long a sink may run on after its context has ended.
const abandonAfter = time.Second

var (
	errAbandoned = errors.New("the sink ignored its time-out")
	errExited    = errors.New("the sink ended its goroutine")
)

// call is one batch in a sink's hands.
type call struct {
	// entries is nil once the outcome has been judged.
	entries []*entry
	// stuck is the positions of the messages, if the call has been abandoned.
	stuck   []int64
	isRetry bool
	// deliveredBefore is the route's count of deliveries when the call began.
	deliveredBefore int64
}

// outcome is what became of a call. One that is abandoned has two.
type outcome struct {
	call *call
	// returned means that the sink has given the call's slot back.
	returned bool
	results  []waybill.Result
	// err, if set, stands for every result.
	err error
}

func (o outcome) errOf(i int) error {
	switch {
	case o.err != nil:
		return o.err
	case i < len(o.results):
		return o.results[i].Err()
	}
	return waybill.Result{}.Err()
}

// caller shields a worker from whatever its sink does.
type caller struct {
	sink    waybill.Sink
	timeout time.Duration
	logger  *slog.Logger
	watch   *storage.Watch
	// outcomes has room for every outcome that can be pending, so no send blocks.
	outcomes chan outcome
}

func (c *caller) send(ctx context.Context, call *call, batch []waybill.Message) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	watchdog := time.AfterFunc(c.timeout+abandonAfter, func() { c.outcomes <- outcome{call: call, err: errAbandoned} })
	result := outcome{call: call, returned: true, err: errExited}
	var observed func(errOf func(int) error)
	if observer := c.watch.Observer(); observer != nil {
		ctx, observed = observer.Sending(ctx, c.sink, batch)
	}
	defer func() {
		watchdog.Stop()
		if cause := recover(); cause != nil {
			result.err = fmt.Errorf("panic: %v", cause)
			c.logger.Error("the sink panicked", "stack", string(debug.Stack()))
		}
		if observed != nil {
			observed(result.errOf)
		}
		c.outcomes <- result
	}()
	result.results, result.err = c.sink.Send(ctx, batch), nil
	if len(result.results) > len(batch) {
		result.err = fmt.Errorf("the sink gave %d results for %d messages", len(result.results), len(batch))
	}
	for i, r := range result.results {
		if err := r.Err(); err != nil && !isUsable(err) {
			result.results[i] = waybill.ResultOf(fmt.Errorf("the sink's error, a %T, panics; it may be or wrap a nil pointer", err))
		}
	}
}

// isUsable calls the methods of a sink's error, since a panic in the worker would end
// the process, and end it again after every restart.
func isUsable(err error) (usable bool) {
	defer func() { usable = recover() == nil }()
	_ = err.Error()
	_ = errors.Is(err, errExited) // It unwraps the whole chain.
	return
}
