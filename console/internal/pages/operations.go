package pages

import (
	"context"
	"net/http"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/console/internal/form"
)

const trailPage = 50

type failuresView struct {
	frame
	Only   string
	Routes []routeFailures
}

type routeFailures struct {
	admin.RouteStatus
	Groups []admin.FailureGroup
	// Unlisted counts the failed messages in groups too small to be listed.
	Unlisted int64
}

func (v *visit) failures() (err error) {
	const mostGroups = 100
	view := failuresView{Only: v.query.Text("route")}
	if view.frame, err = v.frame("failures", "Failures"); err != nil {
		return err
	}
	groups, err := v.backend.Failures(v.r.Context(), view.Only)
	if err != nil {
		return err
	}
	for _, route := range view.Snapshot.Routes {
		failed, listed := routeFailures{RouteStatus: route}, int64(0)
		for _, group := range groups {
			if group.Route == route.Name {
				failed.Groups, listed = append(failed.Groups, group), listed+group.Count
			}
		}
		if len(failed.Groups) == mostGroups {
			failed.Unlisted = max(route.Dead+route.Retrying-listed, 0)
		}
		if len(failed.Groups) > 0 || route.Down && (view.Only == "" || view.Only == route.Name) {
			view.Routes = append(view.Routes, failed)
		}
	}
	view.Live = true
	return render(v, http.StatusOK, "failures", view)
}

// planView is an operation that has been counted, but not started.
type planView struct {
	frame
	Form    *form.Form
	Request admin.Request
	Mistake string
	Counted bool
	Count   int64
	// Start carries the request with its times fixed, so that "1h" means what was counted.
	Start, Matches string
	Paused         bool
}

func (v *visit) plan(view *planView) (err error) {
	view.Count, err = read(v, func(ctx context.Context, a *admin.Admin) (int64, error) { return a.Count(ctx, view.Request) })
	route, _ := view.Snapshot.Route(view.Request.Route) // Count has said so if there is none.
	view.Counted, view.Paused, view.Start = err == nil, route.Paused, requestLink("start", view.Request)
	if view.Request.Kind == admin.Replay || view.Request.State != "" || view.Request.ID != "" {
		view.Matches = requestLink("messages", admin.Request{Selection: view.Request.Selection})
	}
	return err
}

func (v *visit) confirm() (err error) {
	view := planView{Request: v.query.Request()}
	if kind := view.Request.Kind; kind != admin.Retry && kind != admin.Discard {
		return form.Invalid("only a retry or a discard is confirmed here")
	}
	if view.frame, err = v.frame("failures", capital(string(view.Request.Kind))); err != nil {
		return err
	}
	if err := v.plan(&view); err != nil {
		return err
	}
	return render(v, http.StatusOK, "confirm", view)
}

func (v *visit) replay() (err error) {
	view, status := planView{Form: v.query, Request: v.query.Request()}, http.StatusOK
	if view.frame, err = v.frame("replay", "Replay"); err != nil {
		return err
	}
	if request := &view.Request; request.Route != "" {
		request.Kind, request.All = admin.Replay, request.Selection == admin.Selection{Route: request.Route}
		if status, view.Mistake, err = mistake(v.plan(&view)); err != nil {
			return err
		}
	}
	return render(v, status, "replay", view)
}

type operationView struct {
	frame
	Operation admin.Operation
	// Obstacle says why an operation that is under way cannot get on.
	Obstacle string
}

func (v *visit) operation() (err error) {
	number := v.query.Number("number")
	var view operationView
	if view.frame, err = v.frame("audit", "Operation "+decimal(number)); err != nil {
		return err
	}
	view.Operation, err = read(v, func(ctx context.Context, a *admin.Admin) (admin.Operation, error) { return a.Operation(ctx, number) })
	if err != nil {
		return err
	}
	view.Live = view.Operation.FinishedAt.IsZero()
	route, err := view.Snapshot.Route(view.Operation.Route)
	switch {
	case !view.Live:
	case view.Snapshot.Sequencer == "":
		view.Obstacle = "No relay is running. It goes on when one starts."
	case err != nil || view.Operation.Kind != admin.Replay:
	case route.Paused:
		view.Obstacle = "The route is paused. It goes on when the route is resumed."
	case route.Owner == "" || route.Down:
		view.Obstacle = "The route is not delivering. It goes on when the route does."
	}
	return render(v, http.StatusOK, "operation", view)
}

type auditView struct {
	frame
	Operations    []admin.Operation
	Newest, Older string
}

func (v *visit) audit() (err error) {
	before := v.query.Number("before")
	var view auditView
	if view.frame, err = v.frame("audit", "Audit trail"); err != nil {
		return err
	}
	view.Operations, err = read(v, func(ctx context.Context, a *admin.Admin) ([]admin.Operation, error) {
		return a.Operations(ctx, before, trailPage+1)
	})
	if err != nil {
		return err
	}
	next := ""
	if len(view.Operations) > trailPage {
		view.Operations, next = view.Operations[:trailPage], decimal(view.Operations[trailPage-1].Number)
	}
	view.Live = true
	view.Newest, view.Older = v.pageLinks("audit", "before", next)
	return render(v, http.StatusOK, "audit", view)
}
