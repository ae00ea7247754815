// Package drill carries waybilltest's wishes to a relay or a store in a context, so
// that neither exports anything for the sake of tests.
package drill

import (
	"context"
	"time"

	"github.com/waybill/waybill"
)

// Run replaces a relay's run with one that ends by itself.
type Run struct {
	// Skip is how much sooner delayed messages fall due. Only a Run without Report has it.
	Skip time.Duration
	// Report, if set, asks for all that is due to be sent, and takes each outcome.
	Report func(waybill.Message, error)
}

// Commit is called on either side of each commit of the application's. An error from
// Before rolls the transaction back, and one from After is returned in spite of the commit.
type Commit struct {
	Before, After func() error
}

type key[T any] struct{}

// With returns a context that carries the wish.
func With[T Run | Commit](ctx context.Context, wish T) context.Context {
	return context.WithValue(ctx, key[T]{}, wish)
}

// From returns the wish that ctx carries, if any.
func From[T Run | Commit](ctx context.Context) (T, bool) {
	wish, ok := ctx.Value(key[T]{}).(T)
	return wish, ok
}
