package pages

import (
	"context"
	"net/http"

	"github.com/waybill/waybill/admin"
)

type reconcileView struct {
	frame
	Reconciliations []admin.ReconciliationStatus
}

func (p *pageRequest) reconcile() (err error) {
	var view reconcileView
	if view.frame, err = p.frame("reconcile", "Reconcile"); err != nil {
		return err
	}
	view.Reconciliations, err = read(p, func(ctx context.Context, a *admin.Admin) ([]admin.ReconciliationStatus, error) {
		return a.Reconciliations(ctx)
	})
	if err != nil {
		return err
	}
	return render(p, http.StatusOK, "reconcile", view)
}

func (p *pageRequest) repair() error {
	name, bound := p.query.Text("name"), p.query.Text("bound")
	p.submitOnce()
	return p.change(func(ctx context.Context, a *admin.Admin) (string, error) {
		started, err := a.RepairReconciliation(ctx, name, bound, p.by())
		return link("operation", "number", decimal(started.Number)), err
	})
}
