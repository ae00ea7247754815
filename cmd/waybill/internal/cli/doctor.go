package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/callback"
	"github.com/waybill/waybill/cmd/waybill/internal/database"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/internal/phrase"
	"github.com/waybill/waybill/internal/plaintext"
	"github.com/waybill/waybill/internal/service/config"
	"github.com/waybill/waybill/internal/setting"
	"github.com/waybill/waybill/internal/tuning"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what is wrong, and which command fixes it",
		Long:  "Say what is wrong, and which command fixes it. It changes nothing, and exits with 1 if it finds a problem.",
		Args:  noArguments,
	}
	var thresholds admin.Thresholds
	cmd.Flags().Var(setting.Period(&thresholds.LongTransaction, 30*setting.Day), "long-transaction", fmt.Sprintf("the age from which an open transaction is a problem (default %v)", tuning.DefaultLongTransaction))
	cmd.Flags().Var(setting.Period(&thresholds.Behind, 30*setting.Day), "behind", fmt.Sprintf("how long a message may wait in the outbox or on a running route (default %v)", tuning.DefaultBehind))
	cmd.Flags().Var(setting.Period(&thresholds.LongRetry, 30*setting.Day), "long-retry", fmt.Sprintf("how long a message may be retried before that is a problem (default %v)", tuning.DefaultLongRetry))
	asJSON, s := addJSONFlag(cmd), addSettings(cmd)
	s.addSchemas()
	cmd.Flags().StringVar(&s.flags.Spool, "spool", "", "also look for callbacks that wait in this `DIR` (default: the config file's)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := s.load("spool")
		if err != nil {
			return err
		}
		if s.coversTenants(c) {
			return diagnoseTenants(s, c, thresholds, *asJSON)
		}
		findings, err := diagnose(cmd.Context(), s, c, thresholds)
		if err != nil {
			return err
		}
		write := writeFindings
		if *asJSON {
			write = writeJSON
		}
		if err := write(cmd.OutOrStdout(), findings); err != nil {
			return err
		}
		if problems := slices.DeleteFunc(findings, func(f admin.Finding) bool { return !isProblem(f) }); len(problems) > 0 {
			return errors.New("the doctor found " + phrase.Count(len(problems), "problem"))
		}
		return nil
	}
	return cmd
}

func isProblem(f admin.Finding) bool { return f.Severity == admin.Problem }

func diagnose(ctx context.Context, s *settings, c config.Config, thresholds admin.Thresholds) ([]admin.Finding, error) {
	db, err := s.databaseOf(c)
	if err != nil {
		return nil, err
	}
	findings := diagnoseDatabase(ctx, db, thresholds)
	if c.Spool != "" {
		firstNotice := slices.IndexFunc(findings, func(f admin.Finding) bool { return f.Severity == admin.Notice })
		if firstNotice < 0 {
			firstNotice = len(findings)
		}
		findings = slices.Insert(findings, firstNotice, append(display.CheckSpoolDisk(c.Spool), diagnoseSpool(ctx, c.Spool)...)...)
	}
	for i, f := range findings {
		// Without a file, the routes are unknown, and `waybill run` would print the messages to
		// standard output.
		if (f.Check == "no-relay" || f.Check == "spooled") && s.hasFile() {
			f.Command = "waybill run"
			if s.given("spool") {
				f.Command += " --spool " + plaintext.ShellWord(c.Spool)
			}
		}
		if f.Check == "no-relay" && s.hasFile() {
			findings[i].Command = s.forTenant("").suggest(f.Command)
		} else if strings.HasPrefix(f.Command, "waybill ") {
			findings[i].Command = s.suggest(f.Command)
		}
	}
	return findings, nil
}

func diagnoseDatabase(ctx context.Context, db database.Database, thresholds admin.Thresholds) []admin.Finding {
	var findings []admin.Finding
	conn, err := db.Open(ctx)
	if err == nil {
		defer conn.Close()
		findings, err = admin.New(conn.Store).Doctor(ctx, thresholds)
	}
	if err == nil {
		return findings
	}
	return []admin.Finding{unusableDatabase(err)}
}

func unusableDatabase(err error) admin.Finding {
	if behind, ok := errors.AsType[database.NotMigratedError](err); ok {
		return admin.Finding{
			Severity: admin.Problem, Check: "schema",
			Cause:  "The database is not migrated for this release: " + printable(behind.Detail()) + ".",
			Advice: "If it is the right database:", Command: "waybill migrate",
		}
	}
	return admin.Finding{
		Severity: admin.Problem, Check: "database",
		Cause:  "The database cannot be used: " + causeOf(err) + ".",
		Advice: "Fix that first, because every other check needs it.",
	}
}

func diagnoseSpool(ctx context.Context, dir string) []admin.Finding {
	spool, err := callback.InspectSpool(ctx, dir)
	if err != nil {
		return []admin.Finding{{
			Severity: admin.Problem, Check: "spool-unreadable",
			Cause:  "The spool cannot be read: " + causeOf(err) + ".",
			Advice: "Check the path, and run the doctor as the user whose process receives the callbacks.",
		}}
	}
	if spool.Calls+spool.Quarantined == 0 {
		return nil
	}
	cause := fmt.Sprintf("The spool %s holds %s not yet stored in the database", printable(dir), phrase.Count(spool.Calls+spool.Quarantined, "callback"))
	if !spool.Oldest.IsZero() {
		cause += ", the oldest from " + stamp(spool.Oldest)
	}
	return []admin.Finding{{
		Severity: admin.Problem, Check: "spooled", Cause: cause + ".",
		Advice: "Keep the directory: it has the only copy. It empties by itself while the process that serves the hooks runs and can reach the database.",
	}}
}

func causeOf(err error) string { return printable(strings.TrimPrefix(err.Error(), "waybill: ")) }

func writeFindings(out io.Writer, findings []admin.Finding) error {
	paragraphs := make([]string, len(findings))
	for i, f := range findings {
		paragraphs[i] = describeFinding(f, "")
	}
	if len(findings) == 0 {
		paragraphs = []string{"Nothing is wrong.\n"}
	}
	_, err := io.WriteString(out, strings.Join(paragraphs, "\n"))
	return err
}

// describeFinding returns a paragraph whose heading ends with where.
func describeFinding(f admin.Finding, where string) string {
	paragraph := fmt.Sprintf("%s (%s)%s\n  %s\n  %s\n", strings.ToUpper(string(f.Severity)), f.Check, printable(where), printable(f.Cause), printable(f.Advice))
	if f.Command != "" {
		paragraph += "\n      " + printable(f.Command) + "\n"
	}
	return paragraph
}
