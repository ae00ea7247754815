package admin

import (
	"context"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/engine/lease"
	"github.com/waybill/waybill/internal/engine/routes"
)

// job is work that a relay does under a lease, with the words that describe its failure.
type job struct {
	name                   lease.Name
	route, subject, effect string
}

func (d *diagnosis) jobs() []job {
	jobs := []job{
		{name: lease.Sequencer, subject: "The sequencer has", effect: "new messages are not delivered"},
		{name: lease.Retention, subject: "Pruning has", effect: "the tables keep growing"},
		{name: lease.Operations, subject: "Bulk operations have", effect: "they may not finish"},
	}
	for _, route := range d.status.Routes {
		for partition := range max(len(route.Partitions), 1) {
			jobs = append(jobs, job{
				name: routes.Job(route.Name, partition), route: route.Name,
				subject: fmt.Sprintf("The database work of the route %q has", route.Name), effect: "its messages wait",
			})
		}
	}
	return jobs
}

// checkJobs quotes the errors of the store's jobs, once for each route, and reports whether any is failing,
// which shows that a relay is running.
func (d *diagnosis) checkJobs(ctx context.Context) (failing bool, err error) {
	leases, err := lease.List(ctx, d.db)
	reported := map[string]bool{}
	for _, job := range d.jobs() {
		failure := leases[job.name].Failure
		if failure.Error == "" || reported[job.subject] {
			continue
		}
		reported[job.subject] = true
		d.add(Finding{
			Severity: Problem, Check: "job-failing", Route: job.route,
			Cause: fmt.Sprintf("%s been failing since %s, so %s. The last error was: %s",
				job.subject, failure.Since.Format(time.RFC3339), job.effect, failure.Error),
			Advice: "Fix what the error names, such as a missing grant or a full disk. Nothing is lost, and the relay keeps retrying.",
		})
	}
	return len(reported) > 0, err
}
