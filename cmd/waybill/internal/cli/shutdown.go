package cli

import (
	"context"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// untilSignal returns a context that the first SIGINT or SIGTERM ends. The second
// ends the process.
func untilSignal(parent context.Context, logger *slog.Logger) context.Context {
	ctx, cancel := context.WithCancel(parent)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		<-signals
		cancel()
		logger.Info("stopping; a second signal exits at once")
		<-signals
		os.Exit(1)
	}()
	return ctx
}

// closeWait bounds the closing of connections. A client can block in Close behind
// a write to a peer that has stopped reading, and by then nothing depends on it.
const closeWait = 250 * time.Millisecond

// closers are the connections that a command closes on its way out.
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
