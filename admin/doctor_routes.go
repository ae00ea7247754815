package admin

import (
	"context"
	"fmt"

	"github.com/waybill/waybill/internal/phrase"
	"github.com/waybill/waybill/internal/plaintext"
)

const blockagesPerRoute = 3

func (e *exam) checkRoutes(ctx context.Context) error {
	for _, route := range e.status.Routes {
		e.checkSending(route)
		if err := e.checkHolds(ctx, route); err != nil {
			return err
		}
	}
	return nil
}

func (e *exam) checkSending(route RouteStatus) {
	finding := Finding{Severity: Problem, Route: route.Name}
	owed := phrase.Counted(route.Owed(), "message")
	switch {
	case route.Owner == "" && e.status.Sequencer != "":
		finding.Check = "route-not-run"
		finding.Cause = fmt.Sprintf("No relay runs the route %q. It owes %s, and keeps the log from being pruned.", route.Name, owed)
		finding.Advice, finding.Command = "Run it again, or if it is retired:", "waybill routes remove "+plaintext.ShellWord(route.Name)
	case route.Paused:
		finding.Severity, finding.Check = Notice, "paused"
		finding.Cause = fmt.Sprintf("The route %q is paused. It owes %s, and keeps the log from being pruned.", route.Name, owed)
		finding.Advice, finding.Command = "To let it go on:", "waybill routes resume "+plaintext.ShellWord(route.Name)
	case route.Down && route.Owner != "":
		finding.Check = "destination-down"
		finding.Cause = fmt.Sprintf("The destination of the route %q is failing everything: %s. It is owed %s, the oldest for %s.",
			route.Name, route.LastError, owed, age(route.OldestAgeSeconds))
		finding.Advice = "Mend the destination or the route's settings. The route spends no attempts meanwhile, and drains by itself. To watch:"
		finding.Command = "waybill status"
	default:
		return
	}
	e.add(finding)
}

func (e *exam) checkHolds(ctx context.Context, route RouteStatus) error {
	if route.Dead+route.Retrying == 0 {
		return nil
	}
	onRoute := " --route " + plaintext.ShellWord(route.Name)
	blockages, err := e.db.Blockages(ctx, route.Name, blockagesPerRoute)
	if err != nil {
		return err
	}
	for _, b := range blockages {
		if State(b.State) == Retrying && route.Down {
			continue
		}
		e.add(Finding{
			Severity: Problem, Check: "blocked-key", Route: route.Name,
			Cause: fmt.Sprintf("On the route %q, the message %q is %s and holds back %s with the key %q: %s",
				route.Name, b.ID, b.State, phrase.Counted(b.Waiting, "message"), b.Key, b.Error),
			Advice:  "Mend the cause and retry it, or give it up with `waybill discard` and the same flags:",
			Command: "waybill retry" + onRoute + " --id " + plaintext.ShellWord(b.ID),
		})
	}
	groups, err := e.db.FailureGroups(ctx, route.Name, 1)
	if err != nil || len(groups) == 0 {
		return err
	}
	switch commonest := groups[0]; {
	case route.Dead > 0:
		e.add(Finding{
			Severity: Problem, Check: "dead", Route: route.Name,
			Cause:  fmt.Sprintf("The route %q has %s. The commonest error: %s", route.Name, phrase.Counted(route.Dead, "dead message"), commonest.Error),
			Advice: "`waybill failures` lists the errors. Once the cause is mended:", Command: "waybill retry" + onRoute + " --all",
		})
	case !route.Down:
		e.add(Finding{
			Severity: Notice, Check: "retrying", Route: route.Name,
			Cause:  fmt.Sprintf("The route %q is retrying %s. The commonest error: %s", route.Name, phrase.Counted(route.Retrying, "message"), commonest.Error),
			Advice: "To see the errors:", Command: "waybill failures" + onRoute,
		})
	}
	return nil
}
