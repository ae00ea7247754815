package pages

import (
	"context"
	"net/http"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/console/internal/form"
	"github.com/waybill/waybill/internal/display"
)

const auditPageSize = 50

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

func (p *pageRequest) failures() (err error) {
	const maxGroups = 100
	view := failuresView{Only: p.query.Text("route")}
	if view.frame, err = p.frame("failures", "Failures"); err != nil {
		return err
	}
	groups, err := p.backend.Failures(p.r.Context(), view.Only)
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
		if len(failed.Groups) == maxGroups || len(failed.Groups) > 0 && failed.Groups[0].Partial {
			failed.Unlisted = max(route.Dead+route.Retrying-listed, 0)
		}
		if len(failed.Groups) > 0 || route.Down && (view.Only == "" || view.Only == route.Name) {
			view.Routes = append(view.Routes, failed)
		}
	}
	view.Live = true
	return render(p, http.StatusOK, "failures", view)
}

// planView is an operation that has been counted, but not started.
type planView struct {
	frame
	Form       *form.Form
	Request    admin.Request
	InputError string
	Counted    bool
	admin.Preview
	// Sample is an error of the selected group.
	Sample string
	// Start carries the request with its times fixed, so that "1h" means what was counted.
	Start, Matches string
	Paused         bool
}

func (p *pageRequest) plan(view *planView) (err error) {
	view.Preview, err = read(p, func(ctx context.Context, a *admin.Admin) (admin.Preview, error) { return a.Preview(ctx, view.Request) })
	route, _ := view.Snapshot.Route(view.Request.Route) // Preview has already failed if there is no such route.
	view.Counted, view.Paused, view.Start = err == nil, route.State == admin.RoutePaused, requestLink("start", view.Request)
	view.Start += "&" + submissionParameter + "=" + p.submissionKey()
	if view.Request.Kind == admin.Replay || view.Request.State != "" || view.Request.ID != "" {
		view.Matches = requestLink("messages", admin.Request{Selection: view.Request.Selection})
	}
	return err
}

func (p *pageRequest) confirm() (err error) {
	view := planView{Request: p.query.Request()}
	if kind := view.Request.Kind; kind != admin.Retry && kind != admin.Discard {
		return form.Invalid("only a retry or a discard is confirmed here")
	}
	if p.needsSubmission() {
		return p.redirect(p.withSubmission("confirm"))
	}
	if view.frame, err = p.frame("failures", capital(string(view.Request.Kind))); err != nil {
		return err
	}
	if err := p.plan(&view); err != nil {
		return err
	}
	if view.Request.Group != "" {
		groups, _ := p.backend.Failures(p.r.Context(), view.Request.Route) // The page is still correct without a sample.
		for _, group := range groups {
			if group.Group == view.Request.Group {
				view.Sample = group.Error
			}
		}
	}
	return render(p, http.StatusOK, "confirm", view)
}

func (p *pageRequest) replay() (err error) {
	view, status := planView{Form: p.query, Request: p.query.Request()}, http.StatusOK
	if view.Request.Route != "" && p.needsSubmission() {
		return p.redirect(p.withSubmission("replay"))
	}
	if view.frame, err = p.frame("replay", "Replay"); err != nil {
		return err
	}
	if request := &view.Request; request.Route != "" {
		request.Kind, request.All = admin.Replay, request.Selection == admin.Selection{Route: request.Route}
		if status, view.InputError, err = inputError(p.plan(&view)); err != nil {
			return err
		}
	}
	return render(p, status, "replay", view)
}

type operationView struct {
	frame
	Operation admin.Operation
	// BlockedBy says why a running operation cannot make progress.
	BlockedBy string
	// Repeated means that the user has just submitted it a second time.
	Repeated bool
}

func (p *pageRequest) operation() (err error) {
	number := p.query.Number("number")
	view := operationView{Repeated: p.query.Bool("repeated")}
	if view.frame, err = p.frame("audit", "Operation "+decimal(number)); err != nil {
		return err
	}
	view.Operation, err = read(p, func(ctx context.Context, a *admin.Admin) (admin.Operation, error) { return a.Operation(ctx, number) })
	if err != nil {
		return err
	}
	view.Live = display.ProgressOf(view.Operation) == display.OperationRunning
	route, err := view.Snapshot.Route(view.Operation.Route)
	switch {
	case !view.Live:
	case view.Snapshot.SequencerError != "":
		view.BlockedBy = "The sequencer keeps failing, which holds up any replay: " + view.Snapshot.SequencerError
	case view.Snapshot.Sequencer == "":
		view.BlockedBy = "No relay is running. The operation continues when one starts."
	case err != nil || view.Operation.Kind != admin.Replay && view.Operation.Kind != admin.Repair:
	case route.State == admin.RoutePaused:
		view.BlockedBy = "The route is paused. The operation continues when the route is resumed."
	case route.State != admin.RouteRunning:
		view.BlockedBy = "The route is not delivering. The operation continues when the route does."
	}
	return render(p, http.StatusOK, "operation", view)
}

type auditView struct {
	frame
	Operations    []admin.Operation
	Newest, Older string
}

func (p *pageRequest) audit() (err error) {
	before := p.query.Number("before")
	var view auditView
	if view.frame, err = p.frame("audit", "Audit trail"); err != nil {
		return err
	}
	view.Operations, err = read(p, func(ctx context.Context, a *admin.Admin) ([]admin.Operation, error) {
		return a.Operations(ctx, before, auditPageSize+1)
	})
	if err != nil {
		return err
	}
	next := ""
	if len(view.Operations) > auditPageSize {
		view.Operations, next = view.Operations[:auditPageSize], decimal(view.Operations[auditPageSize-1].Number)
	}
	view.Live = true
	view.Newest, view.Older = p.pageLinks("audit", "before", next)
	return render(p, http.StatusOK, "audit", view)
}
