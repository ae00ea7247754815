package display

import (
	"fmt"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/engine/instances"
	"github.com/waybill/waybill/internal/storage"
)

// WhyStuck completes the sentence "It is stuck, because".
func WhyStuck(cause admin.StuckCause) string { return instances.Stuck(cause).Explanation() }

// HistoryLine says in a few words what has happened, without the Detail.
func HistoryLine(e admin.HistoryEntry) string {
	name := e.Name
	if e.Source != "" && e.Source != storage.InternalSource {
		name += " from " + e.Source
	}
	switch kind := instances.Kind(e.Kind); {
	case kind == instances.Started && e.Source == storage.InternalSource:
		return "Started"
	case kind == instances.Retried && name == "":
		return "An operator retried it"
	case kind == instances.Erased:
		return "An operator erased it"
	case historyPhrases[kind] != "":
		return fmt.Sprintf(historyPhrases[kind], name)
	}
	return e.Kind + " " + name
}

var historyPhrases = map[instances.Kind]string{
	instances.Started:       "Started by %s",
	instances.Applied:       "Received %s",
	instances.Kept:          "Kept %s for later",
	instances.AppliedLate:   "Received %s late",
	instances.Ignored:       "Ignored %s",
	instances.Sent:          "Sent %s",
	instances.TimerSet:      "Set the timer %s",
	instances.TimerFired:    "The timer %s fired",
	instances.StepAwaiting:  "Awaiting the reply to %s",
	instances.StepDone:      "Finished the step %s",
	instances.StepUndone:    "Undid the step %s",
	instances.Erred:         "Error on %s",
	instances.Retried:       "An operator retried the step %s",
	instances.StatusChanged: "Now %s",
}
