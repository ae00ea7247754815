package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/console/internal/backend"
	"github.com/waybill/waybill/console/internal/form"
	"github.com/waybill/waybill/internal/engine/messagelog"
	"github.com/waybill/waybill/internal/engine/reconcile"
	"github.com/waybill/waybill/internal/plaintext"
)

func (c *call) reconciliations() error {
	return read(c, func(ctx context.Context, a *admin.Admin) (map[string][]admin.ReconciliationStatus, error) {
		all, err := a.Reconciliations(ctx)
		return map[string][]admin.ReconciliationStatus{"reconciliations": all}, err
	})
}

func (c *call) repair() error {
	type body struct {
		reasonBody
		Bound string `json:"bound"`
	}
	return change(c, http.StatusAccepted, func(ctx context.Context, a *admin.Admin, in body) (admin.Operation, error) {
		return a.RepairReconciliation(ctx, c.r.PathValue("name"), in.Bound, c.by(in.reasonBody))
	})
}

func (c *call) receipts() error {
	id := c.query.Text("id")
	return read(c, func(ctx context.Context, a *admin.Admin) (map[string][]admin.Receipt, error) {
		all, err := a.Receipts(ctx, id)
		return map[string][]admin.Receipt{"receipts": all}, err
	})
}

// readInbox is [read] for the endpoints that a sender calls to reconcile a route with this store.
func readInbox[T any](c *call, query func(context.Context, reconcile.Receiver, reconcile.Inbox) (T, error)) error {
	inbox := reconcile.Inbox{Source: c.query.Source(), Scope: c.query.Text("scope"), Route: c.query.Text("route")}
	if err := c.query.Done(); err != nil {
		return err
	}
	if err := inbox.Check(); err != nil {
		return form.Invalid("%v", err)
	}
	body, err := backend.AsReceiver(c.r.Context(), c.backend, func(ctx context.Context, r reconcile.Receiver) (T, error) { return query(ctx, r, inbox) })
	return reply(c, http.StatusOK, body, err)
}

func (c *call) describeInbox() error {
	return readInbox(c, func(ctx context.Context, r reconcile.Receiver, inbox reconcile.Inbox) (reconcile.Description, error) {
		return r.Describe(ctx, inbox)
	})
}

func (c *call) fingerprints() error {
	span, withTopic := messagelog.Span{After: c.query.Number("after"), Through: c.query.Number("through")}, c.query.Bool("with_topic")
	if span.Through-span.After > reconcile.MaxScanPositions {
		return form.Invalid("one request may cover at most %d positions", reconcile.MaxScanPositions)
	}
	return readInbox(c, func(ctx context.Context, r reconcile.Receiver, inbox reconcile.Inbox) (reconcile.Fingerprints, error) {
		return r.Scan(ctx, inbox, span, withTopic)
	})
}

func (c *call) arrivals() error {
	ids := c.query.List("id")
	if len(ids) == 0 || len(ids) > reconcile.MaxLookupIDs || slices.ContainsFunc(ids, func(id string) bool { return !plaintext.IsName(id) }) {
		return cmp.Or(c.query.Err(), form.Invalid("give 1 to %d ids, each UTF-8 text of at most 255 bytes", reconcile.MaxLookupIDs))
	}
	return readInbox(c, func(ctx context.Context, r reconcile.Receiver, inbox reconcile.Inbox) ([]reconcile.Arrival, error) {
		return r.Lookup(ctx, inbox, ids)
	})
}
