package receipts

import (
	"cmp"
	"context"
	"slices"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/storage"
)

const batchColumns = "scope, source, id, created_at, replay"

// batch is the receipts to write for some messages. Of several messages with one identity, the
// first gets the receipt.
type batch struct {
	scope string
	marks []int64
	first map[Identity]int
	// identities are sorted, so that two overlapping batches lock their receipts in one order.
	identities []Identity
	// written says which messages had no receipt.
	written []bool
}

func newBatch(scope string, msgs []waybill.Message, marks []int64) *batch {
	b := &batch{scope: scope, marks: marks, first: make(map[Identity]int, len(msgs)), written: make([]bool, len(msgs))}
	for i := range slices.Backward(msgs) {
		b.first[IdentityOf(&msgs[i])] = i
	}
	identities := query.Map(msgs, IdentityOf)
	slices.SortFunc(identities, func(a, b Identity) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.ID, b.ID))
	})
	b.identities = slices.Compact(identities)
	return b
}

func (b *batch) insertNew(ctx context.Context, tx *storage.DB) (written []bool, err error) {
	for chunk := range slices.Chunk(b.identities, tx.MaxRows()) {
		if err := tx.InsertNewKeys(ctx, tx, "waybill_receipts", Key, batchColumns, b.rows(tx, chunk), b.scanWritten); err != nil {
			return nil, err
		}
	}
	return b.written, nil
}

func (b *batch) rows(tx *storage.DB, identities []Identity) query.SQL {
	given := tx.Rows(
		query.Texts("source", identities, func(r *Identity) string { return r.Source }),
		query.Texts("id", identities, func(r *Identity) string { return r.ID }),
		query.Ints("replay", identities, func(r *Identity) int64 { return -b.marks[b.first[*r]] }))
	return query.Bind(`SELECT @scope AS scope, source, id, @now AS created_at, replay FROM (@given) AS receipt`,
		query.Args{"scope": b.scope, "now": tx.Now(), "given": given})
}

func (b *batch) scanWritten(row query.Row) error {
	var r Identity
	err := row.Scan(&r.Source, &r.ID, new(string))
	b.written[b.first[r]] = true
	return err
}
