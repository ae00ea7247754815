package service

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/waybill/waybill/cmd/waybill/internal/setting"
)

const defaultAdminAddr = "127.0.0.1:8481"

// serveAdmin answers /healthz, /readyz and /metrics until stop is called. A chosen address must be free,
// but a second relay on the host may do without the fallback.
func serveAdmin(chosen, fallback string, telemetry *telemetry, logger *slog.Logger) (stop func(), err error) {
	if chosen == setting.Off {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", cmp.Or(chosen, fallback))
	if err != nil && chosen != "" {
		return nil, fmt.Errorf("%w; give --admin another address, or off", err)
	}
	if err != nil {
		logger.Warn("going on without /healthz; give --admin another address, or off", "error", err)
		return func() {}, nil
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", answerHealthy)
	mux.HandleFunc("GET /readyz", telemetry.answerReady)
	mux.Handle("GET /metrics", telemetry.metrics())
	server := newServer(mux, logger)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("/healthz stopped answering", "error", err)
		}
	}()
	return func() { _ = server.Close() }, nil
}

func answerHealthy(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

// newServer returns a server on which no client can hold a connection for ever.
func newServer(handler http.Handler, logger *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       10 * time.Second,
		WriteTimeout:      30 * time.Second,
		// Longer than the usual proxy's minute, so that it is the proxy that hangs up.
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 128 << 10,
		ErrorLog:       slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
}
