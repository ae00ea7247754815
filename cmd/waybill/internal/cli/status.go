package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/admin"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is pending and how each route is doing",
		Args:  noArguments,
	}
	dbFlags := addDatabaseFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON, for scripts")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		conn, err := dbFlags.open()
		if err != nil {
			return err
		}
		defer conn.Close()
		status, err := admin.New(conn.Store).Status(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			return writeStatusJSON(cmd.OutOrStdout(), status)
		}
		return writeStatusTable(cmd.OutOrStdout(), status)
	}
	return cmd
}

func writeStatusJSON(out io.Writer, status admin.Status) error {
	if status.Routes == nil {
		status.Routes = []admin.RouteStatus{}
	}
	encoded, err := json.MarshalIndent(status, "", "  ")
	if err != nil {
		return err
	}
	// JSON lets DEL and the C1 controls through, and terminals obey some of them.
	var safe strings.Builder
	for _, r := range string(encoded) {
		if r == '\n' || unicode.IsPrint(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err = fmt.Fprintln(out, safe.String())
	return err
}

func writeStatusTable(out io.Writer, status admin.Status) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "Pending: %d\n", status.Pending)
	if status.Scheduled > 0 {
		fmt.Fprintf(table, "Scheduled: %d\n", status.Scheduled)
	}
	if len(status.Routes) == 0 {
		fmt.Fprintln(table, "\nThere are no routes yet. `waybill run` registers them.")
		return table.Flush()
	}
	fmt.Fprintln(table, "\nROUTE\tTOPICS\tSTATE\tLAG\tOLDEST\tRETRYING\tWAITING\tDEAD\tOWNER")
	for _, r := range status.Routes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\t%d\t%d\t%d\t%s\n",
			printable(r.Name), printable(filterOf(r)), stateOf(r), r.Lag, ageOf(r),
			r.Retrying, r.Waiting, r.Dead, printable(cmp.Or(r.Owner, "-")))
	}
	for _, r := range status.Routes {
		if r.LastError != "" {
			fmt.Fprintf(table, "\nLast error on %s: %s\n", printable(r.Name), printable(r.LastError))
		}
	}
	return table.Flush()
}

func filterOf(r admin.RouteStatus) string {
	topics := cmp.Or(strings.Join(r.Topics, " "), "*")
	if r.Source != "" {
		return topics + " from " + r.Source
	}
	return topics
}

func stateOf(r admin.RouteStatus) string {
	switch {
	case r.Paused:
		return "paused"
	case r.Owner == "":
		return "stopped"
	}
	return "running"
}

func ageOf(r admin.RouteStatus) string {
	if r.OldestAgeSeconds == 0 {
		return "-"
	}
	return (time.Duration(r.OldestAgeSeconds) * time.Second).String()
}
