package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/internal/setting"
	"github.com/waybill/waybill/internal/tuning"
)

func operationsCommand() *cobra.Command {
	return listOperations(group("operations", "List the audit trail; follow or stop an operation",
		listOperations(&cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List who did what, newest first", Args: noArguments}),
		operationsWaitCommand(), operationsStopCommand()))
}

// listOperations makes cmd list the audit trail.
func listOperations(cmd *cobra.Command) *cobra.Command {
	limit, below := tuning.DefaultPage, int64(0)
	cmd.Flags().Var(setting.Count(&limit, tuning.MaxPage), "limit", fmt.Sprintf("the maximum number of operations to list (default %d)", tuning.DefaultPage))
	cmd.Flags().Var(setting.Count(&below, 1<<62), "before", "list the operations before this number")
	asJSON, s := addJSONFlag(cmd), addSettings(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return s.withAdmin(func(operator *admin.Admin) error {
			trail, err := operator.Operations(cmd.Context(), below, limit)
			if err != nil {
				return err
			}
			if len(trail) == limit && trail[limit-1].Number > 1 {
				defer fmt.Fprintf(cmd.ErrOrStderr(), "There are more: add --before %d.\n", trail[limit-1].Number)
			}
			if *asJSON {
				return writeJSON(cmd.OutOrStdout(), trail)
			}
			return writeOperationsTable(cmd.OutOrStdout(), trail)
		})
	}
	return cmd
}

func writeOperationsTable(out io.Writer, trail []admin.Operation) error {
	table := newTable(out)
	if len(trail) == 0 {
		fmt.Fprintln(table, "There are no operations.")
		return table.Flush()
	}
	fmt.Fprintln(table, "NUMBER\tSTARTED\tBY\tKIND\tROUTE\tSTATE\tMESSAGES\tWHAT\tREASON")
	for _, o := range trail {
		messages := "-"
		if o.Total+o.Done > 0 {
			messages = fmt.Sprintf("%d/%d", o.Done, o.Total)
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n",
			o.Number, stamp(o.StartedAt), cell(o.Actor), cell(string(o.Kind)), cell(o.Route), display.ProgressOf(o), messages, cell(subjectOf(o)), cell(o.Reason))
	}
	return table.Flush()
}

func subjectOf(o admin.Operation) string {
	switch options := optionsOf(o.Request); {
	case o.NewName != "":
		return "to " + o.NewName
	case o.Target != 0:
		return fmt.Sprint("operation ", o.Target)
	case o.Kind == admin.ChangeEndpoint || o.Endpoint != "":
		return strings.Join(append([]string{strings.Join(strings.Fields(o.Change+" "+o.Endpoint+" "+o.TokenID+" "+o.Customer), " ")}, options...), ", ")
	case o.Workflow != "":
		return strings.Join(append([]string{"workflow " + o.Workflow}, options...), ", ")
	case o.Entries != "":
		return "entries " + o.Entries
	case o.All:
		return strings.Join(append([]string{"all"}, options...), ", ")
	default:
		return strings.Join(options, ", ")
	}
}

// onOperation makes cmd act on the operation whose number is its argument.
func onOperation(cmd *cobra.Command, act func(*settings, *admin.Admin, admin.Operation) error) *cobra.Command {
	const what = "the number of one operation"
	s := addSettings(cmd)
	cmd.Args = arguments(1, what)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		numbers, ok := parseNumbers(args)
		if !ok {
			return usageError(cmd, cmd.Name()+" takes "+what)
		}
		return s.withAdmin(func(operator *admin.Admin) error {
			o, err := operator.Operation(cmd.Context(), numbers[0])
			if err != nil {
				return err
			}
			return act(s, operator, o)
		})
	}
	return cmd
}

func operationsWaitCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "wait NUMBER", Short: "Run an operation until it finishes, and show its progress"}
	asJSON := addJSONFlag(cmd)
	return onOperation(cmd, func(s *settings, operator *admin.Admin, o admin.Operation) error {
		return follower{settings: s, operator: operator, asJSON: *asJSON}.follow(cmd.Context(), o)
	})
}

func operationsStopCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stop NUMBER", Short: "Stop an operation, without undoing what it has done"}
	var by admin.By
	addReason(cmd, &by)
	return onOperation(cmd, func(_ *settings, operator *admin.Admin, o admin.Operation) (err error) {
		if err := operator.Stop(cmd.Context(), o.Number, by); err != nil {
			return err
		}
		if o, err = operator.Operation(cmd.Context(), o.Number); err != nil {
			return err
		}
		outcome := fmt.Sprintf("Stopped operation %d at %s.", o.Number, fractionOf(o))
		if o.Kind == admin.Replay && o.Done > 0 {
			outcome += " The last of those may already be queued on the route, and will still be sent."
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), outcome)
		return err
	})
}
