package pages

import (
	"context"
	"net/http"
	"time"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/console/internal/backend"
	"github.com/waybill/waybill/console/internal/form"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/internal/engine/endpoints"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/tuning"
)

var endpointStates = []admin.EndpointState{admin.EndpointActive, admin.EndpointFailing, admin.EndpointPaused, admin.EndpointDisabled}

func endpointHealth(state admin.EndpointState) health {
	tones := map[admin.EndpointState]string{admin.EndpointActive: "good", admin.EndpointFailing: "warn", admin.EndpointDisabled: "bad", admin.EndpointPaused: "idle"}
	return health{tones[state], capital(string(state))}
}

func attemptHealth(outcome admin.Outcome) health {
	switch label := capital(string(outcome)); outcome {
	case admin.AttemptDelivered:
		return health{"good", label}
	case admin.AttemptFailed:
		return health{"warn", label}
	case admin.AttemptDiscarded:
		return health{"idle", label}
	default:
		return health{"bad", label}
	}
}

// ToEndpoints reports whether a route sends to endpoints, and so is replayed from an endpoint's page.
func (f frame) ToEndpoints(route string) bool {
	found, err := f.Snapshot.Route(route)
	return err == nil && found.ToEndpoints
}

func (p *pageRequest) endpointHandle(a *admin.Admin) *admin.Endpoints {
	return p.backend.Endpoints(a, p.user, p.by().Reason)
}

type endpointsView struct {
	frame
	Query       admin.EndpointQuery
	States      []admin.EndpointState
	Counts      map[admin.EndpointState]int64
	InputError  string
	Endpoints   []admin.Endpoint
	First, Next string
}

func (p *pageRequest) endpoints() (err error) {
	view := endpointsView{Query: p.query.EndpointQuery(), States: endpointStates}
	if view.frame, err = p.frame("endpoints", "Endpoints"); err != nil {
		return err
	}
	if view.Counts, err = p.backend.EndpointCounts(p.r.Context()); err != nil {
		return err
	}
	view.Query.Limit = tuning.DefaultPage
	listed, err := read(p, func(ctx context.Context, a *admin.Admin) ([]admin.Endpoint, error) {
		return p.endpointHandle(a).List(ctx, view.Query)
	})
	var status int
	if status, view.InputError, err = inputError(err); err != nil {
		return err
	}
	next := ""
	if view.Endpoints = query.Map(listed, func(e *admin.Endpoint) admin.Endpoint { return display.Redacted(*e) }); len(listed) == view.Query.Limit {
		next = listed[len(listed)-1].ID
	}
	view.First, view.Next = p.pageLinks("endpoints", "after", next)
	return render(p, status, "endpoints", view)
}

type endpointView struct {
	frame
	// Endpoint has a redacted URL.
	Endpoint      admin.Endpoint
	Query         admin.AttemptQuery
	Attempts      []admin.Attempt
	Newest, Older string
	// Asked is the command that has just been accepted, if any. Replayed is a replay's count.
	Asked    string
	Replayed int64
	// CanTest means that it is being sent to. CountsStop means that it has more messages than were counted.
	CanTest, CountsStop bool
}

func (p *pageRequest) endpoint() (err error) {
	id := p.query.Text("id")
	view := endpointView{Query: p.query.AttemptQuery(), Asked: p.query.Text("asked"), Replayed: p.query.Number("count")}
	view.Query.Limit = tuning.DefaultPage
	if view.frame, err = p.frame("endpoints", "Endpoint "+visible(id)); err != nil {
		return err
	}
	e, err := read(p, func(ctx context.Context, a *admin.Admin) (e admin.Endpoint, err error) {
		if view.Attempts, err = p.endpointHandle(a).Attempts(ctx, id, view.Query); err != nil {
			return e, err
		}
		return p.endpointHandle(a).Get(ctx, id)
	})
	if err != nil {
		return err
	}
	next := ""
	if len(view.Attempts) == view.Query.Limit {
		next = view.Attempts[len(view.Attempts)-1].Cursor
	}
	view.Newest, view.Older = p.pageLinks("endpoint", "before", next)
	view.Endpoint, view.Live = display.Redacted(e), true
	view.CanTest, view.CountsStop = e.State == admin.EndpointActive || e.State == admin.EndpointFailing, e.Pending+e.Dead >= endpoints.MaxCounted
	return render(p, http.StatusOK, "endpoint", view)
}

type endpointSettingsView struct {
	frame
	// Endpoint is zero on the form for a new one.
	Endpoint admin.Endpoint
	// Secret is empty if SecretError says why it cannot be read.
	Secret, SecretError string
}

// endpointSettings is the only page with an endpoint's secret and its whole URL.
func (p *pageRequest) endpointSettings() (err error) {
	if p.user.ReadOnly {
		return backend.ErrSecretHidden
	}
	var view endpointSettingsView
	if view.frame, err = p.frame("endpoints", "Endpoint settings"); err != nil {
		return err
	}
	if id := p.query.Text("id"); id != "" {
		view.Endpoint, err = read(p, func(ctx context.Context, a *admin.Admin) (e admin.Endpoint, err error) {
			if e, err = p.endpointHandle(a).Get(ctx, id); err == nil {
				view.Secret, err = p.endpointHandle(a).Secret(ctx, id)
				_, view.SecretError, err = inputError(err)
			}
			return e, err
		})
	}
	if err != nil {
		return err
	}
	return render(p, http.StatusOK, "endpoint-settings", view)
}

func (p *pageRequest) saveEndpoint() error {
	id, s := p.query.Text("id"), p.body.EndpointSettings()
	if err := p.body.Err(); err != nil {
		return err
	}
	p.submitOnce()
	return p.change(func(ctx context.Context, a *admin.Admin) (string, error) {
		if id == "" {
			created, err := p.endpointHandle(a).Create(ctx, s)
			return link("endpoint-settings", "id", created.ID), err
		}
		_, err := p.endpointHandle(a).Update(ctx, id, admin.EndpointChange{
			URL: &s.URL, Description: &s.Description, Topics: &s.Topics, Rate: &s.Rate, Concurrency: &s.Concurrency, Unordered: &s.Unordered,
		})
		return link("endpoint", "id", id), err
	})
}

// changeEndpoint calls act for the endpoint in the address, and redirects to the page that act returns.
func (p *pageRequest) changeEndpoint(act func(ctx context.Context, h *admin.Endpoints, id string) (next string, err error)) error {
	id := p.query.Text("id")
	p.submitOnce()
	return p.change(func(ctx context.Context, a *admin.Admin) (string, error) { return act(ctx, p.endpointHandle(a), id) })
}

func (p *pageRequest) pauseEndpoint() error {
	return p.changeEndpoint(func(ctx context.Context, h *admin.Endpoints, id string) (string, error) {
		return link("endpoint", "id", id), h.Pause(ctx, id)
	})
}

func (p *pageRequest) resumeEndpoint() error {
	return p.changeEndpoint(func(ctx context.Context, h *admin.Endpoints, id string) (string, error) {
		return link("endpoint", "id", id), h.Resume(ctx, id)
	})
}

func (p *pageRequest) removeEndpoint() error {
	return p.changeEndpoint(func(ctx context.Context, h *admin.Endpoints, id string) (string, error) {
		return "endpoints", h.Remove(ctx, id)
	})
}

func (p *pageRequest) rotateSecret() error {
	overlap, err := form.Duration("the overlap", p.body.Text("overlap"))
	if err != nil {
		return err
	}
	return p.changeEndpoint(func(ctx context.Context, h *admin.Endpoints, id string) (string, error) {
		_, err := h.Rotate(ctx, id, overlap)
		return link("endpoint-settings", "id", id), err
	})
}

func (p *pageRequest) testEndpoint() error {
	return p.changeEndpoint(func(ctx context.Context, h *admin.Endpoints, id string) (string, error) {
		_, err := h.SendTest(ctx, id)
		return link("endpoint", "id", id, "asked", "test"), err
	})
}

func (p *pageRequest) resend() error {
	messageID := p.query.Text("message_id")
	return p.changeEndpoint(func(ctx context.Context, h *admin.Endpoints, id string) (string, error) {
		return link("endpoint", "id", id, "asked", "resend"), h.Resend(ctx, id, messageID)
	})
}

func (p *pageRequest) replayToEndpoint() error {
	since, until, err := form.Range(p.body.Text("since"), p.body.Text("until"), time.Now())
	if err != nil {
		return err
	}
	return p.changeEndpoint(func(ctx context.Context, h *admin.Endpoints, id string) (string, error) {
		count, err := h.Replay(ctx, id, since, until)
		return link("endpoint", "id", id, "asked", "replay", "count", decimal(count)), err
	})
}
