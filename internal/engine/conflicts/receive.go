package conflicts

import (
	"cmp"
	"context"
	"slices"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/quarantine"
	"github.com/waybill/waybill/internal/engine/receipts"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

// Repeat is a received message whose id has a receipt.
type Repeat struct {
	waybill.Message
	Rule Rule
}

// DropIdentical returns the repeats that match neither an original in the log nor one of the
// messages that were stored with them. A broker's redeliveries then cost one read and no write.
func DropIdentical(ctx context.Context, tx *storage.DB, repeats []Repeat, stored []waybill.Message) ([]Repeat, error) {
	if len(repeats) == 0 {
		return nil, nil
	}
	entries := query.Map(repeats, func(r *Repeat) *entry { return newEntry(&r.Message, comparison{Rule: r.Rule}) })
	search := newSearch(entries)
	for i := range stored {
		search.compare(&stored[i], false)
	}
	if err := search.in(ctx, tx, inLog); err != nil {
		return nil, err
	}
	var rest []Repeat
	for i, e := range entries {
		if e.verdict != identical {
			rest = append(rest, repeats[i])
		}
	}
	return rest, nil
}

// Hold stores repeats for a [Checker], once for each distinct content. It needs only the
// privileges of a receiver. No quota applies, just as none does to the outbox.
func Hold(ctx context.Context, tx *storage.DB, repeats []Repeat) error {
	rows := query.Map(repeats, func(r *Repeat) quarantine.Repeat {
		return quarantine.Repeat{
			Message: r.Message, Kind: quarantine.Unchecked, Fingerprint: r.Rule.fingerprint(&r.Message),
			Reason: "the id is repeated, and a relay has yet to compare the content", Comparison: query.JSON(comparison{Rule: r.Rule}),
		}
	})
	// A source's messages have no time yet. Times a microsecond apart keep the broker's order.
	if len(rows) > 0 && rows[0].Message.CreatedAt.IsZero() {
		now, err := storage.ReadClock(ctx, tx)
		if err != nil {
			return err
		}
		for i := range rows {
			rows[i].Message.CreatedAt = storage.Time(now + int64(i))
		}
	}
	// Processes that receive the same repeats at once must lock their rows in one order.
	slices.SortStableFunc(rows, func(a, b quarantine.Repeat) int { return cmp.Compare(a.Fingerprint, b.Fingerprint) })
	return quarantine.AddRepeats(ctx, tx, rows...)
}

func newEntry(msg *waybill.Message, c comparison) *entry {
	return &entry{Identity: receipts.IdentityOf(msg), comparison: c, fingerprint: c.fingerprint(msg)}
}
