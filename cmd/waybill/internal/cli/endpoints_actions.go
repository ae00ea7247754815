package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/internal/phrase"
	"github.com/waybill/waybill/internal/plaintext"
	"github.com/waybill/waybill/internal/setting"
	"github.com/waybill/waybill/internal/timetext"
	"github.com/waybill/waybill/internal/tuning"
)

// changeState returns a command that acts on an endpoint, and with --json prints the endpoint.
func changeState(use, summary, outcome string, act func(*admin.Endpoints, context.Context, string) error) *cobra.Command {
	c := newEndpointCommand(&cobra.Command{Use: use, Short: summary, Args: oneEndpoint}).withReason()
	return c.does(func(ctx context.Context, h *admin.Endpoints, args []string) error {
		if err := act(h, ctx, args[0]); err != nil {
			return err
		}
		e, err := h.Get(ctx, args[0])
		if err != nil {
			return err
		}
		return printResult(c, c.shown(e), outcome)
	})
}

func endpointsPauseCommand() *cobra.Command {
	return changeState("pause ID", "Stop the requests to an endpoint, and keep its messages",
		"The endpoint is paused. Its messages are kept until they expire.", (*admin.Endpoints).Pause)
}

func endpointsResumeCommand() *cobra.Command {
	return changeState("resume ID", "Enable a paused or disabled endpoint, or try a failing one now",
		"The endpoint is active. The messages that were kept for it go out now.", (*admin.Endpoints).Resume)
}

func endpointsRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "remove ID", Aliases: []string{"rm"}, Short: "Remove an endpoint, and drop the messages that are kept for it", Args: oneEndpoint}
	confirmation := &confirmation{cmd: cmd}
	cmd.Flags().BoolVarP(&confirmation.yes, "yes", "y", false, "do not ask for confirmation")
	c := newEndpointCommand(cmd).withReason()
	return c.does(func(ctx context.Context, h *admin.Endpoints, args []string) error {
		e, err := h.Get(ctx, args[0])
		if err != nil {
			return err
		}
		action := fmt.Sprintf("remove the endpoint of %s at %s, with its undelivered messages (%s pending, %d dead)",
			printable(plaintext.ShellWord(e.Customer)), printable(display.Redacted(e).URL), pendingOf(e), e.Dead)
		if err := confirmation.ask(action, "It cannot be undone."); err != nil {
			return err
		}
		if err := h.Remove(ctx, e.ID); err != nil {
			return err
		}
		return printResult(c, map[string]string{"removed": e.ID}, "The endpoint is removed.")
	})
}

func endpointsSecretCommand() *cobra.Command {
	c := newEndpointCommand(&cobra.Command{Use: "secret ID", Short: "Print what the customer verifies requests with", Args: oneEndpoint}).withKeys()
	return c.does(func(ctx context.Context, h *admin.Endpoints, args []string) error {
		secret, err := h.Secret(ctx, args[0])
		if err != nil {
			return err
		}
		return printResult(c, map[string]string{"secret": secret}, secret)
	})
}

func endpointsRotateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "rotate ID", Short: "Give an endpoint a new secret, and print it", Args: oneEndpoint}
	overlap := tuning.DefaultSecretOverlap
	cmd.Flags().Var(setting.New("DURATION", func(text string) (err error) {
		if overlap, err = timetext.Duration(text); err != nil {
			return errors.New("must be a duration such as 0s, 24h or 7d")
		}
		return nil
	}), "overlap", "also sign with the earlier secrets for this long; 0s ends them at once (default 24h)")
	c := newEndpointCommand(cmd).withReason().withKeys()
	return c.does(func(ctx context.Context, h *admin.Endpoints, args []string) error {
		secret, err := h.Rotate(ctx, args[0], overlap)
		if err != nil {
			return err
		}
		return printResult(c, map[string]string{"secret": secret}, secret)
	})
}

func (c *endpointCommand) toSeeAttempts(id, messageID string) string {
	command := "waybill endpoints attempts " + id
	if messageID != "" {
		command += " --message " + plaintext.ShellWord(messageID)
	}
	return "\nTo see the result: " + printable(c.suggest(command))
}

func endpointsTestCommand() *cobra.Command {
	c := newEndpointCommand(&cobra.Command{Use: "test ID", Short: "Send a test event to an endpoint", Args: oneEndpoint}).withReason()
	return c.does(func(ctx context.Context, h *admin.Endpoints, args []string) error {
		messageID, err := h.SendTest(ctx, args[0])
		if err != nil {
			return err
		}
		return printResult(c, map[string]string{"message_id": messageID}, "A relay will send the test event."+c.toSeeAttempts(args[0], messageID))
	})
}

func endpointsResendCommand() *cobra.Command {
	c := newEndpointCommand(&cobra.Command{
		Use: "resend ID MESSAGE", Short: "Send one message to an endpoint again, or now if it waits for a retry",
		Args: endpointArguments(2, "the id of an endpoint and the id of a message"),
	}).withReason()
	return c.does(func(ctx context.Context, h *admin.Endpoints, args []string) error {
		if err := h.Resend(ctx, args[0], args[1]); err != nil {
			return err
		}
		return printResult(c, map[string]string{"message_id": args[1]}, "A relay will send the message."+c.toSeeAttempts(args[0], args[1]))
	})
}

func endpointsReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "replay ID --since TIME", Short: "Send the customer's messages from a time range to an endpoint again", Args: oneEndpoint,
		Example: `  waybill endpoints replay ep_331ec2e4e058ff8a --since 2h`,
	}
	var period admin.Selection
	addSelection(cmd, &period, "since", "until")
	confirmation := &confirmation{cmd: cmd}
	cmd.Flags().BoolVarP(&confirmation.yes, "yes", "y", false, "do not ask for confirmation")
	c := newEndpointCommand(cmd).withReason()
	return c.does(func(ctx context.Context, h *admin.Endpoints, args []string) error {
		if period.Since.IsZero() {
			return usageError(cmd, "replay needs --since")
		}
		e, err := h.Get(ctx, args[0])
		if err != nil {
			return err
		}
		action := fmt.Sprintf("send the messages of %s since %s to %s again", printable(plaintext.ShellWord(e.Customer)), stamp(period.Since), printable(display.Redacted(e).URL))
		if !period.Until.IsZero() {
			action += ", up to " + stamp(period.Until)
		}
		if err := confirmation.ask(action, ""); err != nil {
			return err
		}
		count, err := h.Replay(ctx, e.ID, period.Since, period.Until)
		if err != nil {
			return err
		}
		text := "No message matches."
		if count > 0 {
			text = "A relay will send " + phrase.Count(count, "message") + " again." + c.toSeeAttempts(e.ID, "")
		}
		return printResult(c, map[string]int64{"count": count}, text)
	})
}

func endpointsReencryptCommand() *cobra.Command {
	c := newEndpointCommand(&cobra.Command{
		Use: "reencrypt", Short: "Store every endpoint's secrets under the first of the config file's encryption_keys", Args: noArguments,
	}).withReason().withKeys()
	return c.does(func(ctx context.Context, h *admin.Endpoints, _ []string) error {
		count, err := h.Reencrypt(ctx)
		if err != nil {
			return err
		}
		return printResult(c, map[string]int64{"count": count}, "Encrypted the secrets of "+phrase.Count(count, "endpoint")+" under the first key.")
	})
}
