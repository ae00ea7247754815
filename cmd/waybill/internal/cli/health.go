package cli

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"
)

const defaultAdminAddr = "127.0.0.1:8481"

// adminAddr is the value of --admin.
type adminAddr struct {
	addr string
	// chosen is false for the default, which a second relay on the host may do without.
	chosen bool
}

func (*adminAddr) Type() string     { return "ADDR|off" }
func (a *adminAddr) String() string { return a.addr }

func (a *adminAddr) Set(text string) error {
	if strings.EqualFold(text, "off") {
		text = ""
	} else if _, _, err := net.SplitHostPort(text); err != nil {
		return errors.New("must be HOST:PORT, :PORT or off")
	}
	*a = adminAddr{addr: text, chosen: true}
	return nil
}

// serve answers /healthz until stop is called.
func (a *adminAddr) serve(logger *slog.Logger) (stop func(), err error) {
	if a.addr == "" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", a.addr)
	if err != nil && a.chosen {
		return nil, fmt.Errorf("%w; give --admin another address, or off", err)
	}
	if err != nil {
		logger.Warn("going on without /healthz; give --admin another address, or off", "error", err)
		return func() {}, nil
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "ok\n")
	})
	server := &http.Server{
		Handler:     mux,
		ReadTimeout: 10 * time.Second,
		IdleTimeout: time.Minute,
		ErrorLog:    slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("/healthz stopped answering", "error", err)
		}
	}()
	return func() { _ = server.Close() }, nil
}
