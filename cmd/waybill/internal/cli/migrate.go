package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
)

func migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Create or upgrade Waybill's tables",
		Long:  "Create or upgrade Waybill's tables. It is safe to repeat, and to run from several places at once.",
		Args:  noArguments,
	}
	s := addSettings(cmd)
	printOnly := cmd.Flags().Bool("print", false, "print the SQL for another migration tool, without connecting")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *printOnly {
			return printMigration(cmd.OutOrStdout(), s)
		}
		db, err := s.database()
		if err != nil {
			return err
		}
		if err := db.Migrate(cmd.Context()); err != nil {
			return err
		}
		fmt.Fprintln(cmd.ErrOrStderr(), "The database is up to date.")
		return nil
	}
	return cmd
}

func printMigration(out io.Writer, s *settings) error {
	if s.isLocal() {
		return errors.New("--print needs to know the kind of database: add --db postgres://, --db mysql:// or --db sqlite")
	}
	db, err := s.database()
	if err != nil {
		return err
	}
	script, err := db.MigrationSQL()
	if err != nil {
		return err
	}
	_, err = io.WriteString(out, script)
	return err
}
