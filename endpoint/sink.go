package endpoint

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/engine/endpoints"
	"github.com/waybill/waybill/internal/httppost"
	"github.com/waybill/waybill/internal/plaintext"
	"github.com/waybill/waybill/internal/tuning"
	"github.com/waybill/waybill/internal/wire"
)

const (
	// A response is read to its end so that the connection can be used again, within these limits.
	maxResponseBytes = 16 << 10
	maxResponseWait  = time.Second
)

var errNoRoute = errors.New("this sink must be a route's own, or be wrapped by one with an Unwrap method")

// marker is how a relay recognizes the sink. The alias keeps the embedded field private.
type marker = endpoints.Marker

// Sink posts each message to its customer's endpoints. Give it to one route of a store.
//
// That route has other defaults than most: a timeout of 15 seconds, 4,096 requests at once, and 28
// attempts with delays from a second to six hours, which take about three days. A dead message does
// not block its key.
type Sink struct {
	settings
	marker
	guard     guard
	transport *http.Transport
	// plainText warns of credentials that the keys do not protect.
	plainText endpoints.PlainTextWarning
}

// NewSink returns a sink that refuses every address that is not public, and follows no redirect.
func NewSink(options ...Option) (*Sink, error) {
	set, err := settingsOf(options)
	if err != nil {
		return nil, fmt.Errorf("waybill: endpoints: %w", err)
	}
	return newSink(set), nil
}

func newSink(set settings) *Sink {
	dialer := &net.Dialer{Timeout: dialTimeout}
	s := &Sink{settings: set, guard: guard{allowed: set.allowed, lookUp: net.DefaultResolver.LookupNetIP, connect: dialer.DialContext}}
	s.marker = endpoints.Mark(endpoints.Policy{DisableAfter: set.disableAfter})
	s.transport = &http.Transport{
		DialContext:         s.guard.dial,
		TLSClientConfig:     set.tls,
		TLSHandshakeTimeout: dialTimeout,
		ForceAttemptHTTP2:   true,
		// Without pings, a dead HTTP/2 connection would make every retry fail.
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 15 * time.Second},
		DisableCompression:     true,
		MaxIdleConns:           tuning.EndpointCalls,
		MaxIdleConnsPerHost:    tuning.EndpointCalls,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}
	if set.proxy != nil {
		s.transport.DialContext, s.transport.OnProxyConnectResponse = dialer.DialContext, checkTunnel
		s.transport.Proxy = func(r *http.Request) (*url.URL, error) { return set.proxy, s.guard.checkForProxy(r.URL.Hostname()) }
	}
	return s
}

// Close closes the idle connections.
func (s *Sink) Close() { s.transport.CloseIdleConnections() }

// Send implements [waybill.Sink]. Only a relay can call it, because the relay chooses the endpoint.
func (s *Sink) Send(ctx context.Context, batch []waybill.Message) []waybill.Result {
	return waybill.HandlerFunc(s.post).Send(ctx, batch)
}

func (s *Sink) post(ctx context.Context, msg waybill.Message) error {
	call := endpoints.CallOf(ctx)
	if call == nil {
		return waybill.Unavailable(errNoRoute)
	}
	credentials, err := s.keys.OpenCached(call.Endpoint)
	if err != nil {
		call.Unsent = true
		return waybill.Unavailable(err)
	}
	s.plainText.Check(ctx, s.keys, call.Endpoint)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, call.Endpoint.URL, bytes.NewReader(msg.Payload))
	if err != nil {
		return waybill.Unavailable(errors.New("the URL is malformed"))
	}
	static := make(http.Header, len(credentials.Headers))
	for name, value := range credentials.Headers {
		static.Set(name, strings.TrimSpace(value))
	}
	request.Header = headerOf(&msg, credentials.Live(time.Now()), static)

	// A transport, unlike a client, never follows a redirect.
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return requestError(ctx, call, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.ContentLength != 0 && response.StatusCode != http.StatusSwitchingProtocols { // That body is the raw connection.
		defer time.AfterFunc(maxResponseWait, cancel).Stop()
		// The status decides, even if the body is cut short.
		body, _ := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))
		redacted := httppost.NewRedactor(request.URL, static).Replace(string(body))
		call.Response = plaintext.Line(strings.TrimSpace(redacted), endpoints.MaxResponseBytes)
	}
	call.Status = response.StatusCode
	return responseError(response)
}

// headerOf sends none of the message's own headers, nor its key. Those are the application's business.
func headerOf(msg *waybill.Message, secrets []endpoints.Secret, static http.Header) http.Header {
	id, timestamp := httppost.WithoutDots(wire.Escape(msg.ID)), strconv.FormatInt(time.Now().Unix(), 10)
	signatures := make([]string, len(secrets))
	for i, secret := range secrets {
		if secret.IsEd25519() {
			signed := append([]byte(id+"."+timestamp+"."), msg.Payload...)
			signatures[i] = "v1a," + base64.StdEncoding.EncodeToString(ed25519.Sign(secret.Key(), signed))
		} else {
			signatures[i] = httppost.SignHMAC(secret.Key(), id, timestamp, msg.Payload)
		}
	}
	if msg.ContentType == "" {
		msg.ContentType = httppost.DefaultContentType(msg.Payload)
	}
	topic := cmp.Or(msg.MappedTopic, msg.Topic)
	if endpoints.TestOf(msg) != 0 {
		topic = endpoints.TestTopic
	}
	header := http.Header{
		"User-Agent": {"waybill"}, "Content-Type": {wire.Escape(msg.ContentType)}, "Webhook-Topic": {wire.Escape(topic)},
		"Webhook-Id": {id}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {strings.Join(signatures, " ")},
		// This is not sent. It lets the transport try again if the server has just closed an idle connection.
		"Idempotency-Key": nil,
	}
	maps.Copy(header, static)
	return header
}
