package demo

import (
	"errors"
	"slices"
)

// Stage creates what an example needs, and removes it again.
type Stage struct {
	// Dir is an empty directory for databases and streams.
	Dir  string
	undo []func() error
}

// Defer adds a step to Close.
func (s *Stage) Defer(undo func() error) { s.undo = append(s.undo, undo) }

// Close runs the deferred steps, last first, even if some fail.
func (s *Stage) Close() (err error) {
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
	}
	s.undo = nil
	return err
}
