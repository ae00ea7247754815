package cloudevent

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"strings"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/plaintext"
)

// Binding is how one protocol carries an event's attributes in its headers.
type Binding struct {
	// prefixes begin the name of an attribute's header. The first is the one written.
	prefixes []string
	// contentType names the content type's header.
	contentType    string
	percentEncoded bool
	// instruction is text that a server may obey, wherever in the headers it stands.
	instruction string
}

// The bindings that the specification defines.
var (
	HTTP  = &Binding{prefixes: []string{"ce-"}, contentType: "Content-Type", percentEncoded: true}
	NATS  = &Binding{prefixes: []string{"ce-"}, contentType: contentTypeHeader, percentEncoded: true, instruction: "Nats-"}
	Kafka = &Binding{prefixes: []string{"ce_"}, contentType: "content-type"}
	AMQP  = &Binding{prefixes: []string{"cloudEvents_", "cloudEvents:"}, contentType: "Content-Type"}
)

// Claims reports whether a reader would take a header of that name for an attribute.
func (b *Binding) Claims(name string) bool {
	_, found := b.cutPrefix(name)
	return found
}

func (b *Binding) cutPrefix(name string) (rest string, found bool) {
	for _, start := range b.prefixes {
		if hasPrefixFold(name, start) {
			return name[len(start):], true
		}
	}
	return "", false
}

// Spell returns one of an event's headers as it travels, if it is an attribute.
func (b *Binding) Spell(name, value string) (spelt, encoded string, isAttribute bool) {
	attribute, found := strings.CutPrefix(name, prefix)
	if !found || !isAttributeName(attribute) || name == contentTypeHeader {
		return "", "", false
	}
	return b.prefixes[0] + attribute, b.encode(value), true
}

// SpellContentType returns the name that an event's content type travels under. If
// that is an attribute's, it encodes the value too.
func (b *Binding) SpellContentType(value string) (name, encoded string, isAttribute bool) {
	if b.contentType != contentTypeHeader {
		return b.contentType, "", false
	}
	return b.contentType, b.encode(value), true
}

// Read returns the attributes among headers as they travelled, or nil if they are
// not those of an event.
func (b *Binding) Read(headers map[string]string) Event {
	var e Event
	for name, value := range headers {
		if own, isAttribute := b.ownName(name); isAttribute {
			if e == nil {
				e = Event{}
			}
			// With max, two spellings of one name give the same answer on every redelivery.
			e[own] = max(e[own], b.decode(value))
		}
	}
	if !e.IsComplete() {
		return nil
	}
	return e
}

// Adopt puts what Read returned in place of the headers that it was read from. It
// modifies msg.Headers.
func (b *Binding) Adopt(msg *waybill.Message, e Event) {
	maps.DeleteFunc(msg.Headers, func(name, _ string) bool {
		_, isAttribute := b.ownName(name)
		return isAttribute
	})
	maps.Copy(msg.Headers, e)
	moveContentType(msg)
}

func moveContentType(msg *waybill.Message) {
	msg.ContentType = cmp.Or(msg.ContentType, msg.Headers[contentTypeHeader])
	delete(msg.Headers, contentTypeHeader)
}

func (b *Binding) ownName(name string) (own string, isAttribute bool) {
	attribute, _ := b.cutPrefix(name)
	if attribute = strings.ToLower(attribute); !isAttributeName(attribute) {
		return "", false
	}
	return prefix + attribute, true
}

func (b *Binding) encode(value string) string {
	if !b.percentEncoded {
		return value
	}
	encoded := make([]byte, 0, 64)
	for i := range len(value) {
		c := value[i]
		if c <= ' ' || c > '~' || c == '"' || c == '%' || b.instruction != "" && strings.HasPrefix(value[i:], b.instruction) {
			encoded = fmt.Appendf(encoded, "%%%02X", c)
		} else {
			encoded = append(encoded, c)
		}
	}
	return string(encoded)
}

var (
	quotedString = regexp.MustCompile(`^"(?:[^"\\]|\\.)*"$`)
	quotedPair   = regexp.MustCompile(`\\(.)`)
)

// decode leaves alone what is not validly encoded, because some senders encode nothing.
func (b *Binding) decode(value string) string {
	if !b.percentEncoded {
		return value
	}
	if quotedString.MatchString(value) {
		value = quotedPair.ReplaceAllString(value[1:len(value)-1], "$1")
	}
	if decoded, err := url.PathUnescape(value); err == nil && plaintext.IsText(decoded) {
		return decoded
	}
	return value
}
