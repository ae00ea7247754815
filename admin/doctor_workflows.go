package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/engine/instances"
	"github.com/waybill/waybill/internal/engine/stats"
	"github.com/waybill/waybill/internal/phrase"
	"github.com/waybill/waybill/internal/plaintext"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/tuning"
)

type stuckAdvice struct {
	cause    StuckCause
	severity Severity
	advice   string
	// retry says that a retry can help.
	retry bool
}

var stuckAdvices = []stuckAdvice{
	{
		StuckUndoFailed, Problem,
		"If the undo can never succeed, put things right by hand and use `waybill workflows abort --abandon`. Otherwise fix the cause, and retry:", true,
	},
	{
		StuckFailing, Problem,
		"Fix the cause. A step is tried again by itself, but a dead event is not. To retry now:", true,
	},
	{
		StuckTaskOverdue, Problem,
		"Check that a relay runs the workflow's routes and keeps up. If it does, the step's message was discarded. To send another:", true,
	},
	{
		StuckTimerOverdue, Problem,
		"Check that a relay runs the workflow's routes and keeps up. If it does, the timer's message was cancelled or discarded. To send another:", true,
	},
	{
		StuckNeverStarted, Notice,
		"Check that the start is sent, and with the same key. Otherwise abort such instances, or let them expire. To see the events:", false,
	},
	{
		StuckLongWait, Notice,
		"Find the missing event, or use `waybill workflows abort`. If such a wait is normal, raise the workflow's StuckAfter. To see the history:", false,
	},
}

// checkWorkflows makes a finding for each workflow and cause.
func (d *diagnosis) checkWorkflows(ctx context.Context) error {
	for _, workflow := range d.status.Workflows {
		if workflow.Stuck == 0 {
			continue
		}
		page, err := d.instances(ctx, InstanceQuery{Workflow: workflow.Name, Stuck: true, Limit: tuning.MaxPage})
		if err != nil {
			return err
		}
		atLeast := ""
		if page.Next != "" {
			// Failed instances never go on by themselves, so newer stuck ones must not hide them.
			failed, err := d.instances(ctx, InstanceQuery{Workflow: workflow.Name, Status: InstanceFailed, Limit: tuning.MaxPage})
			if err != nil {
				return err
			}
			others := slices.DeleteFunc(page.Instances, func(i Instance) bool { return i.Status == InstanceFailed })
			atLeast, page.Instances = "at least ", slices.Concat(others, failed.Instances)
		}
		for _, advice := range stuckAdvices {
			if stuck := slices.DeleteFunc(slices.Clone(page.Instances), func(i Instance) bool { return i.Stuck != advice.cause }); len(stuck) > 0 {
				d.add(advice.finding(stuck[len(stuck)-1], len(stuck), atLeast))
			}
		}
	}
	return nil
}

func (a stuckAdvice) finding(example Instance, count int, atLeast string) Finding {
	f := Finding{Severity: a.severity, Check: "workflow-" + string(a.cause), Advice: a.advice, Workflow: example.Workflow}
	f.Cause = fmt.Sprintf("The workflow %q has %s%s, because %s. The instance %q has been stuck since %s",
		example.Workflow, atLeast, phrase.Count(count, "stuck instance"), instances.Stuck(a.cause).Explanation(), example.Key, example.StuckSince.Format(time.RFC3339))
	if example.Step != "" {
		f.Cause += ", at the step " + example.Step
	}
	if example.Error != "" {
		f.Cause += ": " + example.Error
	}
	f.Cause += "."
	workflow := plaintext.ShellWord(example.Workflow)
	switch {
	case !a.retry:
		f.Command = "waybill workflows show " + workflow + " " + plaintext.ShellWord(example.Key)
	case count == 1:
		f.Command = "waybill workflows retry " + workflow + " " + plaintext.ShellWord(example.Key)
	default:
		f.Command = "waybill workflows retry " + workflow + " --stuck"
	}
	return f
}

// checkUnregistered reports whether an unrouted topic is a workflow's own, and if so explains it.
func (d *diagnosis) checkUnregistered(u stats.UnroutedTopic) bool {
	workflow, isTask := instances.WorkflowOfTask(u.Topic)
	if u.Source != storage.InternalSource || !isTask {
		return false
	}
	d.add(Finding{
		Severity: Problem, Check: "workflow-not-registered",
		Cause:   fmt.Sprintf("No relay has registered the workflow %q, or its route was removed. The topic %q has %s in the log.", workflow, u.Topic, phrase.Count(u.Count, "recent message")),
		Advice:  "Call the workflow's Register on a relay before they expire. It then takes them all. To see them:",
		Command: "waybill ls --source " + storage.InternalSource + " --topic " + plaintext.ShellWord(u.Topic),
	})
	return true
}
