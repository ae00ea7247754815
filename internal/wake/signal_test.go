package wake_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/waybill/waybill/internal/wake"
)

func fired(next <-chan struct{}) bool {
	select {
	case <-next:
		return true
	default:
		return false
	}
}

func TestNotifyWakesOnlyThoseWhoAskedBeforeIt(t *testing.T) {
	var signal wake.Signal
	signal.Notify()
	first, second := signal.Next(), signal.Next()
	if fired(first) {
		t.Error("an earlier Notify woke a later waiter")
	}
	signal.Notify()
	signal.Notify()
	if !fired(first) || !fired(second) || fired(signal.Next()) {
		t.Errorf("woken: %t and %t, and afterwards %t", fired(first), fired(second), fired(signal.Next()))
	}
}

// A lost wake-up leaves a watcher blocked, which synctest reports as a deadlock.
func TestNoChangeFallsBetweenALookAndAWait(t *testing.T) {
	synctest.Test(t, func(*testing.T) {
		const workers, each = 4, 1000
		var (
			signal  wake.Signal
			changes atomic.Int64
			running sync.WaitGroup
		)
		for range workers {
			running.Go(func() {
				for next := signal.Next(); changes.Load() < workers*each; next = signal.Next() {
					<-next
				}
			})
			running.Go(func() {
				for range each {
					changes.Add(1)
					signal.Notify()
				}
			})
		}
		running.Wait()
	})
}
