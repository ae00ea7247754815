package backend

import (
	"context"
	"fmt"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/callback"
)

// Reverify judges a hook's quarantined calls again.
func (b *Backend) Reverify(ctx context.Context, name string) (callback.Reverified, error) {
	hook, known := b.Hook(name)
	if !known {
		return callback.Reverified{}, fmt.Errorf("a hook %.80q %w in this console's settings", name, admin.ErrNotFound)
	}
	return callback.Reverify(ctx, b.store, hook)
}

// Arrival is an entry of the quarantine with its contents.
type Arrival struct {
	admin.Quarantined
	Message waybill.Message
}

// LoadArrival returns one entry of the quarantine.
func LoadArrival(ctx context.Context, a *admin.Admin, number int64) (Arrival, error) {
	entries, err := a.ListQuarantine(ctx, admin.QuarantineQuery{After: number - 1, Limit: 1})
	if err != nil {
		return Arrival{}, err
	}
	if len(entries) == 0 || entries[0].Number != number {
		return Arrival{}, NoArrival(number)
	}
	msg, err := a.QuarantinedMessage(ctx, number)
	return Arrival{entries[0], msg}, err
}

// NoArrival is the error for an entry that is not in quarantine.
func NoArrival(number int64) error {
	return fmt.Errorf("entry %d of the quarantine %w; it may have been admitted or dropped", number, admin.ErrNotFound)
}
