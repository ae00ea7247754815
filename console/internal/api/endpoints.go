package api

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/console/internal/backend"
	"github.com/waybill/waybill/console/internal/form"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/internal/query"
	"github.com/waybill/waybill/internal/tuning"
)

func (c *call) endpoints(a *admin.Admin, in reasonBody) *admin.Endpoints {
	return c.backend.Endpoints(a, c.user, in.Reason)
}

func (c *call) endpointID() string { return c.r.PathValue("id") }

// shown keeps a secret in a URL from a user who may not see the endpoint's other secrets.
func (c *call) shown(e *admin.Endpoint) admin.Endpoint {
	if c.user.ReadOnly {
		return display.Redacted(*e)
	}
	return *e
}

type endpointPage struct {
	Endpoints []admin.Endpoint `json:"endpoints"`
	Next      string           `json:"next,omitempty"`
}

// endpointLimit is never zero, so that a full page can be recognised.
func (c *call) endpointLimit() int {
	if limit := c.query.Int("limit", tuning.MaxEndpointPage); limit > 0 {
		return int(limit)
	}
	return tuning.DefaultEndpointPage
}

// checkCustomerFilter refuses an empty name, such as an unset variable leaves, since it would select every customer.
func (c *call) checkCustomerFilter() error {
	if slices.Contains(c.query.List("customer"), "") {
		return form.Invalid("customer is empty; leave it out to list those of every customer")
	}
	return nil
}

func (c *call) listEndpoints() error {
	if err := c.checkCustomerFilter(); err != nil {
		return err
	}
	wanted := c.query.EndpointQuery()
	wanted.Limit = c.endpointLimit()
	return read(c, func(ctx context.Context, a *admin.Admin) (endpointPage, error) {
		listed, err := c.endpoints(a, reasonBody{}).List(ctx, wanted)
		page := endpointPage{Endpoints: query.Map(listed, c.shown)}
		if len(listed) == wanted.Limit {
			page.Next = listed[len(listed)-1].ID
		}
		return page, err
	})
}

func (c *call) getEndpoint() error {
	return read(c, func(ctx context.Context, a *admin.Admin) (admin.Endpoint, error) {
		e, err := c.endpoints(a, reasonBody{}).Get(ctx, c.endpointID())
		return c.shown(&e), err
	})
}

type secretResponse struct {
	Secret string `json:"secret"`
}

func (c *call) endpointSecret() error {
	if c.user.ReadOnly {
		return backend.ErrSecretHidden
	}
	return read(c, func(ctx context.Context, a *admin.Admin) (secretResponse, error) {
		secret, err := c.endpoints(a, reasonBody{}).Secret(ctx, c.endpointID())
		return secretResponse{secret}, err
	})
}

type attemptPage struct {
	Attempts []admin.Attempt `json:"attempts"`
	Next     string          `json:"next,omitempty"`
}

func (c *call) attempts() error {
	wanted := c.query.AttemptQuery()
	wanted.Limit = c.endpointLimit()
	return read(c, func(ctx context.Context, a *admin.Admin) (page attemptPage, err error) {
		if page.Attempts, err = c.endpoints(a, reasonBody{}).Attempts(ctx, c.endpointID(), wanted); len(page.Attempts) == wanted.Limit {
			page.Next = page.Attempts[wanted.Limit-1].Cursor
		}
		return page, err
	})
}

func (c *call) createEndpoint() error {
	type body struct {
		reasonBody
		admin.EndpointSettings
	}
	return change(c, http.StatusCreated, func(ctx context.Context, a *admin.Admin, in body) (admin.CreatedEndpoint, error) {
		return c.endpoints(a, in.reasonBody).Create(ctx, in.EndpointSettings)
	})
}

func (c *call) updateEndpoint() error {
	type body struct {
		reasonBody
		admin.EndpointChange
	}
	return change(c, http.StatusOK, func(ctx context.Context, a *admin.Admin, in body) (admin.Endpoint, error) {
		return c.endpoints(a, in.reasonBody).Update(ctx, c.endpointID(), in.EndpointChange)
	})
}

// onEndpoint returns the handler that calls one of admin's commands for an endpoint.
func onEndpoint(act func(*admin.Endpoints, context.Context, string) error) func(*call) error {
	return func(c *call) error {
		return command(c, func(ctx context.Context, a *admin.Admin, in reasonBody) error {
			return act(c.endpoints(a, in), ctx, c.endpointID())
		})
	}
}

func (c *call) rotateSecret() error {
	type body struct {
		reasonBody
		Overlap *string `json:"overlap"`
	}
	return change(c, http.StatusOK, func(ctx context.Context, a *admin.Admin, in body) (out secretResponse, err error) {
		overlap := tuning.DefaultSecretOverlap
		if in.Overlap != nil {
			if overlap, err = form.Duration("overlap", *in.Overlap); err != nil {
				return out, err
			}
		}
		out.Secret, err = c.endpoints(a, in.reasonBody).Rotate(ctx, c.endpointID(), overlap)
		return out, err
	})
}

func (c *call) testEndpoint() error {
	return change(c, http.StatusAccepted, func(ctx context.Context, a *admin.Admin, in reasonBody) (map[string]string, error) {
		messageID, err := c.endpoints(a, in).SendTest(ctx, c.endpointID())
		return map[string]string{"message_id": messageID}, err
	})
}

func (c *call) resend() error {
	type body struct {
		reasonBody
		MessageID string `json:"message_id"`
	}
	return change(c, http.StatusAccepted, func(ctx context.Context, a *admin.Admin, in body) (struct{}, error) {
		return struct{}{}, c.endpoints(a, in.reasonBody).Resend(ctx, c.endpointID(), in.MessageID)
	})
}

func (c *call) replayToEndpoint() error {
	type body struct {
		reasonBody
		Since *string `json:"since"`
		Until *string `json:"until"`
	}
	return change(c, http.StatusAccepted, func(ctx context.Context, a *admin.Admin, in body) (map[string]int64, error) {
		since, until, err := startBody{Since: in.Since, Until: in.Until}.times()
		if err != nil {
			return nil, err
		}
		count, err := c.endpoints(a, in.reasonBody).Replay(ctx, c.endpointID(), since, until)
		return map[string]int64{"count": count}, err
	})
}

func (c *call) createToken() error {
	type body struct {
		reasonBody
		Customer  string  `json:"customer"`
		ExpiresIn *string `json:"expires_in"`
		ReadOnly  bool    `json:"read_only"`
	}
	return change(c, http.StatusCreated, func(ctx context.Context, a *admin.Admin, in body) (none admin.CreatedToken, err error) {
		var lifetime time.Duration
		if in.ExpiresIn != nil {
			if lifetime, err = form.Duration("expires_in", *in.ExpiresIn); err != nil {
				return none, err
			}
			if lifetime == 0 {
				return none, form.Invalid("expires_in must be positive, because every token expires")
			}
		}
		return c.endpoints(a, in.reasonBody).CreateToken(ctx, admin.TokenSettings{Customer: in.Customer, Lifetime: lifetime, ReadOnly: in.ReadOnly})
	})
}

func (c *call) listTokens() error {
	if err := c.checkCustomerFilter(); err != nil {
		return err
	}
	customer := c.query.Text("customer")
	return read(c, func(ctx context.Context, a *admin.Admin) (map[string][]admin.Token, error) {
		listed, err := c.endpoints(a, reasonBody{}).Tokens(ctx, customer)
		return map[string][]admin.Token{"tokens": listed}, err
	})
}

// revokeTokens takes the id in the body, because paths are logged and the secret could be sent by mistake.
func (c *call) revokeTokens() error {
	type body struct {
		reasonBody
		ID       string `json:"id"`
		Customer string `json:"customer"`
	}
	return change(c, http.StatusOK, func(ctx context.Context, a *admin.Admin, in body) (map[string]int64, error) {
		if (in.ID == "") == (in.Customer == "") {
			return nil, form.Invalid("give either the id of one token, or the customer whose tokens to revoke")
		}
		if in.ID != "" {
			return map[string]int64{"revoked": 1}, c.endpoints(a, in.reasonBody).RevokeToken(ctx, in.ID)
		}
		count, err := c.endpoints(a, in.reasonBody).RevokeTokens(ctx, in.Customer)
		return map[string]int64{"revoked": count}, err
	})
}
