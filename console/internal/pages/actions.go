package pages

import (
	"context"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/console/internal/backend"
)

func (v *visit) start() error {
	request, position := v.query.Request(), v.query.Text("position")
	request.By = v.by()
	return v.change(func(ctx context.Context, a *admin.Admin) (string, error) {
		started, err := backend.Start(ctx, a, request)
		if request.Kind == admin.Retry && request.ID != "" && started.Done > 0 {
			return link("message", "id", request.ID, "position", position), err
		}
		return link("operation", "number", decimal(started.Number)), err
	})
}

func (v *visit) stop() error {
	number := v.query.Number("number")
	return v.change(func(ctx context.Context, a *admin.Admin) (string, error) {
		return link("operation", "number", decimal(number)), a.Stop(ctx, number, v.by())
	})
}

func (v *visit) pause() error {
	name := v.query.Text("route")
	return v.change(func(ctx context.Context, a *admin.Admin) (string, error) {
		return link("route", "name", name), a.Pause(ctx, name, v.by())
	})
}

func (v *visit) resume() error {
	name := v.query.Text("route")
	return v.change(func(ctx context.Context, a *admin.Admin) (string, error) {
		return link("route", "name", name), a.Resume(ctx, name, v.by())
	})
}

func (v *visit) cancel() error {
	id := v.query.Text("id")
	return v.change(func(ctx context.Context, a *admin.Admin) (string, error) { return "audit", a.Cancel(ctx, id, v.by()) })
}
