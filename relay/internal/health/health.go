// Package health collects what the engine's loops say about themselves.
package health

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/waybill/waybill/internal/plaintext"
)

// Board holds the latest failure of each loop that is failing. The zero Board is
// ready to use.
type Board struct {
	mu      sync.Mutex
	failing map[string]error
}

// Report records how a loop's last turn went.
func (b *Board) Report(loop string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil {
		delete(b.failing, loop)
		return
	}
	if b.failing == nil {
		b.failing = map[string]error{}
	}
	b.failing[loop] = err
}

// Err has a line for each failing loop, or is nil.
func (b *Board) Err() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	var lines []error
	for _, loop := range slices.Sorted(maps.Keys(b.failing)) {
		lines = append(lines, fmt.Errorf("%s: %s", loop, plaintext.Error(b.failing[loop])))
	}
	return errors.Join(lines...)
}
