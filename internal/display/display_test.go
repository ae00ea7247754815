package display_test

import (
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/display"
)

func FuzzARedactedURLHasNothingAfterItsHost(f *testing.F) {
	for _, rest := range []string{"", "hooks/secret", "?key=secret", "#secret", "%zz", "a@b/c"} {
		f.Add(rest)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		got := display.Redacted(admin.Endpoint{URL: "https://example.com:8443/" + rest}).URL
		if got != "…" && strings.TrimSuffix(got, "/…") != "https://example.com:8443" {
			t.Errorf("the URL is shown as %q", got)
		}
	})
}

func TestOperationProgress(t *testing.T) {
	for want, operation := range map[display.Progress]admin.Operation{
		display.OperationRunning: {},
		display.OperationStopped: {FinishedAt: time.Now(), Stopped: true},
		display.OperationDone:    {FinishedAt: time.Now()},
	} {
		if got := display.ProgressOf(operation); got != want {
			t.Errorf("%+v is %q, want %q", operation, got, want)
		}
	}
}
