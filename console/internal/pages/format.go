package pages

import (
	"crypto/rand"
	"fmt"
	"html/template"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/console/internal/form"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/internal/phrase"
)

// No function returns a type that html/template trusts, so everything is escaped.
var functions = template.FuncMap{
	"asset":    func(name string) string { return "assets/" + name + "?" + assetVersion() },
	"link":     link,
	"count":    humanize.Comma,
	"counted":  phrase.Count[int64],
	"figure":   figure,
	"size":     size,
	"span":     span,
	"seconds":  func(s float64) string { return span(time.Duration(s) * time.Second) },
	"ago":      ago,
	"stamp":    func(t time.Time) string { return t.UTC().Format(time.DateTime) },
	"exact":    func(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.000Z") },
	"visible":  visible,
	"capital":  capital,
	"verb":     func(kind admin.Kind) string { return capital(strings.ReplaceAll(string(kind), "-", " ")) },
	"join":     strings.Join,
	"split":    strings.Split,
	"odd":      func(i int) bool { return i%2 == 1 },
	"filters":  filters,
	"progress": progressOf,
	"random":   rand.Text,

	"instanceHealth": instanceHealth,
	"whyStuck":       display.WhyStuck,
	"historyLine":    display.HistoryLine,
	"entryTone":      entryTone,
	"statusCounts":   statusCounts,
	"endpointHealth": endpointHealth,
	"attemptHealth":  attemptHealth,
}

// link returns a page's address with pairs of names and values, leaving out the empty ones.
func link(page string, pairs ...string) string {
	values := url.Values{}
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			values.Set(pairs[i], pairs[i+1])
		}
	}
	return strings.TrimSuffix(page+"?"+values.Encode(), "?")
}

func requestLink(page string, request admin.Request) string {
	return page + "?" + form.Encode(request).Encode()
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

// figure abbreviates a number, as in 12.5k.
func figure(n float64) string {
	short := func(n float64) string { return strconv.FormatFloat(math.Round(n*10)/10, 'f', -1, 64) }
	switch {
	case n >= 1e6:
		return short(n/1e6) + "M"
	case n >= 1e4:
		return short(n/1e3) + "k"
	case n >= 10:
		return humanize.Comma(int64(math.Round(n)))
	}
	return short(n)
}

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func span(d time.Duration) string {
	switch {
	case d >= 48*time.Hour:
		return fmt.Sprintf("%d days", d/(24*time.Hour))
	case d >= 2*time.Hour:
		return fmt.Sprintf("%d h", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%d min", d/time.Minute)
	}
	return fmt.Sprintf("%d s", d/time.Second)
}

func ago(t time.Time) string {
	switch age := time.Since(t); {
	case age <= -time.Second:
		return "in " + span(time.Until(t))
	case age < time.Second:
		return "now"
	default:
		return span(age) + " ago"
	}
}

func capital(text string) string {
	if text == "" {
		return ""
	}
	first, width := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[width:]
}

// visible escapes the characters that would hide or reorder one line of text.
func visible(text string) string { return escapeControls(text, "") }

func escapeControls(text, except string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control) && !strings.ContainsRune(except, r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

type field struct{ Name, Value string }

// filters lists an operation's filters, apart from its route.
func filters(r admin.Request) (set []field) {
	when := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.UTC().Format(time.DateTime) + " UTC"
	}
	for _, f := range []field{
		{"state", string(r.State)},
		{"error contains", r.Error},
		{"error group", r.Group},
		{"id", r.ID},
		{"key", r.Key},
		{"topic", r.Topic},
		{"source", r.Source},
		{"since", when(r.Since)},
		{"until", when(r.Until)},
	} {
		if f.Value != "" {
			set = append(set, f)
		}
	}
	return set
}
