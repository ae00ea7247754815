package cli

import (
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/internal/plaintext"
)

const oneInstance = "the name of a workflow and the key of one instance"

func workflowsShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show WORKFLOW KEY",
		Short:   "Show an instance's state, timers and history",
		Example: `  waybill workflows show checkout order-42`,
		Args:    arguments(2, oneInstance),
	}
	asJSON, s := addJSONFlag(cmd), addSettings(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return s.withAdmin(func(operator *admin.Admin) error {
			i, err := operator.Instance(cmd.Context(), args[0], args[1], math.MaxInt)
			if err != nil {
				return err
			}
			if *asJSON {
				return writeJSON(cmd.OutOrStdout(), i)
			}
			if _, err := io.WriteString(cmd.OutOrStdout(), instanceFields(i)); err != nil {
				return err
			}
			return writeHistory(cmd.OutOrStdout(), i.History)
		})
	}
	return cmd
}

func instanceFields(i admin.InstanceDetails) string {
	var out strings.Builder
	field := func(name string, shown bool, value string) {
		if shown && value != "" {
			fmt.Fprintf(&out, "%-12s%s\n", name+":", printable(value))
		}
	}
	field("Workflow", true, i.Workflow)
	field("Key", true, i.Key)
	field("Status", true, string(i.Status))
	field("Step", !i.Awaiting, i.Step)
	field("Step", i.Awaiting, i.Step+", which awaits a reply")
	field("Not undone", i.Status != admin.InstanceCompleted && i.Status != admin.InstanceRunning, strings.Join(i.Done, ", "))
	field("Stuck", i.Stuck != "", "since "+stamp(i.StuckSince)+", because "+display.WhyStuck(i.Stuck))
	field("Error", true, i.Error)
	field("Failing", i.FailingID != "", "the message "+i.FailingID+" on the route "+i.FailingRoute+", since "+stamp(i.FailingSince))
	field("Reason", true, i.Reason)
	field("Started", i.Status != admin.InstanceUnstarted, stamp(i.StartedAt))
	field("Changed", true, stamp(i.UpdatedAt))
	field("Kept until", !i.ExpiresAt.IsZero(), stamp(i.ExpiresAt))
	field("Trace", true, i.TraceParent)
	for _, timer := range i.Timers {
		field("Timer", true, timer.Name+", due "+stamp(timer.DueAt))
	}
	for _, event := range i.Kept {
		field("Kept event", true, event.Topic+", with the id "+event.ID)
	}
	const shownBytes = maxLineBytes / 2
	field("State", len(i.State) <= shownBytes, i.State)
	field("State", len(i.State) > shownBytes, plaintext.Line(i.State, shownBytes)+" (--json prints all of it)")
	return out.String()
}

func writeHistory(out io.Writer, history []admin.HistoryEntry) error {
	table := newTable(out)
	fmt.Fprintln(table, "\nTIME\tMESSAGE\tWHAT HAPPENED")
	for _, e := range history {
		what := display.HistoryLine(e)
		if e.Detail != "" {
			what += ": " + e.Detail
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", stamp(e.At), cell(e.MessageID), printable(what))
	}
	return table.Flush()
}
