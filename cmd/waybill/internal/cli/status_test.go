package cli

import (
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"

	"github.com/waybill/waybill/admin"
)

func TestStoredTextCannotControlATerminal(t *testing.T) {
	const controls = "\x1b\a\r\x7f\u009b\u202e"
	const text = "visible" + controls + "é\U000e0001"
	status := statusReport{Status: admin.Status{Routes: []admin.RouteStatus{{Name: text, Source: text, Topics: []string{text}, Owner: text, LastError: text}}}}
	render := func(write func(io.Writer, statusReport) error) string {
		var out strings.Builder
		if err := write(&out, status); err != nil {
			t.Fatal(err)
		}
		if strings.ContainsAny(out.String(), controls) || !strings.Contains(out.String(), "visible") {
			t.Errorf("status printed %q", out.String())
		}
		return out.String()
	}
	render(writeStatusTable)
	render(func(out io.Writer, _ statusReport) error {
		return writeQuarantineTable(out, []admin.Quarantined{{Source: text, ID: text, Topic: text, Reason: text}})
	})

	var decoded statusReport
	if err := json.Unmarshal([]byte(render(writeJSON)), &decoded); err != nil || !reflect.DeepEqual(decoded, status) {
		t.Errorf("the JSON decodes as %+v, %v", decoded, err)
	}
}
