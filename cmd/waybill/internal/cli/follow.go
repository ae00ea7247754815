package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/phrase"
	"github.com/waybill/waybill/internal/plaintext"
)

// follower helps an operation along, and keeps the user told.
type follower struct {
	*settings
	operator *admin.Admin
	asJSON   bool
}

var pastTense = map[admin.Kind]string{
	admin.Retry: "Gave fresh attempts to", admin.Discard: "Discarded", admin.Replay: "Replayed", admin.Erase: "Erased", admin.Prune: "Pruned",
}

func (f follower) command(verb string, o admin.Operation) string {
	return f.suggest(fmt.Sprintf("waybill operations %s %d", verb, o.Number))
}

func (f follower) sayHowToFollow(o admin.Operation) {
	fmt.Fprintf(f.cmd.ErrOrStderr(), "  to follow it:  %s\n  to stop it:    %s\n", f.command("wait", o), f.command("stop", o))
}

func (f follower) leave(o admin.Operation) error {
	defer f.sayHowToFollow(o)
	if f.asJSON {
		return writeJSON(f.cmd.OutOrStdout(), o)
	}
	_, err := fmt.Fprintf(f.cmd.OutOrStdout(), "Started operation %d. It goes on while a relay runs.\n", o.Number)
	return err
}

func (f follower) follow(ctx context.Context, o admin.Operation) error {
	ctx, stop := untilInterrupt(ctx)
	defer stop()
	if o.FinishedAt.IsZero() {
		fmt.Fprintf(f.cmd.ErrOrStderr(), "Operation %d is under way. Ctrl-C or kill is safe, and does not stop it: any relay carries it on.\n", o.Number)
		f.sayHowToFollow(o)
		meter := newMeter(f.cmd.ErrOrStderr(), o)
		watch := stallWatch{follower: f, meter: meter, lookedAt: time.Now(), done: o.Done}
		_, err := f.operator.Wait(ctx, o.Number, func(latest admin.Operation) {
			o = latest
			watch.look(ctx, o)
			meter.show(o, time.Now())
		})
		meter.clear()
		if err != nil {
			cause := "interrupted"
			if ctx.Err() == nil {
				cause = err.Error()
			}
			return fmt.Errorf("operation %d is still under way, at %s (%s); to follow it: %s", o.Number, fractionOf(o), cause, f.command("wait", o))
		}
	}
	return f.report(ctx, o)
}

func (f follower) report(ctx context.Context, o admin.Operation) (err error) {
	switch verb, isBulk := pastTense[o.Kind]; {
	case f.asJSON:
		err = writeJSON(f.cmd.OutOrStdout(), o)
	case !isBulk:
		_, err = fmt.Fprintf(f.cmd.OutOrStdout(), "Operation %d is done.\n", o.Number)
	case !o.Stopped:
		_, err = fmt.Fprintf(f.cmd.OutOrStdout(), "%s %s.\n", verb, phrase.Counted(o.Done, "message"))
	}
	if o.Stopped {
		return fmt.Errorf("operation %d was stopped at %s", o.Number, fractionOf(o))
	}
	f.sayWhatIsLeft(ctx, o)
	return err
}

// sayWhatIsLeft keeps the end of an operation from being taken for delivery.
func (f follower) sayWhatIsLeft(ctx context.Context, o admin.Operation) {
	if o.Kind != admin.Retry && o.Kind != admin.Replay {
		return
	}
	route := f.routeOf(ctx, o)
	if obstacle := f.obstacle(route); o.Kind == admin.Retry && obstacle != "" {
		fmt.Fprintf(f.cmd.ErrOrStderr(), "Nothing is sent yet, because %s.\n", obstacle)
	}
	if held := route.Dead + route.Retrying + route.Waiting; o.Kind == admin.Replay && held > 0 {
		fmt.Fprintf(f.cmd.ErrOrStderr(), "The route holds back %s, which may include replayed ones: see `%s`.\n",
			phrase.Counted(held, "message"), f.suggest("waybill failures --route "+plaintext.ShellWord(route.Name)))
	}
}

func (f follower) routeOf(ctx context.Context, o admin.Operation) admin.RouteStatus {
	status, _ := f.operator.Status(ctx) // A hint is not worth failing for.
	return findRoute(status, o.Route)
}

// stallWatch explains a replay that has made no progress for a second.
type stallWatch struct {
	follower
	meter    *meter
	lookedAt time.Time
	done     int64
	said     string
}

func (w *stallWatch) look(ctx context.Context, o admin.Operation) {
	if o.Done != w.done {
		w.done, w.lookedAt, w.said = o.Done, time.Now(), ""
	}
	if o.Kind != admin.Replay || !o.FinishedAt.IsZero() || time.Since(w.lookedAt) < time.Second {
		return
	}
	if obstacle := w.obstacle(w.routeOf(ctx, o)); obstacle != "" && obstacle != w.said {
		w.meter.clear()
		fmt.Fprintf(w.cmd.ErrOrStderr(), "The replay is waiting, because %s.\n", obstacle)
		w.said = obstacle
	}
	w.lookedAt = time.Now()
}
