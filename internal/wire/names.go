package wire

import (
	"slices"
	"strings"
)

// BrokerIDHeader holds a message's id on a broker.
const BrokerIDHeader = "waybill-id"

const (
	topicHeader       = "waybill-topic"
	keyHeader         = "waybill-key"
	contentTypeHeader = "Content-Type"
	// packedHeader holds, as one JSON object, the user's headers that cannot
	// travel under their own names.
	packedHeader = "waybill-headers"

	maxNameBytes = 255
)

var (
	reservedPrefixes = []string{"waybill-", "webhook-", "nats-", "proxy-", "x-forwarded-"}
	reservedNames    = []string{
		"content-type",
		// HTTP framing and hop-by-hop headers.
		"connection", "content-length", "expect", "host", "http2-settings", "keep-alive",
		"te", "trailer", "transfer-encoding", "upgrade",
		// These speak for the sender, which a message must not do.
		"accept-encoding", "authorization", "cookie", "forwarded", "user-agent", "x-http-method-override",
	}
)

// isFreeName reports whether a user's header may travel under its own name.
func isFreeName(name string) bool {
	if name == "" || len(name) > maxNameBytes || strings.ContainsFunc(name, isOddInName) {
		return false
	}
	// The NATS client takes an empty message with this header for a server's reply.
	if name == "Status" || looksLikeInstruction(name) {
		return false
	}
	folded := fold(name)
	return !slices.Contains(reservedNames, folded) &&
		!slices.ContainsFunc(reservedPrefixes, func(prefix string) bool { return strings.HasPrefix(folded, prefix) })
}

func isOddInName(r rune) bool {
	isAlphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	return !isAlphanumeric && r != '-' && r != '_' && r != '.'
}

// fold spells a name as the loosest reader sees it: CGI and its heirs tell
// neither letter case nor punctuation apart.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '.' {
			return '-'
		}
		return r
	}, strings.ToLower(name))
}

func countSpellings(headers map[string]string) map[string]int {
	spellings := make(map[string]int, len(headers))
	for name := range headers {
		spellings[fold(name)]++
	}
	return spellings
}
