package backoff

import (
	"log/slog"
	"time"

	"github.com/waybill/waybill/internal/plaintext"
)

const remindEvery = 30 * time.Second

// Trouble tracks a background step that is retried until it works, and logs the
// start and the end of a run of failures rather than each one.
type Trouble struct {
	failures int
	loggedAt time.Time
}

// Note records the outcome of one try.
func (t *Trouble) Note(logger *slog.Logger, task string, err error) {
	if err == nil {
		if t.failures > 0 {
			logger.Info("recovered", "task", task, "failures", t.failures)
		}
		*t = Trouble{}
		return
	}
	t.failures++
	if time.Since(t.loggedAt) >= remindEvery {
		t.loggedAt = time.Now()
		logger.Warn("failed, and will keep trying", "task", task, "error", plaintext.Error(err))
	}
}

// Pause returns how long to wait before the next try.
func (t *Trouble) Pause() time.Duration { return Background.After(t.failures) }
