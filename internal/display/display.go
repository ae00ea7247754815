// Package display sums up and words the results of package admin, so that the command line and the
// console say the same. It is internal so that the wording and the thresholds can change.
package display

import (
	"fmt"
	"net/url"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/diskspace"
	"github.com/waybill/waybill/internal/tuning"
)

// Behind reports whether the route is running, but a message has waited for its turn for longer
// than the default of [admin.Thresholds.Behind].
func Behind(r admin.RouteStatus) bool {
	return r.State == admin.RouteRunning && r.QueuedAgeSeconds >= tuning.DefaultBehind.Seconds()
}

// Progress says whether an operation is still running, and otherwise how it ended.
type Progress string

// The results of [ProgressOf].
const (
	OperationRunning Progress = "running"
	OperationStopped Progress = "stopped"
	OperationDone    Progress = "done"
)

// ProgressOf sums up an operation's FinishedAt and Stopped.
func ProgressOf(o admin.Operation) Progress {
	switch {
	case o.FinishedAt.IsZero():
		return OperationRunning
	case o.Stopped:
		return OperationStopped
	}
	return OperationDone
}

// Redacted returns the endpoint with only the scheme and host of its URL, followed by "/…" if there
// was more. Many receivers take a secret in the path or the query.
func Redacted(e admin.Endpoint) admin.Endpoint {
	parsed, err := url.Parse(e.URL)
	if err != nil {
		e.URL = "…"
		return e
	}
	if e.URL = parsed.Scheme + "://" + parsed.Host; parsed.RequestURI() != "/" {
		e.URL += "/…"
	}
	return e
}

// CheckSpoolDisk returns a finding if the disk of a spool directory on this host is full. It needs
// no database, because a spool is used while the database is down.
func CheckSpoolDisk(dir string) []admin.Finding {
	if dir == "" || !diskspace.IsFull(dir) {
		return nil
	}
	return []admin.Finding{{
		Severity: admin.Problem, Check: "spool-disk-full",
		Cause:  fmt.Sprintf("The disk of the spool %q is full, so callbacks get 503 whenever the database cannot store them.", dir),
		Advice: "Enlarge the disk, or delete other files on it. Keep the spool's own files: they may be the only copy of some callbacks.",
	}}
}
