package conformance

import (
	"testing"

	"github.com/waybill/waybill"
)

func (q Queue) cloudEventsArriveWithTheirIdentity(t *testing.T) {
	event := func(id, eventID, source string) waybill.Message {
		return waybill.Message{
			ID: id, Topic: q.Topic, Key: "key-" + id, ContentType: `text/plain; charset="utf-8"`, Payload: []byte("paid"),
			Headers: map[string]string{
				"ce-specversion": "1.0", "ce-id": eventID, "ce-source": source, "ce-type": "order.paid",
				"ce-time": "2026-12-25T14:00:00Z", "ce-subject": " \"café\" 50%25\r\nNats-TTL: 1", "ce-tenant": "=?utf-8?b?Cg==?=",
				"Ce-Id": "no attribute", "ce_source": "nor this", "cloudEvents_type": "nor this",
			},
		}
	}
	// The last is a message of its own, to which a handler has copied an event's headers.
	messages := q.publish(t, []waybill.Message{event("1", "1", "/shop"), event("2", "2", "/bank"), event("copy", "1", "/shop")})
	messages[0].ID, messages[1].ID = "/shop#1", "/bank#2"
	q.expectToDrain(t, messages)
}
