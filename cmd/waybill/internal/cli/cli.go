// Package cli holds the commands of the waybill binary.
package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Main runs the command that the process's arguments name, and returns its exit
// code. A failure is one line on standard error.
func Main() int {
	root := &cobra.Command{
		Use:   "waybill",
		Short: "Waybill relays messages from a database's outbox to brokers and webhooks.",
		Args:  noCommandMatched,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },

		SilenceErrors:              true,
		SilenceUsage:               true,
		SuggestionsMinimumDistance: 2,
	}
	root.SetFlagErrorFunc(explainFlag)
	root.AddCommand(migrateCommand(), runCommand(), sendCommand(), statusCommand(), versionCommand())
	if err := root.Execute(); err != nil {
		// The library's errors may already carry the prefix.
		fmt.Fprintln(root.ErrOrStderr(), "waybill:", printable(strings.TrimPrefix(err.Error(), "waybill: ")))
		return 1
	}
	return 0
}

// Cobra's usage errors repeat what was typed, which may be a URL with a
// password in the wrong place. These repeat only plain words.
var plainWord = regexp.MustCompile(`^[\w-]+$`)

func usageError(cmd *cobra.Command, problem string) error {
	return fmt.Errorf("%s; see `%s --help`", problem, cmd.CommandPath())
}

func noCommandMatched(root *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if !plainWord.MatchString(args[0]) {
		return usageError(root, "the first argument must be a command")
	}
	if near := root.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean `waybill %s`?", args[0], near[0])
	}
	return usageError(root, fmt.Sprintf("unknown command %q", args[0]))
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError(cmd, cmd.Name()+" takes only flags")
	}
	return nil
}

func explainFlag(cmd *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		name := unknown.GetSpecifiedName()
		if unknown.GetSpecifiedShortnames() != "" {
			return usageError(cmd, "unknown flag -"+name+" (flags start with two dashes)")
		}
		if plainWord.MatchString(name) {
			return usageError(cmd, "unknown flag --"+name)
		}
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		flag := invalid.GetFlag()
		if flag.Value.Type() == "bool" {
			return usageError(cmd, "--"+flag.Name+" takes no value")
		}
		return usageError(cmd, fmt.Sprintf("--%s %v", flag.Name, invalid.Unwrap()))
	}
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return usageError(cmd, "--"+missing.GetFlag().Name+" needs a value")
	}
	return usageError(cmd, "a flag is not written as --NAME VALUE")
}
