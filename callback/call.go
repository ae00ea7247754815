package callback

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/plaintext"
)

// The message headers that describe a call. A caller's own header with this prefix
// is set aside, so it cannot pose as one of them.
const (
	ownPrefix        = "Callback-"
	receivedAtHeader = ownPrefix + "Received-At"
	queryHeader      = ownPrefix + "Query"
	// exactHeader holds, form-encoded, whatever does not fit a map of text as it is.
	exactHeader = ownPrefix + "Exact"
	// exactQuery is the query's name in there. No header can have it.
	exactQuery = "?"
)

// Call is a request as it arrived.
type Call struct {
	// Header includes Host. Once stored, it lacks the credentials.
	Header http.Header
	// RawQuery is the text after the "?", undecoded.
	RawQuery string
	// Body is the exact bytes, still compressed if they were sent so.
	Body []byte
	// ReceivedAt is when the request's headers arrived, to the microsecond.
	ReceivedAt time.Time
}

// CallOf returns the call that a message was made from, and reports false if it
// was not made from one. The call shares its Body with the message.
func CallOf(msg waybill.Message) (Call, bool) {
	receivedAt, err := time.Parse(time.RFC3339Nano, msg.Headers[receivedAtHeader])
	if err != nil {
		return Call{}, false
	}
	call := Call{Header: http.Header{}, RawQuery: msg.Headers[queryHeader], Body: msg.Payload, ReceivedAt: receivedAt}
	for name, value := range msg.Headers {
		if !isOwn(name) {
			call.Header[name] = []string{value}
		}
	}
	if msg.ContentType != "" {
		call.Header.Set("Content-Type", msg.ContentType)
	}
	exact := map[string][]string{}
	// Not url.ParseQuery, which gives up on very many values.
	for pair := range strings.SplitSeq(msg.Headers[exactHeader], "&") {
		if name, value, ok := strings.Cut(pair, "="); ok {
			name, _ = url.QueryUnescape(name)
			value, _ = url.QueryUnescape(value)
			exact[name] = append(exact[name], value)
		}
	}
	for name, values := range exact {
		if name == exactQuery {
			call.RawQuery = values[0]
		} else {
			call.Header[name] = values
		}
	}
	return call, true
}

// envelope returns a message with the call's metadata, less the omitted headers.
func (c Call) envelope(omitted []string) waybill.Message {
	msg := waybill.Message{CreatedAt: c.ReceivedAt, Headers: make(map[string]string, len(c.Header)+2)}
	exact := url.Values{}
	hopByHop := connectionOptions(c.Header)
	for name, values := range c.Header {
		if slices.ContainsFunc(omitted, func(secret string) bool { return strings.EqualFold(secret, name) }) {
			continue
		}
		joined := strings.Join(values, ", ")
		plain := name != "" && plaintext.IsText(name) && plaintext.IsText(joined) && !isOwn(name) && !hopByHop[name]
		if name == "Content-Type" {
			if plain = len(values) == 1 && joined != "" && plaintext.IsName(joined); plain {
				msg.ContentType = joined
			}
		} else if plain {
			msg.Headers[name] = joined
		}
		if !plain || len(values) > 1 {
			exact[name] = values
		}
	}
	msg.Headers[receivedAtHeader] = c.ReceivedAt.Format(time.RFC3339Nano)
	if !plaintext.IsText(c.RawQuery) {
		exact.Set(exactQuery, c.RawQuery)
	} else if c.RawQuery != "" {
		msg.Headers[queryHeader] = c.RawQuery
	}
	if len(exact) > 0 {
		msg.Headers[exactHeader] = exact.Encode()
	}
	return msg
}

// headersFit measures exactly only where escaping could take the headers over the limit.
func headersFit(msg waybill.Message) bool {
	size := 0
	for name, value := range msg.Headers {
		size += len(name) + len(value) + 1
	}
	return size*len(`\u0000`) < waybill.MaxHeaderBytes || msg.Validate() == nil
}

// connectionOptions returns the headers that were meant for this hop alone.
func connectionOptions(header http.Header) map[string]bool {
	options := map[string]bool{}
	for _, value := range header["Connection"] {
		for name := range strings.SplitSeq(value, ",") {
			options[http.CanonicalHeaderKey(strings.TrimSpace(name))] = true
		}
	}
	return options
}

// isOwn ignores case and punctuation, as some of the servers downstream do.
func isOwn(name string) bool {
	word := len(ownPrefix) - 1
	return len(name) > word && strings.EqualFold(name[:word], ownPrefix[:word]) && strings.ContainsAny(name[word:word+1], "-_.")
}
