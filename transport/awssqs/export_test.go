package awssqs

import "time"

// HidingFor shortens the visibility time-out, so that tests need not wait it out.
func (s *Source) HidingFor(period time.Duration) *Source {
	s.hideFor = period
	return s
}
