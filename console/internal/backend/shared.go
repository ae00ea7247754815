package backend

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	loadTime = 10 * time.Second
	// restFactor keeps a slow load to a fifth of one connection's time.
	restFactor = 4
)

// shared is a result that every viewer gets, loaded by one of them at a time.
type shared[T any] struct {
	lifetime time.Duration
	load     func(context.Context) (T, error)
	stale    atomic.Bool

	turn    chan struct{} // guards the rest
	value   T
	err     error
	expires time.Time
}

func share[T any](lifetime time.Duration, load func(context.Context) (T, error)) *shared[T] {
	return &shared[T]{lifetime: lifetime, load: load, turn: make(chan struct{}, 1)}
}

func (s *shared[T]) get(ctx context.Context) (none T, _ error) {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return none, ctx.Err()
	}
	if began := time.Now(); s.stale.Swap(false) || !began.Before(s.expires) {
		// The others are waiting for it, even if this viewer leaves.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loadTime)
		defer cancel()
		rest := time.Second
		if s.value, s.err = s.load(ctx); s.err == nil {
			rest = max(s.lifetime, restFactor*time.Since(began))
		}
		s.expires = time.Now().Add(rest)
	}
	return s.value, s.err
}

// forget makes the next get load afresh, even if a load is under way.
func (s *shared[T]) forget() { s.stale.Store(true) }
