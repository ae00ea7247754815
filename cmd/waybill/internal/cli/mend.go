package cli

import (
	"github.com/spf13/cobra"

	"github.com/waybill/waybill/admin"
)

var heldSelectors = []string{"route", "id", "key", "error", "topic", "state", "since", "until"}

func retryCommand() *cobra.Command {
	return bulkCommand(&cobra.Command{
		Use:   "retry --route NAME (--id ID | --key KEY | --error TEXT | --all)",
		Short: "Give dead and retrying messages fresh attempts",
		Long:  "Give a route's dead and retrying messages fresh attempts, at once. Those that wait behind them follow in order.",
		Example: `  waybill retry --route events --error 'status 422' --reason 'schema fixed'
  waybill retry --route events --all --rate 100`,
	}, admin.Retry, heldSelectors...)
}

func discardCommand() *cobra.Command {
	return bulkCommand(&cobra.Command{
		Use:   "discard --route NAME (--id ID | --key KEY | --error TEXT | --all)",
		Short: "Give up on dead and retrying messages",
		Long: "Give up on a route's dead and retrying messages, which frees their keys. They stay in the log, and\n" +
			"can be replayed until they expire. A waiting message is taken only with --id or --state waiting.",
		Example: `  waybill discard --route events --id evt-17 --reason 'test order'`,
	}, admin.Discard, heldSelectors...)
}

func replayCommand() *cobra.Command {
	return bulkCommand(&cobra.Command{
		Use:   "replay --route NAME (--since TIME | --topic PATTERN | --key KEY | --id ID | --all)",
		Short: "Send messages along a route again",
		Long: "Send messages along a route again, in order per key, past the broker's deduplication and in turn\n" +
			"with live traffic. It leaves out what the route still owes, and needs a relay that runs the route.",
		Example: `  waybill replay --route events --since '2026-12-25 14:00' --until '2026-12-25 15:30'
  waybill replay --route verdicts --since 2h --reapply --rate 200 --reason 'bug in 4.2'`,
	}, admin.Replay, "route", "since", "until", "topic", "key", "id")
}

func eraseCommand() *cobra.Command {
	return bulkCommand(&cobra.Command{
		Use:   "erase (--key KEY | --id ID)",
		Short: "Blank payloads, headers and errors for good",
		Long: "Blank the payload, headers and errors of messages for good. Those that are still owed are dropped.\n" +
			"Their key, id and topic stay, as do the audit trail, spools, backups and whatever was already sent.",
		Example: `  waybill erase --key customer-42 --reason 'request 1187'`,
	}, admin.Erase, "key", "id")
}

func pruneCommand() *cobra.Command {
	return bulkCommand(&cobra.Command{
		Use:   "prune",
		Short: "Delete old messages now",
		Long: "Delete the messages and receipts that have outlived their retention, as a running relay does by\n" +
			"itself, or with --until the messages from before a time. It never deletes a message that is owed.",
		Example: `  waybill prune --until 3d --dry-run`,
	}, admin.Prune, "until")
}
