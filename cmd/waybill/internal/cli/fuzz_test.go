package cli

import (
	"strings"
	"testing"
)

func FuzzSuggestedURLHoldsNoPassword(f *testing.F) {
	for _, start := range []string{"", "1/", "1?", "1#", "%", "@", "1?host="} {
		f.Add(start, "db/shop?sslmode=disable")
	}
	f.Fuzz(func(t *testing.T, passwordStart, rest string) {
		if got := withoutSecret("postgres://app:" + passwordStart + "hunter2@" + rest); strings.Contains(got, "hunter2") {
			t.Errorf("it suggests %s", got)
		}
	})
}

func FuzzHeaderFlagIsReadAsTyped(f *testing.F) {
	for _, seed := range []string{"a=b=c", "a=", "Accept: a=b", "a", " a = b "} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pair string) {
		headers, err := parseHeaders([]string{pair})
		if err == nil && len(headers) != 1 {
			t.Errorf("got %q", headers)
		}
		for name, value := range headers {
			if name+"="+value != pair || strings.Contains(name, "=") {
				t.Errorf("got %q", headers)
			}
		}
	})
}
