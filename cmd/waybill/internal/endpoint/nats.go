package endpoint

import (
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/cmd/waybill/internal/urlparam"
	"github.com/waybill/waybill/transport/natsjs"
)

func natsSink(server *url.URL) (Sink, error) {
	if _, err := natsParameters(server); err != nil {
		return nil, err
	}
	return func(env Env) (waybill.Sink, func(), error) {
		js, err := connectNATS(server, env)
		if err != nil {
			return nil, nil, err
		}
		return natsjs.NewSink(js), js.Conn().Close, nil
	}, nil
}

func natsParameters(server *url.URL, known ...string) (url.Values, error) {
	const form = "write nats://[USER:PASSWORD@ or TOKEN@]HOST[:PORT]"
	switch {
	case server.Hostname() == "":
		return nil, errors.New("the NATS URL has no host: " + form)
	case strings.Trim(server.Path, "/") != "" || server.Fragment != "":
		return nil, errors.New("the NATS URL takes no path, because a message's topic is its subject: " + form)
	}
	return urlparam.Parse(server, known...)
}

func connectNATS(server *url.URL, env Env) (jetstream.JetStream, error) {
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
		return nil, err
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
	}
	return js, err
}

// natsCredentials keeps secrets out of the URL that the client holds and reports.
func natsCredentials(user *url.Userinfo) nats.Option {
	if password, ok := user.Password(); ok {
		return nats.UserInfo(user.Username(), password)
	}
	return nats.Token(user.Username())
}
