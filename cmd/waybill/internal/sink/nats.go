package sink

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/transport/natsjs"
)

func parseNATS(parsed *url.URL) (Opener, error) {
	const form = "write nats://[USER:PASSWORD@ or TOKEN@]HOST[:PORT]"
	switch {
	case parsed.RawQuery != "":
		return nil, errors.New("the NATS URL has an unknown parameter; it takes none: " + form)
	case parsed.Hostname() == "":
		return nil, errors.New("the NATS URL has no host: " + form)
	case strings.Trim(parsed.Path, "/") != "" || parsed.Fragment != "":
		return nil, errors.New("the NATS URL takes no path, because a message's topic is its subject: " + form)
	}
	return func(env Env) (waybill.Sink, func(), error) { return openNATS(parsed, env) }, nil
}

func openNATS(server *url.URL, env Env) (waybill.Sink, func(), error) {
	logger := env.Logger.With("nats", server.Host)
	conn, err := nats.Connect("nats://"+server.Host,
		natsCredentials(server.User),
		nats.Name("waybill"),
		nats.RetryOnFailedConnect(true),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(500*time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		// The log is the buffer. A second one would send stale copies on reconnecting.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { logger.Warn("lost the connection", "error", err) }),
		nats.ReconnectHandler(func(*nats.Conn) { logger.Info("reconnected") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { logger.Warn("server error", "error", err) }),
	)
	if err != nil {
		return nil, nil, err
	}
	// The sink awaits acknowledgements itself, for as long as the route's time-out.
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, nil, err
	}
	return natsjs.NewSink(js), conn.Close, nil
}

// natsCredentials keeps secrets out of the URL that the client holds and reports.
func natsCredentials(user *url.Userinfo) nats.Option {
	if password, ok := user.Password(); ok {
		return nats.UserInfo(user.Username(), password)
	}
	return nats.Token(user.Username())
}
