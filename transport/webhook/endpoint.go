package webhook

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// minSecretBytes keeps query values such as "1" from being hidden everywhere.
const minSecretBytes = 6

// endpoint is a URL, and the parts of it that errors may and may not show.
type endpoint struct {
	url      string
	host     string
	redactor *strings.Replacer
}

func parseEndpoint(raw string, static http.Header) (endpoint, error) {
	parsed, err := url.Parse(raw)
	switch {
	case err != nil:
		// The parser's own error quotes the URL.
		return endpoint{}, errors.New("the webhook URL is malformed; check its port, and percent-encode special characters")
	case parsed.Scheme != "http" && parsed.Scheme != "https":
		return endpoint{}, errors.New("the webhook URL must start with http:// or https://")
	case parsed.Hostname() == "":
		return endpoint{}, errors.New("the webhook URL has no host")
	case strings.Contains(parsed.RawQuery, " "):
		return endpoint{}, errors.New("the webhook URL has a space in its query; write it as %20")
	case parsed.User != nil && static.Get("Authorization") != "":
		return endpoint{}, errors.New("the webhook has both a user in its URL and an Authorization header; keep one")
	}
	return endpoint{url: raw, host: parsed.Host, redactor: newRedactor(parsed, static)}, nil
}

// newRedactor hides the secrets of the URL and headers, which error pages often echo.
func newRedactor(u *url.URL, static http.Header) *strings.Replacer {
	secrets := append(headerSecrets(static), u.RawQuery)
	if u.User != nil {
		password, _ := u.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		secrets = append(secrets, basic, u.User.String(), cmp.Or(password, u.User.Username()))
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		if _, value, _ := strings.Cut(pair, "="); len(value) >= minSecretBytes {
			decoded, _ := url.QueryUnescape(value)
			secrets = append(secrets, value, decoded)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		if secret != "" {
			pairs = append(pairs, secret, "[hidden]")
		}
	}
	return strings.NewReplacer(pairs...)
}
