package reconcile

import (
	"cmp"
	"context"
	"time"

	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/names"
)

// Limits on one call to a [Receiver].
const (
	MaxLookupIDs     = 500
	MaxScanPositions = 20_000
)

// Receiver is the receiving end of a route. It only reads, and returns no payloads. Its types
// are also the JSON of the console's API, so their names cannot change.
type Receiver interface {
	// Describe fails with storage.ErrNotFound if the receiver does not know the source.
	Describe(ctx context.Context, inbox Inbox) (Description, error)
	// Scan returns the fingerprints of the messages in a span of the receiver's log that need no
	// closer look. It may leave out any message, which the caller then looks up.
	Scan(ctx context.Context, inbox Inbox, span messagelog.Span, withTopic bool) (Fingerprints, error)
	// Lookup returns an arrival for each of the ids that the receiver knows.
	Lookup(ctx context.Context, inbox Inbox, ids []string) ([]Arrival, error)
}

// Handle passes a [Receiver] to the engine through users' code, which can do nothing else with it.
type Handle struct {
	receiver Receiver
}

// HandleOf returns a receiver's handle.
func HandleOf(receiver Receiver) Handle { return Handle{receiver} }

// ReceiverOf returns the handle's receiver, which is nil for the zero Handle.
func ReceiverOf(handle Handle) Receiver { return handle.receiver }

// Inbox names where a route's messages arrive.
type Inbox struct {
	// Source is the receiver's source or hook.
	Source string
	// Scope, if set, is the handler that must have applied each message.
	Scope string
	// Route, if set, is the receiver's route that runs that handler.
	Route string
}

// Check validates the names.
func (i Inbox) Check() error {
	optional := func(kind, name string) error {
		if name == "" {
			return nil
		}
		return names.Check(kind, name)
	}
	return cmp.Or(names.Check("source", i.Source), optional("scope", i.Scope), optional("route", i.Route))
}

// Description is the current state of an inbox.
type Description struct {
	// Broker is true for a source that reads a broker, and false for a hook.
	Broker bool `json:"broker"`
	// Reading means that a relay is reading the broker now.
	Reading bool `json:"reading"`
	// ReceivedAt is the time of the newest receipt, if it is among the store's most recent. It is
	// only compared with an earlier value of itself, never with the sender's clock.
	ReceivedAt int64 `json:"received_at"`
	// Head is the last position in the receiver's log.
	Head int64 `json:"head"`
	// KeepReceipts is how long receipts are kept.
	KeepReceipts time.Duration `json:"keep_receipts_ns"`
	// Topics are the patterns of the routes that take the inbox's messages.
	Topics []string `json:"topics"`
	// EventPrefixes are how the ids of received CloudEvents begin, one for each event source.
	EventPrefixes []string `json:"event_prefixes"`
	// RecentDigests are those of a few of the newest payloads.
	RecentDigests []string `json:"recent_digests"`
}

// Arrival is what a receiver knows about one id.
type Arrival struct {
	ID string `json:"id"`
	// State is Matched if the message has arrived and nothing more is expected of the receiver.
	State State `json:"state"`
	// Position is zero unless the message is in the log.
	Position int64  `json:"position,omitempty"`
	Topic    string `json:"topic,omitempty"`
	// Digest is the SHA-256 of the payload in hexadecimal, or empty if the content is gone.
	Digest string `json:"digest,omitempty"`
}
