package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/internal/phrase"
	"github.com/waybill/waybill/internal/plaintext"
)

// follower runs an operation's steps and reports its progress.
type follower struct {
	*settings
	operator *admin.Admin
	asJSON   bool
}

var pastTense = map[admin.Kind]string{
	admin.Retry: "Reset the attempts of", admin.Discard: "Discarded", admin.Replay: "Replayed", admin.Erase: "Erased", admin.Prune: "Pruned",
	admin.Repair: "Replayed",
}

func replays(o admin.Operation) bool { return o.Kind == admin.Replay || o.Kind == admin.Repair }

func (f follower) command(verb string, o admin.Operation) string {
	return f.suggest(fmt.Sprintf("waybill operations %s %d", verb, o.Number))
}

func (f follower) printFollowCommands(o admin.Operation) {
	fmt.Fprintf(f.cmd.ErrOrStderr(), "  to follow it:  %s\n  to stop it:    %s\n", f.command("wait", o), f.command("stop", o))
}

func (f follower) reportStarted(o admin.Operation) error {
	defer f.printFollowCommands(o)
	if f.asJSON {
		return writeJSON(f.cmd.OutOrStdout(), o)
	}
	_, err := fmt.Fprintf(f.cmd.OutOrStdout(), "Started operation %d. It continues as long as a relay is running.\n", o.Number)
	return err
}

func (f follower) follow(ctx context.Context, o admin.Operation) error {
	ctx, stop := untilInterrupt(ctx)
	defer stop()
	if display.ProgressOf(o) == display.OperationRunning {
		fmt.Fprintf(f.cmd.ErrOrStderr(), "Operation %d is running. Ctrl-C or kill is safe, and does not stop it: any relay with a route continues it.\n", o.Number)
		f.printFollowCommands(o)
		bar := newProgressBar(f.cmd.ErrOrStderr(), unitOf(o), o.Done)
		watch := stallWatch{follower: f, bar: bar, checkedAt: time.Now(), done: o.Done}
		_, err := f.operator.Wait(ctx, o.Number, func(latest admin.Operation) {
			o = latest
			watch.check(ctx, o)
			bar.show(o.Done, o.Total, time.Now())
		})
		bar.clear()
		if err != nil {
			cause := "interrupted"
			if ctx.Err() == nil {
				cause = err.Error()
			}
			return fmt.Errorf("operation %d is still running, at %s (%s); to follow it: %s", o.Number, fractionOf(o), cause, f.command("wait", o))
		}
	}
	return f.report(ctx, o)
}

func (f follower) report(ctx context.Context, o admin.Operation) (err error) {
	switch verb, isBulk := pastTense[o.Kind]; {
	case f.asJSON:
		err = writeJSON(f.cmd.OutOrStdout(), o)
	case o.Kind == admin.RetryStuck && !o.Stopped:
		_, err = fmt.Fprintln(f.cmd.OutOrStdout(), describeStuckRetry(o))
	case !isBulk:
		_, err = fmt.Fprintf(f.cmd.OutOrStdout(), "Operation %d is done.\n", o.Number)
	case !o.Stopped:
		_, err = fmt.Fprintf(f.cmd.OutOrStdout(), "%s %s.\n", verb, phrase.Count(o.Done, "message"))
	}
	if o.Stopped {
		return fmt.Errorf("operation %d was stopped at %s", o.Number, fractionOf(o))
	}
	f.warnOfUndelivered(ctx, o)
	return err
}

// warnOfUndelivered warns if the operation has finished but its messages may not have
// been delivered.
func (f follower) warnOfUndelivered(ctx context.Context, o admin.Operation) {
	if o.Kind != admin.Retry && !replays(o) {
		return
	}
	route := f.routeOf(ctx, o)
	if reason := f.whyNotSending(route); o.Kind == admin.Retry && reason != "" {
		fmt.Fprintf(f.cmd.ErrOrStderr(), "Nothing is sent yet, because %s.\n", reason)
	}
	if o.Dead+o.Held > 0 {
		fmt.Fprintf(f.cmd.ErrOrStderr(), "Not every copy has been delivered: %d dead, %d retrying or waiting. See `%s`.\n",
			o.Dead, o.Held, f.suggest("waybill failures --route "+plaintext.ShellWord(route.Name)))
	}
}

func (f follower) routeOf(ctx context.Context, o admin.Operation) admin.RouteStatus {
	status, _ := f.operator.Status(ctx) // The status is only for a hint, so an error is ignored.
	return findRoute(status, o.Route)
}

// stallWatch explains a replay that has made no progress for a second.
type stallWatch struct {
	follower
	bar        *progressBar
	checkedAt  time.Time
	done       int64
	lastReason string
}

func (w *stallWatch) check(ctx context.Context, o admin.Operation) {
	if o.Done != w.done {
		w.done, w.checkedAt, w.lastReason = o.Done, time.Now(), ""
	}
	if !replays(o) || display.ProgressOf(o) != display.OperationRunning || time.Since(w.checkedAt) < time.Second {
		return
	}
	if reason := w.whyNotSending(w.routeOf(ctx, o)); reason != "" && reason != w.lastReason {
		w.bar.clear()
		fmt.Fprintf(w.cmd.ErrOrStderr(), "The replay is waiting, because %s.\n", reason)
		w.lastReason = reason
	}
	w.checkedAt = time.Now()
}
