package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/engine/audit"
	"github.com/waybill/waybill/internal/engine/reconcile"
	"github.com/waybill/waybill/internal/phrase"
	"github.com/waybill/waybill/internal/plaintext"
	"github.com/waybill/waybill/internal/storage"
)

// ReconciliationState says whether a continuous reconciliation's last result can be relied on.
type ReconciliationState string

// The states of a continuous reconciliation.
const (
	// ReconciliationCurrent means that the last run succeeded, and is recent.
	ReconciliationCurrent ReconciliationState = "current"
	// ReconciliationStarting means that the first run has not finished yet.
	ReconciliationStarting ReconciliationState = "starting"
	// ReconciliationFailing means that the last run ended with an error.
	ReconciliationFailing ReconciliationState = "failing"
	// ReconciliationStale means that no relay runs it, or that no run has finished for too long.
	ReconciliationStale ReconciliationState = "stale"
)

// ReconciliationStatus is the state of a reconciliation that a relay runs continuously.
type ReconciliationStatus struct {
	Name  string              `json:"name"`
	Route string              `json:"route"`
	State ReconciliationState `json:"state"`
	Error string              `json:"error,omitempty"`
	// CheckedAt is when the last successful run ended, and Last is its result. Both are zero before
	// the first. Last has up to 100 entries of each list, and cannot be passed to [Admin.Repair].
	CheckedAt time.Time      `json:"checked_at,omitzero"`
	Last      Reconciliation `json:"last,omitzero"`
	// Missing, Changed, Unapplied and Reordered are the full lengths of those lists.
	Missing   int64 `json:"missing"`
	Changed   int64 `json:"changed"`
	Unapplied int64 `json:"unapplied"`
	Reordered int64 `json:"reordered_keys"`
	// Unchecked counts the messages that all runs together have had to pass without a full check.
	Unchecked int64 `json:"unchecked"`
	// Bound identifies the missing messages, for [Admin.RepairReconciliation]. It is empty if there are none.
	Bound string `json:"bound,omitempty"`
}

// Conclusive reports whether the last result is current, and says either that the ends agree or how
// they differ.
func (s ReconciliationStatus) Conclusive() bool {
	return s.State == ReconciliationCurrent && s.Last.Verdict != Incomplete
}

// Reconciliations returns the continuous reconciliations, by name.
func (a *Admin) Reconciliations(ctx context.Context) (_ []ReconciliationStatus, err error) {
	defer wrap(&err, "reconciliations")
	if err := a.connect(); err != nil {
		return nil, err
	}
	return a.reconciliations(ctx)
}

func (a *Admin) reconciliations(ctx context.Context) ([]ReconciliationStatus, error) {
	stored, err := reconcile.List(ctx, a.db)
	all := make([]ReconciliationStatus, len(stored))
	for i, s := range stored {
		status := ReconciliationStatus{
			Name: s.Name, Route: s.Route, State: ReconciliationCurrent, Error: s.Error, CheckedAt: storage.Time(s.CheckedAt),
			Missing: int64(s.MissingCount), Changed: int64(s.ChangedCount), Unapplied: int64(s.UnappliedCount),
			Reordered: int64(s.ReorderedCount), Unchecked: s.Report.Next.Unchecked,
		}
		if s.CheckedAt != 0 {
			status.Last = reconciliationOf(s.Route, s.Report)
		}
		if s.MissingCount > 0 {
			status.Bound = missingBound(s.Report.Missing, s.MissingCount)
		}
		switch {
		case s.Running && s.Error != "":
			status.State = ReconciliationFailing
		case !s.Running || s.Overdue:
			status.State = ReconciliationStale
		case s.CheckedAt == 0:
			status.State = ReconciliationStarting
		}
		all[i] = status
	}
	return all, err
}

func missingBound(shown []string, count int) string {
	return audit.Digest(fmt.Appendf(nil, "%q %d", shown, count))
}

// RepairReconciliation is [Admin.Repair] for the last result of a continuous reconciliation. It is
// refused if a repair has started since that run began. The bound is empty, or is the
// [ReconciliationStatus.Bound] that someone has confirmed: the repair is then also refused once a
// later run has found other messages missing.
func (a *Admin) RepairReconciliation(ctx context.Context, name, bound string, by By) (_ Operation, err error) {
	defer wrap(&err, "repair")
	if err := a.connect(); err != nil {
		return Operation{}, err
	}
	if err := checkText("name", name, 1000); err != nil {
		return Operation{}, err
	}
	var started audit.Operation
	// The lock keeps two requests at the same moment from both starting a repair.
	err = audit.Once(ctx, a.db, &started, func(tx *storage.DB) error {
		route, report, err := reconcile.Unrepaired(ctx, tx, name)
		if err == nil && bound != "" && bound != missingBound(report.Missing, len(report.MissingAt)) {
			err = audit.ErrChanged
		}
		if err == nil {
			started, err = repair(ctx, tx, reconciliationOf(route, report), by)
		}
		return err
	})
	return operationOf(started), err
}

// ForgetReconciliation deletes the result of a continuous reconciliation that is no longer
// declared, so that it is not reported as stale. It is refused while a relay runs it.
func (a *Admin) ForgetReconciliation(ctx context.Context, name string) (err error) {
	defer wrap(&err, "forget")
	if err := a.connect(); err != nil {
		return err
	}
	return reconcile.Forget(ctx, a.db, name)
}

func (d *diagnosis) checkReconciliations(ctx context.Context) error {
	all, err := d.reconciliations(ctx)
	for _, s := range all {
		d.checkReconciliationState(s)
		if s.Last.Verdict == Differ {
			d.add(Finding{
				Severity: Problem, Check: "reconcile-differs", Route: s.Route,
				Cause: fmt.Sprintf("The receiver %q differs from the route %q: %d missing, %d changed and %d unapplied, such as %q.",
					s.Name, s.Route, s.Missing, s.Changed, s.Unapplied, slices.Concat(s.Last.Missing, s.Last.Changed, s.Last.Unapplied)[0]),
				Advice:  "Replay the missing ones with --repair or in the console, and look into the others at the receiver. To list them, complete this command:",
				Command: "waybill reconcile --route " + plaintext.ShellWord(s.Route) + " --receiver URL --source NAME",
			})
		}
		if s.Unchecked > 0 {
			d.add(Finding{
				Severity: Notice, Check: "reconcile-unchecked", Route: s.Route,
				Cause:  fmt.Sprintf("The reconciliation %q has passed %s that it could not check, such as those that either end had pruned.", s.Name, phrase.Count(s.Unchecked, "message")),
				Advice: "To leave them out, give it a later `since`.",
			})
		}
	}
	return err
}

func (d *diagnosis) checkReconciliationState(s ReconciliationStatus) {
	f := Finding{Severity: Problem, Check: "reconcile-" + string(s.State), Route: s.Route}
	switch {
	case s.State == ReconciliationFailing:
		f.Cause = fmt.Sprintf("The reconciliation %q is failing, so a loss would go unnoticed: %s", s.Name, s.Error)
		f.Advice = "Check its settings, and that the receiver can be reached."
	case s.State == ReconciliationStale:
		f.Cause = fmt.Sprintf("No relay runs the reconciliation %q, or its run is overdue, so a loss would go unnoticed.", s.Name)
		f.Advice, f.Command = "Start the relay that declares it. If it has been removed on purpose:", "waybill reconcile forget "+plaintext.ShellWord(s.Name)
	case s.State == ReconciliationStarting:
		f.Severity, f.Cause = Notice, fmt.Sprintf("The reconciliation %q has not finished its first run.", s.Name)
		f.Advice = "Run the doctor again later."
	case s.Last.Verdict == Incomplete:
		reasons := s.Last.Notes
		for _, group := range s.Last.Others {
			reasons = append(reasons, fmt.Sprintf("%s: %s.", phrase.Count(group.Count, "message"), group.Meaning))
		}
		f.Check, f.Cause = "reconcile-incomplete", fmt.Sprintf("The reconciliation %q could not check every message. %s", s.Name, strings.Join(reasons, " "))
		f.Advice = "Run the doctor at the receiver."
	default:
		return
	}
	d.add(f)
}
