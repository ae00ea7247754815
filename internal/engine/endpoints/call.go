package endpoints

import (
	"context"
	"net/url"
	"time"

	"github.com/waybill/waybill"
)

// Policy is what a sink that posts to endpoints tells its route.
type Policy struct {
	// DisableAfter is how long an endpoint may fail without a success.
	DisableAfter time.Duration
}

// Marker is embedded in a sink that posts to endpoints. It adds nothing to the sink's public API.
type Marker struct {
	policy Policy
}

// Mark returns the marker of a sink with the given policy.
func Mark(policy Policy) Marker { return Marker{policy} }

func (m Marker) endpointPolicy() Policy { return m.policy }

// PolicyOf returns the policy of a sink that posts to endpoints, or wraps one with an Unwrap
// method. It returns nil for any other sink.
func PolicyOf(sink waybill.Sink) *Policy {
	for {
		switch s := sink.(type) {
		case interface{ endpointPolicy() Policy }:
			return new(s.endpointPolicy())
		case interface{ Unwrap() waybill.Sink }:
			sink = s.Unwrap()
		default:
			return nil
		}
	}
}

// Call tells the sink where to send a message, and brings back what the attempt log needs.
type Call struct {
	Endpoint *Endpoint

	// Status is zero if there was no response.
	Status   int
	Response string
	// Unsent means that the failure is this process's own, so the endpoint is not to blame.
	Unsent bool
}

type callKey struct{}

// WithCall returns the context for a call's Send.
func WithCall(ctx context.Context, c *Call) context.Context {
	return context.WithValue(ctx, callKey{}, c)
}

// CallOf returns the context's call, or nil.
func CallOf(ctx context.Context) *Call {
	c, _ := ctx.Value(callKey{}).(*Call)
	return c
}

// Host is the only part of the URL that errors may show.
func (e *Endpoint) Host() string {
	parsed, err := url.Parse(e.URL)
	if err != nil {
		return ""
	}
	return parsed.Host
}
