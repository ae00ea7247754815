package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/cmd/waybill/internal/database"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/internal/engine/endpoints"
	"github.com/waybill/waybill/internal/plaintext"
	"github.com/waybill/waybill/internal/setting"
	"github.com/waybill/waybill/internal/tuning"
)

const endpointErrorBytes = 100

func endpointsCommand() *cobra.Command {
	return listEndpoints(group("endpoints", "List and change customers' webhook endpoints, and make their API tokens",
		listEndpoints(&cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List endpoints, oldest first", Args: noArguments}),
		endpointsShowCommand(), endpointsAttemptsCommand(), endpointsCreateCommand(), endpointsUpdateCommand(),
		endpointsPauseCommand(), endpointsResumeCommand(), endpointsRemoveCommand(), endpointsSecretCommand(), endpointsRotateCommand(),
		endpointsTestCommand(), endpointsResendCommand(), endpointsReplayCommand(), endpointsReencryptCommand(), endpointsTokensCommand()))
}

// endpointCommand has what the commands for endpoints share.
type endpointCommand struct {
	*settings
	by               admin.By
	asJSON, fullURLs bool
	// needsKeys makes it read the config file's routes, and so need their secrets.
	needsKeys bool
}

func newEndpointCommand(cmd *cobra.Command) *endpointCommand {
	c := &endpointCommand{settings: addSettings(cmd)}
	cmd.Flags().BoolVar(&c.asJSON, "json", false, "print JSON, for scripts")
	return c
}

func (c *endpointCommand) withReason() *endpointCommand {
	addReason(c.cmd, &c.by)
	return c
}

func (c *endpointCommand) withKeys() *endpointCommand {
	c.needsKeys = true
	return c
}

func (c *endpointCommand) withFullURLs() *endpointCommand {
	c.cmd.Flags().BoolVar(&c.fullURLs, "full-urls", false, "print the path and query of each URL, which may hold a secret")
	return c
}

// does sets what the command does, and returns the command.
func (c *endpointCommand) does(run func(ctx context.Context, h *admin.Endpoints, args []string) error) *cobra.Command {
	c.cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var keys []string
		if c.needsKeys || c.given("header") || c.given("no-headers") {
			keys = []string{"routes"}
		}
		loaded, err := c.load(keys...)
		if err != nil {
			return err
		}
		return c.withDatabaseOf(loaded, func(conn *database.Conn) error {
			err := run(cmd.Context(), admin.New(conn.Store).Endpoints(c.by, loaded.EndpointKeys()...), args)
			if err != nil && !c.hasFile() && strings.Contains(err.Error(), "encryption key") {
				return fmt.Errorf("%w; add --config with the file that has encryption_keys", explainAdmin(err))
			}
			return explainAdmin(err)
		})
	}
	return c.cmd
}

// printResult prints a result as JSON, or else the text.
func printResult[Result any](c *endpointCommand, result Result, text string) error {
	if c.asJSON {
		return writeJSON(c.cmd.OutOrStdout(), result)
	}
	_, err := fmt.Fprintln(c.cmd.OutOrStdout(), text)
	return err
}

func (c *endpointCommand) shown(e admin.Endpoint) admin.Endpoint {
	if c.fullURLs {
		return e
	}
	return display.Redacted(e)
}

// endpointArguments requires the id of an endpoint and then others. It does not repeat a wrong id, which may be a URL.
func endpointArguments(count int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != count || !plainWord.MatchString(args[0]) || !strings.HasPrefix(args[0], "ep_") {
			return usageError(cmd, cmd.Name()+" takes "+what)
		}
		return nil
	}
}

var oneEndpoint = endpointArguments(1, "the id of one endpoint, which begins with ep_")

func addEndpointLimit(cmd *cobra.Command, limit *int, what string) {
	*limit = tuning.DefaultEndpointPage
	cmd.Flags().Var(setting.Count(limit, tuning.MaxEndpointPage), "limit", fmt.Sprintf("the maximum number of %s to list (default %d)", what, *limit))
}

// listEndpoints makes cmd list endpoints.
func listEndpoints(cmd *cobra.Command) *cobra.Command {
	var query admin.EndpointQuery
	cmd.Flags().Var(selector{&query.Customer, "NAME"}, "customer", "only this customer's endpoints")
	cmd.Flags().Var(stateSelector{selector{(*string)(&query.State), "STATE"}}, "state", "only endpoints in this state: active, failing, paused, disabled")
	cmd.Flags().Var(selector{&query.After, "ID"}, "after", "list the endpoints after this one")
	addEndpointLimit(cmd, &query.Limit, "endpoints")
	c := newEndpointCommand(cmd).withFullURLs()
	return c.does(func(ctx context.Context, h *admin.Endpoints, _ []string) error {
		listed, err := h.List(ctx, query)
		if err != nil {
			return err
		}
		if len(listed) == query.Limit {
			defer fmt.Fprintf(cmd.ErrOrStderr(), "There may be more: add --after %s.\n", listed[len(listed)-1].ID)
		}
		for i, e := range listed {
			listed[i] = c.shown(e)
		}
		if c.asJSON {
			return writeJSON(cmd.OutOrStdout(), listed)
		}
		return writeEndpointTable(cmd.OutOrStdout(), listed)
	})
}

func writeEndpointTable(out io.Writer, listed []admin.Endpoint) error {
	table := newTable(out)
	if len(listed) == 0 {
		fmt.Fprintln(table, "No endpoint matches.")
		return table.Flush()
	}
	fmt.Fprintln(table, "ID\tCUSTOMER\tURL\tTOPICS\tSTATE\tPENDING\tDEAD\tLAST ERROR")
	for _, e := range listed {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%d\t%s\n", e.ID, cell(e.Customer), cell(e.URL), cell(plaintext.Line(strings.Join(e.Topics, " "), 60)),
			e.State, pendingOf(e), e.Dead, cell(plaintext.Line(e.LastError, endpointErrorBytes)))
	}
	return table.Flush()
}

func pendingOf(e admin.Endpoint) string {
	if e.Pending+e.Dead >= endpoints.MaxCounted {
		return strconv.FormatInt(e.Pending, 10) + "+"
	}
	return strconv.FormatInt(e.Pending, 10)
}

func endpointsShowCommand() *cobra.Command {
	c := newEndpointCommand(&cobra.Command{Use: "show ID", Short: "Show an endpoint's settings and health", Args: oneEndpoint}).withFullURLs()
	return c.does(func(ctx context.Context, h *admin.Endpoints, args []string) error {
		e, err := h.Get(ctx, args[0])
		if err != nil {
			return err
		}
		return printResult(c, c.shown(e), endpointFields(c.shown(e)))
	})
}

func endpointFields(e admin.Endpoint) string {
	var lines []string
	field := func(name string, shown bool, value string) {
		if shown && value != "" {
			lines = append(lines, fmt.Sprintf("%-13s%s", name+":", printable(value)))
		}
	}
	field("Endpoint", true, e.ID)
	field("Customer", true, e.Customer)
	field("URL", true, e.URL)
	field("Description", true, e.Description)
	field("Topics", true, strings.Join(e.Topics, " "))
	field("Headers", true, strings.Join(e.HeaderNames, ", "))
	field("Rate", e.Rate > 0, fmt.Sprintf("at most %g a second", e.Rate))
	field("Concurrency", true, strconv.Itoa(e.Concurrency))
	field("Order", e.Unordered, "none")
	field("Signing", true, string(e.Signing))
	field("Created", true, stamp(e.CreatedAt))
	field("State", true, string(e.State))
	field("Failures", e.Failures > 0, fmt.Sprintf("%d, since %s", e.Failures, stamp(e.FailingSince)))
	field("Last error", true, e.LastError)
	field("Waits until", e.WaitsUntil.After(time.Now()), stamp(e.WaitsUntil))
	field("Disabled", !e.DisabledAt.IsZero(), stamp(e.DisabledAt))
	field("Messages", true, fmt.Sprintf("%s pending, %d dead", pendingOf(e), e.Dead))
	return strings.Join(lines, "\n")
}

func endpointsAttemptsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "attempts ID", Short: "List an endpoint's attempts, newest first", Args: oneEndpoint}
	var query admin.AttemptQuery
	cmd.Flags().Var(selector{&query.MessageID, "ID"}, "message", "only the attempts of the message with this id")
	cmd.Flags().BoolVar(&query.Undelivered, "undelivered", false, "leave out the requests that succeeded")
	cmd.Flags().Var(selector{&query.Before, "CURSOR"}, "before", "continue from the cursor that the previous list printed")
	addEndpointLimit(cmd, &query.Limit, "attempts")
	c := newEndpointCommand(cmd)
	return c.does(func(ctx context.Context, h *admin.Endpoints, args []string) error {
		attempts, err := h.Attempts(ctx, args[0], query)
		if err != nil {
			return err
		}
		if len(attempts) == query.Limit {
			defer fmt.Fprintf(cmd.ErrOrStderr(), "There may be more: add --before %s.\n", attempts[len(attempts)-1].Cursor)
		}
		if c.asJSON {
			return writeJSON(cmd.OutOrStdout(), attempts)
		}
		return writeAttemptTable(cmd.OutOrStdout(), attempts)
	})
}

func writeAttemptTable(out io.Writer, attempts []admin.Attempt) error {
	table := newTable(out)
	if len(attempts) == 0 {
		fmt.Fprintln(table, "No attempt matches.")
		return table.Flush()
	}
	fmt.Fprintln(table, "TIME\tMESSAGE\tTOPIC\tOUTCOME\tSTATUS\tTOOK\tRESPONSE OR ERROR")
	for _, a := range attempts {
		status, detail := "-", a.Error
		if a.Status != 0 {
			status, detail = strconv.Itoa(a.Status), a.Response
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", stamp(a.At), cell(a.MessageID), cell(a.Topic), cell(string(a.Outcome)), status,
			a.Duration.Round(time.Millisecond), cell(plaintext.Line(detail, endpointErrorBytes)))
	}
	return table.Flush()
}
