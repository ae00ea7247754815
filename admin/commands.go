package admin

import (
	"context"
	"fmt"

	"github.com/waybill/waybill/internal/storage"
)

// Pause stops a route from sending, within about a second. Its messages stay owed.
func (a *Admin) Pause(ctx context.Context, route string, by By) (err error) {
	defer wrap(&err, "pause")
	return a.command(ctx, Pause, storage.Request{Route: route}, by)
}

// Resume undoes [Admin.Pause].
func (a *Admin) Resume(ctx context.Context, route string, by By) (err error) {
	defer wrap(&err, "resume")
	return a.command(ctx, Resume, storage.Request{Route: route}, by)
}

// Rename gives a route's progress and holds to a new name. It is refused while a
// relay runs the route: stop it, rename, and start it under the new name.
func (a *Admin) Rename(ctx context.Context, route, newName string, by By) (err error) {
	defer wrap(&err, "rename")
	if err := storage.CheckName("route", newName); err != nil {
		return invalid("%v", err)
	}
	return a.command(ctx, Rename, storage.Request{Route: route, NewName: newName}, by)
}

// Remove forgets a route. It is refused while a relay runs the route, and if the route
// owes more than mayOwe messages, which would then never be delivered. To learn how
// many it owes, see [RouteStatus.Owed].
func (a *Admin) Remove(ctx context.Context, route string, mayOwe int64, by By) (err error) {
	defer wrap(&err, "remove")
	o, err := by.operation(Remove, storage.Request{Route: route})
	if err != nil {
		return err
	}
	routes, err := a.db.Routes(ctx)
	if err != nil {
		return err
	}
	stored, err := storage.FindRoute(routes, route)
	if err != nil {
		return err
	}
	status, err := a.routeStatus(ctx, stored, storage.Lease{})
	if err != nil {
		return err
	}
	if o.Total, o.Done = status.Owed(), status.Owed(); o.Total > mayOwe {
		return fmt.Errorf("%w: the route %q still owes %s", ErrRefused, route, counted(o.Total, "message"))
	}
	_, err = a.db.Command(ctx, o)
	return err
}

// Cancel deletes the delayed message with an id. It fails with [ErrNotFound] if there
// is none, or if it is too late; after a success the message is never sent.
func (a *Admin) Cancel(ctx context.Context, id string, by By) (err error) {
	defer wrap(&err, "cancel")
	if id == "" {
		return invalid("the id is empty")
	}
	selection := Selection{ID: id}
	if err := selection.check(); err != nil {
		return err
	}
	return a.command(ctx, Cancel, storage.Request{Selection: selection.stored()}, by)
}

func (a *Admin) command(ctx context.Context, kind Kind, request storage.Request, by By) error {
	o, err := by.operation(kind, request)
	if err == nil {
		_, err = a.db.Command(ctx, o)
	}
	return err
}
