package callback

import "time"

// At stops the handler's clock.
func At(now time.Time) Option {
	return func(s *settings) { s.now = func() time.Time { return now } }
}
