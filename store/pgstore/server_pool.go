package pgstore

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/waybill/waybill/internal/storage"
)

const (
	// The relays of all tenants share sharedConnections. Two of them are left for leases.
	sharedConnections = 10
	workConnections   = sharedConnections - 2
)

// relayPool keeps a server's shared connections open while they have users.
type relayPool struct {
	mu    sync.Mutex
	users int
	open  *sharedPool
}

type sharedPool struct {
	*conn
	// listener is set while the server is watched.
	listener atomic.Pointer[listener]
}

func (p *relayPool) join(ctx context.Context, application *pgxpool.Pool) (shared *sharedPool, leave func(), err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users == 0 {
		c, err := (&driver{pool: application}).connect(context.WithoutCancel(ctx), sharedConnections)
		if err != nil {
			return nil, nil, err
		}
		p.open = &sharedPool{conn: c}
	}
	p.users++
	shared = p.open
	return shared, sync.OnceFunc(func() {
		p.mu.Lock()
		p.users--
		last := p.users == 0
		p.mu.Unlock()
		if last {
			shared.close()
		}
	}), nil
}

func (p *sharedPool) connFor(schema schema, share storage.Share) storage.Conn {
	c := &conn{pool: p.pool, schema: schema, dedicated: true, prepares: p.prepares, tenant: true}
	limited := share.Conn(c, c)
	if l := p.listener.Load(); l != nil {
		return listeningConn{limited, l, schema}
	}
	return limited
}

// listeningConn gets its commit notifications from the server's one listener.
type listeningConn struct {
	storage.TenantConn
	listener *listener
	schema   schema
}

// NewNotifier implements storage.NotifyingConn.
func (c listeningConn) NewNotifier(context.Context, *slog.Logger) (storage.Notifier, func()) {
	n := &sharedNotifier{notifications: make(chan struct{}, 1)}
	n.subscription = c.listener.subscribe(c.schema, n.notify, n.notify)
	return n, n.Close
}

type sharedNotifier struct {
	*subscription
	notifications chan struct{}
}

func (n *sharedNotifier) Enabled() bool                  { return n.Period() != 0 }
func (n *sharedNotifier) Notifications() <-chan struct{} { return n.notifications }

func (n *sharedNotifier) notify() {
	select {
	case n.notifications <- struct{}{}:
	default:
	}
}
