package delivery

import (
	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/cloudevent"
	"github.com/waybill/waybill/internal/topicmap"
)

// Mapping is what a route changes in a message for its sink. The zero Mapping
// changes nothing.
type Mapping struct {
	Topic topicmap.Template
	// EventSource, if set, makes each message a CloudEvent from that source.
	EventSource string
}

// apply runs before each try, on the message that the last one left.
func (m Mapping) apply(msg *waybill.Message) error {
	if m.EventSource != "" {
		if err := cloudevent.Stamp(msg, m.EventSource); err != nil {
			return err
		}
	}
	return m.Topic.Apply(msg)
}
