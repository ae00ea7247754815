package pages

import (
	"strings"
	"testing"
)

func TestAPreviewIsReadableAndHidesNothing(t *testing.T) {
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	for _, c := range []struct{ payload, format, text string }{
		{"\uFEFF" + `{"n":12345678901234567890.10,"n":"a\":"}` + "\r\n", "JSON", "{\n  \"n\": 12345678901234567890.10,\n  \"n\": \"a\\\":\"\n}"},
		{"pay \u202e01\x1b\n", "text", `pay \u202e01\x1b` + "\n"},
		{"\xff", "binary", "00000000  ff" + strings.Repeat(" ", 48) + "|.|\n"},
		{deep, "text", deep},
	} {
		p := previewOf([]byte(c.payload))
		var text strings.Builder
		for _, piece := range p.Pieces {
			text.WriteString(piece.Text)
		}
		if p.Format != c.format || text.String() != c.text || p.Shown != 0 {
			t.Errorf("%.40q gave %s: %.200q", c.payload, p.Format, text.String())
		}
	}
}
