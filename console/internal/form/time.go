package form

import (
	"strings"
	"time"
)

var layouts = []string{
	time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly,
}

// Time reads an instant, in UTC unless it names an offset, or an age such as 90m or 7d.
func (f *Form) Time(name string) time.Time {
	text := f.word(name)
	if text == "" {
		return time.Time{}
	}
	if age, ok := parseAge(strings.TrimSuffix(strings.ToLower(text), " ago")); ok {
		return time.Now().Add(-age).UTC().Truncate(time.Second)
	}
	spelled := strings.Replace(strings.TrimSuffix(strings.ToUpper(text), " UTC"), " ", "T", 1)
	for _, layout := range layouts {
		// The zero time would mean that there is no bound.
		if t, err := time.Parse(layout, spelled); err == nil && !t.IsZero() {
			return t.UTC()
		}
	}
	f.fail("%s is %.40q; write an age such as 90m or 7d, or a time such as 2026-01-31 09:00 (UTC)", name, text)
	return time.Time{}
}

func parseAge(text string) (time.Duration, bool) {
	const longest = 100 * 365 * 24 * time.Hour
	scale := int64(1)
	if days, ok := strings.CutSuffix(text, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		text, scale = days+"h", 24
	}
	age, err := time.ParseDuration(text)
	return time.Duration(int64(age) * scale), err == nil && age >= 0 && int64(age) <= int64(longest)/scale
}
