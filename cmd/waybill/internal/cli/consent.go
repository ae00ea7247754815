package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// consent is a user's leave for something that cannot be taken back.
type consent struct {
	cmd         *cobra.Command
	yes, dryRun bool
}

func addConsent(cmd *cobra.Command) *consent {
	c := &consent{cmd: cmd}
	cmd.Flags().BoolVarP(&c.yes, "yes", "y", false, "do not ask first")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "only count, and change nothing")
	return c
}

// ask returns nil if the user agrees. The action completes "This will …", and the
// warning may be empty.
func (c *consent) ask(action, warning string) error {
	out := c.cmd.ErrOrStderr()
	// With standard error redirected, the question would wait unseen.
	if !c.yes && (!isTerminal(os.Stdin) || !isScreen(out)) {
		return fmt.Errorf("this would %s, and there is no terminal to ask on: add --yes to go ahead", action)
	}
	fmt.Fprintf(out, "This will %s.\n", action)
	if c.yes {
		return nil
	}
	if warning != "" {
		fmt.Fprintln(out, warning)
	}
	fmt.Fprint(out, "Go ahead? [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // No answer means no.
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}
