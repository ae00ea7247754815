package service

import (
	"sync"
	"time"
)

// closeWait bounds the closing of connections. A client can block in Close behind
// a write to a peer that has stopped reading, and by then nothing depends on it.
const closeWait = 250 * time.Millisecond

// closers are the connections that the service closes on its way out.
type closers []func()

func (c *closers) add(closer func()) { *c = append(*c, closer) }

func (c *closers) closeAll() {
	var closing sync.WaitGroup
	for _, closer := range *c {
		closing.Go(closer)
	}
	closed := make(chan struct{})
	go func() {
		closing.Wait()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeWait):
	}
}
