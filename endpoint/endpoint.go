// Package endpoint sends webhooks to your customers' URLs, straight from your transactions.
//
// Endpoints are data: create and change them with a [Manager], in your own transaction if you like.
// One route with a [Sink] delivers to all of them. A message goes to the endpoints of the customer
// that its [CustomerHeader] names, and a message without that header goes to none.
//
// Requests are signed as Standard Webhooks specifies. Each endpoint has its own order, retries, rate
// and log of attempts, so one customer's outage or flood does not delay another's messages.
package endpoint

import (
	"context"
	"errors"
	"fmt"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/engine/endpoints"
	"github.com/waybill/waybill/internal/engine/features"
	"github.com/waybill/waybill/internal/engine/once"
	"github.com/waybill/waybill/internal/storage"
)

const (
	// CustomerHeader names the customer whose endpoints get a message.
	CustomerHeader = endpoints.CustomerHeader
	// DisabledTopic is the topic of the message that is enqueued when an endpoint is disabled. Its
	// payload is a [Disabled], and its key is the endpoint's id.
	DisabledTopic = endpoints.DisabledTopic
)

// Disabled says which endpoint has been disabled, and why.
type Disabled struct {
	Endpoint string `json:"endpoint"`
	Customer string `json:"customer"`
	// Host is that of the endpoint's URL.
	Host   string `json:"host"`
	Reason string `json:"reason"`
}

// The types that a customer's handle takes and returns.
type (
	// Customer reaches one customer's endpoints and nothing else, so its methods can be given ids
	// straight from that customer's requests.
	Customer = admin.Endpoints
	// Settings describe a new endpoint.
	Settings = admin.EndpointSettings
	// Change has the settings to change.
	Change = admin.EndpointChange
	// Endpoint is a customer's URL, with its settings and its health.
	Endpoint = admin.Endpoint
	// Query selects endpoints.
	Query = admin.EndpointQuery
	// Attempt is an entry in an endpoint's log.
	Attempt = admin.Attempt
	// AttemptQuery selects attempts.
	AttemptQuery = admin.AttemptQuery
)

// Store is a store from one of the packages under store/. Tx is the type of its transactions.
type Store[Tx any] interface {
	Handle() storage.Handle
	Once(scope string, fn func(context.Context, Tx, waybill.Message) error) waybill.SizedSink
}

// Manager hands out customers' handles. It is safe for concurrent use.
type Manager[Tx any] struct {
	access     endpoints.Access
	transactor storage.Transactor[Tx]
}

// New returns a manager of a store's endpoints, and records that the store has some. Call it at
// start-up, outside any transaction. Of the options it uses only [EncryptionKeys], so it can be given
// the same ones as [NewSink].
func New[Tx any](ctx context.Context, store Store[Tx], options ...Option) (*Manager[Tx], error) {
	s, err := settingsOf(options)
	if err == nil {
		err = enable(ctx, store)
	}
	if err != nil {
		return nil, fmt.Errorf("waybill: endpoints: %w", err)
	}
	transactor, ok := once.TransactorOf[Tx](store.Once("", nil))
	if !ok {
		return nil, errors.New("waybill: endpoints: the store is not one of Waybill's")
	}
	return &Manager[Tx]{access: endpoints.Access{Store: store, Keys: s.keys}, transactor: transactor}, nil
}

// enable must not wait for the first endpoint, because it locks the leases until its transaction ends.
func enable(ctx context.Context, store storage.Store) error {
	backend, err := storage.BackendOf(store)
	if err != nil {
		return err
	}
	return features.Enable(ctx, backend.Shared(), features.Endpoints)
}

// Customer returns a customer's handle. Each of its changes is a transaction of its own.
func (m *Manager[Tx]) Customer(name string) *Customer { return handleOf(m.access, name) }

// CustomerIn returns a customer's handle whose changes are part of tx. They take effect if and only
// if tx commits, and an open transaction delays no delivery.
func (m *Manager[Tx]) CustomerIn(tx Tx, name string) *Customer {
	access := m.access
	access.Tx = m.transactor.In(tx)
	return handleOf(access, name)
}

func handleOf(access endpoints.Access, name string) *Customer {
	return (*Customer)(endpoints.NewHandle(access)).Customer(name)
}
