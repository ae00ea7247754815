// Package demo is the scenery that the examples share: throwaway databases, a
// broker, narration and the audit's report. A real service needs none of it.
package demo

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// patience is long because only a failing run waits it out.
const patience = 2 * time.Minute

// Main runs an example on a temporary stage, clears the stage, and exits. A signal
// ends ctx.
func Main(run func(context.Context, *Stage) error) {
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "error: unexpected argument %q; -h lists the flags\n", flag.Arg(0))
		os.Exit(2)
	}
	signal.Ignore(syscall.SIGPIPE) // Piping into head must not skip the clean-up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := runOnStage(ctx, run)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func runOnStage(ctx context.Context, run func(context.Context, *Stage) error) error {
	dir, err := os.MkdirTemp("", "waybill-example-")
	if err != nil {
		return err
	}
	stage := &Stage{Dir: dir}
	if err = run(ctx, stage); err != nil && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	return errors.Join(err, stage.Close(), os.RemoveAll(dir))
}

// ShowLogs turns Waybill's own log on or off. The faults would fill it with warnings.
func ShowLogs(show bool) {
	if !show {
		slog.SetDefault(slog.New(slog.DiscardHandler))
	}
}

var started = time.Now()

// Say prints one line of the story, with the time since the start.
func Say(format string, args ...any) {
	fmt.Printf("%5.1fs  %s\n", time.Since(started).Seconds(), fmt.Sprintf(format, args...))
}

// Await polls until done reports true. What completes "waiting until …".
func Await(ctx context.Context, what string, done func(context.Context) (bool, error)) error {
	deadline := time.Now().Add(patience)
	for time.Now().Before(deadline) {
		if ok, err := done(ctx); err != nil {
			return fmt.Errorf("while waiting until %s: %w", what, err)
		} else if ok {
			return nil
		}
		if err := Pause(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return fmt.Errorf("gave up waiting until %s; -v shows Waybill's log", what)
}

// Pause sleeps, unless ctx ends first.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
