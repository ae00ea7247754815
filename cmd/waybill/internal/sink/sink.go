// Package sink turns a sink URL into a sink. Its errors never quote the URL,
// which may hold a secret.
package sink

import (
	"errors"
	"io"
	"log/slog"
	"net/url"
	"strings"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/transport/jsonlines"
	"github.com/waybill/waybill/transport/webhook"
)

// Env is what a sink takes from its process and route.
type Env struct {
	Stdout io.Writer
	Logger *slog.Logger
}

// Opener opens a sink whose URL has been checked. It succeeds even while the
// destination is down.
type Opener func(Env) (sink waybill.Sink, closeSink func(), err error)

// Parse checks a sink URL without contacting anything.
func Parse(rawURL string) (Opener, error) {
	rawURL = strings.TrimSpace(rawURL)
	parsed, err := url.Parse(rawURL)
	if err != nil {
		return nil, errors.New("the sink URL is not valid: check its host and port, and percent-encode any of @/?#% in the password")
	}
	switch parsed.Scheme {
	case "stdout":
		return parseStdout(parsed)
	case "http", "https":
		return parseHTTP(rawURL)
	case "nats":
		return parseNATS(parsed)
	}
	return nil, errors.New("the sink URL must start with stdout:, http://, https:// or nats://")
}

func parseStdout(parsed *url.URL) (Opener, error) {
	if parsed.String() != "stdout:" {
		return nil, errors.New("nothing may follow stdout: in a sink URL")
	}
	return func(env Env) (waybill.Sink, func(), error) {
		return jsonlines.NewSink(env.Stdout), func() {}, nil
	}, nil
}

func parseHTTP(rawURL string) (Opener, error) {
	sink, err := webhook.NewSink(rawURL)
	if err != nil {
		return nil, err
	}
	return func(Env) (waybill.Sink, func(), error) { return sink, func() {}, nil }, nil
}
