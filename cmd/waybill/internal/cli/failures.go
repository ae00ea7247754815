package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/admin"
)

func failuresCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "failures",
		Short: "Group the dead and retrying messages by error",
		Long:  "Group the dead and retrying messages by error: each route's 100 largest groups, dead ones first.",
		Args:  noArguments,
	}
	var selection admin.Selection
	addSelection(cmd, &selection, "route")
	asJSON, s := addJSONFlag(cmd), addSettings(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return s.withAdmin(func(operator *admin.Admin) error {
			groups, err := operator.Failures(cmd.Context(), selection.Route)
			if err != nil {
				return err
			}
			if *asJSON {
				return writeJSON(cmd.OutOrStdout(), groups)
			}
			if len(groups) > 0 {
				defer fmt.Fprintln(cmd.ErrOrStderr(), "\nTo act on a group, give `waybill ls`, `retry` or `discard` its --route, and a part of its error as --error.")
			}
			return writeFailuresTable(cmd.OutOrStdout(), groups)
		})
	}
	return cmd
}

func writeFailuresTable(out io.Writer, groups []admin.FailureGroup) error {
	table := newTable(out)
	if len(groups) == 0 {
		fmt.Fprintln(table, "No message is dead or retrying.")
		return table.Flush()
	}
	fmt.Fprintln(table, "ROUTE\tSTATE\tCOUNT\tFAILING SINCE\tOLDEST ID\tERROR")
	for _, g := range groups {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\n",
			printable(g.Route), cell(string(g.State)), g.Count, stamp(g.FirstFailedAt), printable(g.ID), cell(g.Error))
	}
	return table.Flush()
}
