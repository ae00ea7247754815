package backoff

import (
	"log/slog"
	"time"

	"github.com/waybill/waybill/internal/plaintext"
)

const logInterval = 30 * time.Second

// Tracker counts the failures of a background step that is retried until it works. It logs
// the start and the end of a run of failures rather than each one.
type Tracker struct {
	failures int
	loggedAt time.Time
}

// Record records the outcome of one try.
func (t *Tracker) Record(logger *slog.Logger, task string, err error) {
	if err == nil {
		if t.failures > 0 {
			logger.Info("recovered", "task", task, "failures", t.failures)
		}
		*t = Tracker{}
		return
	}
	t.failures++
	if time.Since(t.loggedAt) >= logInterval {
		t.loggedAt = time.Now()
		logger.Warn("failed, and will keep trying", "task", task, "error", plaintext.Error(err))
	}
}

// Failing reports whether the last try failed.
func (t *Tracker) Failing() bool { return t.failures > 0 }

// Delay returns how long to wait before the next try.
func (t *Tracker) Delay() time.Duration { return Background.After(t.failures) }
