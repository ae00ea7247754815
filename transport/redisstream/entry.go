package redisstream

import (
	"cmp"
	"fmt"

	"github.com/redis/go-redis/v9"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/wire"
)

// payloadField holds the payload. An entry has no header section, so every other
// field is a header.
const payloadField = "payload"

var format = wire.Broker.Reserving(func(name string) bool { return name == payloadField })

// appendFields adds the names and values of msg's entry to a command's arguments.
func appendFields(args []any, msg *waybill.Message) []any {
	format.Encode(msg, func(name, value string) { args = append(args, name, value) })
	return append(args, payloadField, msg.Payload)
}

// decode also returns the size of the entry.
func (s *Source) decode(entry redis.XMessage) (msg waybill.Message, bytes int) {
	var payload string
	headers := make(map[string][]string, len(entry.Values))
	for name, value := range entry.Values {
		text, _ := value.(string) // The client reads every value as a string.
		if name == s.payloadField {
			payload = text
		} else {
			headers[name] = []string{text}
		}
		bytes += len(name) + len(text)
	}
	msg = format.Decode(headers)
	msg.Payload = []byte(payload)
	msg.Topic = cmp.Or(msg.Topic, s.stream)
	if msg.ID == "" {
		// Even 50 four-byte characters leave room for the longest entry id.
		msg.ID = fmt.Sprintf("%.50s:%s", s.stream, entry.ID)
	}
	return msg, bytes
}
