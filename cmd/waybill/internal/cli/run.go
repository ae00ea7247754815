package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/cmd/waybill/internal/database"
	"github.com/waybill/waybill/cmd/waybill/internal/route"
	"github.com/waybill/waybill/cmd/waybill/internal/sink"
	"github.com/waybill/waybill/relay"
)

type runFlags struct {
	db    *databaseFlags
	specs []string
	// shared holds the settings that every --route takes.
	shared route.Definition
	grace  time.Duration
	admin  adminAddr
}

func runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Relay messages until stopped",
		Long: "Relay messages until stopped. Run it twice for a standby that takes over by itself.\n" +
			"With no database named, it creates ./" + localFile + " and prints every message.",
		Example: `  waybill run
  waybill run --db postgres://localhost/shop --route 'events:order.*=nats://localhost:4222'`,
		Args: noArguments,
	}
	f := &runFlags{db: addDatabaseFlags(cmd), admin: adminAddr{addr: defaultAdminAddr}}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVar(&f.specs, "route", nil, "`[NAME:]PATTERN=SINK_URL`, where the URL is stdout:, http(s)://… or nats://…; repeat for more")
	flags.TextVar(&f.shared.From, "from", f.shared.From, "where a new route starts if the log is not empty: `oldest|now`")
	flags.Var((*count)(&f.shared.Revision), "revision", "raise it to change a route's pattern (default 1)")
	flags.Var((*count)(&f.shared.Concurrency), "concurrency", "sends at once on each route (default: what suits the sink)")
	flags.Var((*period)(&f.shared.Timeout), "timeout", "how long one send may take (default 30s)")
	flags.Var((*count)(&f.shared.MaxAttempts), "max-attempts", "failed attempts before a message is dead (default 20)")
	flags.TextVar(&f.shared.OnDead, "on-dead", route.Block, "whether a dead message holds back its key: `block|skip`")
	flags.Var((*period)(&f.grace), "grace", "how long a stop waits for sends in flight (default 10s)")
	flags.Var(&f.admin, "admin", "where to serve /healthz")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		ctx := untilSignal(cmd.Context(), logger)
		err := f.run(ctx, cmd, logger)
		if errors.Is(err, context.Canceled) && ctx.Err() != nil {
			return nil // stopped while still starting
		}
		return explainRun(err)
	}
	return cmd
}

func (f *runFlags) run(ctx context.Context, cmd *cobra.Command, logger *slog.Logger) error {
	db, err := f.db.parse()
	if err != nil {
		return err
	}
	routes, err := f.routes()
	if err != nil {
		return err
	}
	conn, err := f.open(ctx, db)
	if err != nil {
		return err
	}
	open := closers{conn.Close}
	defer open.closeAll()

	options := []relay.Option{relay.Logger(logger)}
	if f.grace != 0 {
		options = append(options, relay.Grace(f.grace))
	}
	engine := relay.New(conn.Store, options...)
	for _, r := range routes {
		closeSink, err := r.AddTo(engine, sink.Env{Stdout: cmd.OutOrStdout(), Logger: logger})
		if err != nil {
			return err
		}
		open.add(closeSink)
	}
	stopAdmin, err := f.admin.serve(logger)
	if err != nil {
		return err
	}
	open.add(stopAdmin)

	if f.isTrial() {
		if err := suggestSend(cmd.ErrOrStderr()); err != nil {
			return err
		}
	}
	return engine.Run(ctx)
}

// isTrial reports whether run was given neither a database nor a route.
func (f *runFlags) isTrial() bool { return !f.db.named() && len(f.specs) == 0 }

func (f *runFlags) routes() ([]route.Route, error) {
	if f.isTrial() {
		everything := f.shared
		everything.Name, everything.To = route.DefaultName, "stdout:"
		everything.From = cmp.Or(everything.From, route.FromOldest)
		return route.Check([]route.Definition{everything})
	}
	// Printing by default would use up the messages that a real route is owed.
	if len(f.specs) == 0 {
		return nil, errors.New("say where messages go, as in --route 'events:order.*=nats://localhost:4222' or --route 'debug:*=stdout:'")
	}
	definitions := make([]route.Definition, len(f.specs))
	for i, spec := range f.specs {
		var err error
		if definitions[i], err = f.shared.WithSpec(spec); err != nil {
			return nil, fmt.Errorf("--route number %d: %w", i+1, err)
		}
	}
	return route.Check(definitions)
}

// open migrates the local file only. A named database is its owner's to change.
func (f *runFlags) open(ctx context.Context, db database.Database) (*database.Conn, error) {
	if !f.db.named() {
		if err := db.Migrate(ctx); err != nil {
			return nil, err
		}
	}
	return db.Open(ctx)
}

// suggestSend prints a command that works from any directory.
func suggestSend(out io.Writer) error {
	file, err := filepath.Abs(localFile)
	if err != nil {
		return err
	}
	program := os.Args[0]
	if foundOnPath := filepath.Base(program) == program; !foundOnPath {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "Printing every message in ./%s. In another terminal, try:\n\n  %s send --db %s greeting.sent '{\"hello\": \"world\"}'\n\n",
		localFile, shellQuote(program), shellQuote("sqlite:"+file))
	return nil
}

func explainRun(err error) error {
	switch {
	case errors.Is(err, relay.ErrStartUnset):
		return fmt.Errorf("%w: add --from oldest to send those too, or --from now to skip them", err)
	case errors.Is(err, relay.ErrFilterChanged):
		return fmt.Errorf("%w: raise --revision, or put the pattern back", err)
	}
	return err
}
