package email

import (
	"sync"
	"time"
)

// idleTimeout is well below any server's or firewall's own.
const idleTimeout = 3 * time.Second

// pool keeps connections between mails, which saves a handshake and a login for each.
// It holds no more than were once in use together.
type pool struct {
	mu     sync.Mutex
	expiry map[*connection]*time.Timer
}

// take returns an idle connection, or nil.
func (p *pool) take() *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c, timer := range p.expiry {
		if timer.Stop() {
			delete(p.expiry, c)
			return c
		}
	}
	return nil
}

func (p *pool) put(c *connection) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.expiry == nil {
		p.expiry = map[*connection]*time.Timer{}
	}
	p.expiry[c] = time.AfterFunc(idleTimeout, func() {
		p.mu.Lock()
		delete(p.expiry, c)
		p.mu.Unlock()
		c.quit()
	})
}

func (p *pool) close() {
	var quitting sync.WaitGroup
	for c := p.take(); c != nil; c = p.take() {
		quitting.Go(c.quit)
	}
	quitting.Wait()
}
