package cli

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/internal/phrase"
)

const barWidth = 20

// meter shows progress: as a bar on a terminal, and elsewhere as a line now and then.
type meter struct {
	out     io.Writer
	isBar   bool
	began   time.Time
	before  int64
	shownAt time.Time
	// width is how much of the screen's last line the bar takes.
	width int
}

func newMeter(out io.Writer, o admin.Operation) *meter {
	now := time.Now()
	return &meter{out: out, isBar: isScreen(out), began: now, shownAt: now, before: o.Done}
}

func (m *meter) show(o admin.Operation, now time.Time) {
	switch waited := now.Sub(m.shownAt); {
	case m.isBar && (m.width == 0 || waited >= 100*time.Millisecond):
		filled := int(min(o.Done*barWidth/max(o.Total, 1), barWidth))
		line := "[" + strings.Repeat("#", filled) + strings.Repeat("-", barWidth-filled) + "] " + fractionOf(o) + m.timeLeft(o, now)
		m.width = max(m.width, len(line))
		fmt.Fprintf(m.out, "\r%-*s", m.width, line)
	case !m.isBar && waited >= 10*time.Second:
		fmt.Fprintf(m.out, "At %s%s.\n", fractionOf(o), m.timeLeft(o, now))
	default:
		return
	}
	m.shownAt = now
}

func (m *meter) timeLeft(o admin.Operation, now time.Time) string {
	done, elapsed := o.Done-m.before, now.Sub(m.began)
	if done <= 0 || o.Done >= o.Total || elapsed < time.Second {
		return ""
	}
	left := time.Duration(float64(elapsed) * float64(o.Total-o.Done) / float64(done))
	return ", about " + max(left.Round(time.Second), time.Second).String() + " left"
}

// clear makes way for other text.
func (m *meter) clear() {
	if m.width > 0 {
		fmt.Fprintf(m.out, "\r%*s\r", m.width, "")
		m.width = 0
	}
}

func fractionOf(o admin.Operation) string {
	return humanize.Comma(o.Done) + " of " + phrase.Counted(o.Total, "message")
}
