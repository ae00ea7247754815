package backoff_test

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/waybill/waybill/internal/backoff"
)

func TestPauseDoublesUpToTheLongestWithJitter(t *testing.T) {
	usual := backoff.Schedule{First: time.Second, Longest: 10 * time.Second}
	for _, c := range []struct {
		schedule backoff.Schedule
		failures int
		want     time.Duration
	}{
		{usual, 0, time.Second},
		{usual, 1, time.Second},
		{usual, 2, 2 * time.Second},
		{usual, 4, 8 * time.Second},
		{usual, 5, 10 * time.Second},
		{usual, math.MaxInt, 10 * time.Second},
		{backoff.Schedule{First: time.Hour, Longest: time.Second}, 1, time.Second},
		{backoff.Schedule{First: time.Second, Longest: math.MaxInt64}, 1000, math.MaxInt64},
	} {
		seen := map[time.Duration]bool{}
		for range 100 {
			pause := c.schedule.After(c.failures)
			if seen[pause] = true; pause > c.want || pause < c.want-c.want/4 {
				t.Fatalf("%+v: the pause is %s", c, pause)
			}
		}
		if len(seen) == 1 {
			t.Errorf("%+v: there is no jitter", c)
		}
	}
}

func TestSleepEndsWithItsTimeOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if !backoff.Sleep(ctx, time.Second) || time.Since(began) != time.Second {
			t.Errorf("a sleep of a second was cut short, or ended after %s", time.Since(began))
		}
		if backoff.Sleep(ctx, time.Hour) || time.Since(began) != time.Minute {
			t.Errorf("a sleep outlasted its context, or ended after %s", time.Since(began))
		}
	})
}
