// Package backoff computes and waits out the pauses between retries.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// Schedule doubles from First up to Longest.
type Schedule struct {
	First, Longest time.Duration
}

// Background paces the engine's own loops while the database or a source fails.
var Background = Schedule{First: 50 * time.Millisecond, Longest: 2 * time.Second}

// After returns the pause that follows the given number of failures in a row,
// shortened at random by up to a quarter so that retries drift apart.
func (s Schedule) After(failures int) time.Duration {
	pause := min(s.First, s.Longest)
	for ; failures > 1 && pause < s.Longest; failures-- {
		pause += min(pause, s.Longest-pause)
	}
	return pause - rand.N(pause/4+1) //nolint:gosec // Jitter is no secret.
}

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
