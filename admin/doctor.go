package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/phrase"
	"github.com/waybill/waybill/internal/plaintext"
	"github.com/waybill/waybill/internal/tuning"
)

// Severity says whether a finding needs action.
type Severity string

// The severities, worst first.
const (
	// Problem means that messages are held up or at risk.
	Problem Severity = "problem"
	// Notice is worth knowing, and may be intended.
	Notice Severity = "notice"
)

// Finding is something that is wrong, and how to mend it.
type Finding struct {
	Severity Severity `json:"severity"`
	// Check names the kind of finding, for scripts, such as "no-relay".
	Check string `json:"check"`
	Route string `json:"route,omitempty"`
	// Cause and Advice are plain sentences on one line.
	Cause  string `json:"cause"`
	Advice string `json:"advice"`
	// Command is the shell command or SQL statement that the advice refers to, if any.
	Command string `json:"command,omitempty"`
}

// Thresholds tune [Admin.Doctor]. The zero value takes the defaults.
type Thresholds struct {
	// LongTransaction is the age from which a transaction is reported for holding back
	// the database's clean-up. The default is 5 minutes.
	LongTransaction time.Duration
}

// Doctor looks for the known causes of trouble, and returns what it finds, problems
// first. It changes nothing.
func (a *Admin) Doctor(ctx context.Context, thresholds Thresholds) (_ []Finding, err error) {
	defer wrap(&err, "doctor")
	e := &exam{Admin: a, thresholds: thresholds, findings: []Finding{}}
	if e.status, err = a.status(ctx); err != nil {
		return nil, err
	}
	for _, check := range []func(context.Context) error{e.checkRelay, e.checkRoutes, e.checkUnrouted, e.checkQuarantine, e.checkDatabase} {
		if err := check(ctx); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(e.findings, func(a, b Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	return e.findings, nil
}

// exam is one run of the doctor.
type exam struct {
	*Admin
	thresholds Thresholds
	status     Status
	findings   []Finding
}

func (e *exam) add(f Finding) {
	f.Cause = plaintext.Line(f.Cause, 2000)
	e.findings = append(e.findings, f)
}

func (e *exam) checkRelay(ctx context.Context) error {
	if e.status.Sequencer == "" {
		e.add(Finding{
			Severity: Problem, Check: "no-relay",
			Cause:  fmt.Sprintf("No relay is running, so nothing is delivered. The outbox holds %s.", phrase.Counted(e.status.Pending, "message")),
			Advice: "Start the service that runs the relay, or `waybill run` with its usual routes.",
		})
	}
	underWay, err := e.db.UnderWay(ctx)
	for _, o := range underWay {
		e.add(Finding{
			Severity: Notice, Check: "operation-under-way", Route: o.Route,
			Cause:  fmt.Sprintf("Operation %d (%s, by %s) has done %d of %s.", o.Number, o.Kind, o.Actor, o.Done, phrase.Counted(o.Total, "message")),
			Advice: "It goes on by itself while a relay runs. To follow it:", Command: fmt.Sprintf("waybill operations wait %d", o.Number),
		})
	}
	return err
}

func (e *exam) checkUnrouted(ctx context.Context) error {
	routes, err := e.db.Routes(ctx)
	if err != nil {
		return err
	}
	unrouted, err := e.db.Unrouted(ctx, routes, 5)
	for _, u := range unrouted {
		from := ""
		if u.Source != "" {
			from = fmt.Sprintf(" from the source %q", u.Source)
		}
		e.add(Finding{
			Severity: Problem, Check: "unrouted",
			Cause:   fmt.Sprintf("No route takes the topic %q%s, which has %s in the log.", u.Topic, from, phrase.Counted(u.Count, "recent message")),
			Advice:  "They will expire unsent. If that is wrong, add a route that starts from the oldest message, or widen one and replay them. To see them:",
			Command: "waybill ls --topic " + plaintext.ShellWord(u.Topic),
		})
	}
	return err
}

func (e *exam) checkQuarantine(context.Context) error {
	if e.status.Quarantined > 0 {
		e.add(Finding{
			Severity: Problem, Check: "quarantine",
			Cause:   fmt.Sprintf("The quarantine holds %s that failed verification or broke a limit.", phrase.Counted(e.status.Quarantined, "arrival")),
			Advice:  "If a hook's secret was wrong, correct it and run `waybill quarantine reverify`; otherwise drop them. To see why each is there:",
			Command: "waybill quarantine list",
		})
	}
	return nil
}

func (e *exam) checkDatabase(ctx context.Context) error {
	found, err := e.db.Inspect(ctx)
	for _, setting := range found.Unsafe {
		e.add(Finding{
			Severity: Problem, Check: "durability",
			Cause:  fmt.Sprintf("The database runs with %s = %s, so a crash can lose committed messages.", setting.Name, setting.Value),
			Advice: "Turn it back on:", Command: setting.Remedy,
		})
	}
	if old := found.Oldest; old != nil && old.Age >= cmp.Or(e.thresholds.LongTransaction, tuning.DefaultLongTransaction) {
		e.add(Finding{
			Severity: Problem, Check: "long-transaction",
			Cause:  fmt.Sprintf("For %s, %s has kept the database from reclaiming deleted rows, so its tables grow.", age(old.Age.Seconds()), old.Holder),
			Advice: "Have its owner finish it, or end it:", Command: old.Remedy,
		})
	}
	return err
}

func age(seconds float64) time.Duration { return time.Duration(seconds) * time.Second }
