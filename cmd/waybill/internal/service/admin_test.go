package service

import (
	"log/slog"
	"net"
	"strings"
	"testing"
)

func TestATakenAdminAddressIsAnErrorOnlyIfItWasChosen(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	var log strings.Builder
	logger := slog.New(slog.NewTextHandler(&log, nil))

	addr := taken.Addr().String()
	if _, err := serveAdmin("", addr, newTelemetry(), logger); err != nil || !strings.Contains(log.String(), "level=WARN") {
		t.Errorf("the default address gave %v, and logged %q", err, log.String())
	}
	if _, err := serveAdmin(addr, "", newTelemetry(), logger); err == nil || !strings.Contains(err.Error(), "--admin") {
		t.Errorf("a chosen address gave %v", err)
	}
}
