package wire

import (
	"strings"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/cloudevent"
)

// bindingFor returns nil unless msg is a CloudEvent and the protocol has a binding.
func (f Format) bindingFor(msg *waybill.Message) *cloudevent.Binding {
	if !cloudevent.Event(msg.Headers).IsComplete() {
		return nil
	}
	return f.binding
}

func spellContentType(binding *cloudevent.Binding, contentType string) (name, value string) {
	if binding == nil {
		return contentTypeHeader, escape(contentType)
	}
	name, value, isAttribute := binding.SpellContentType(contentType)
	if !isAttribute {
		value = escape(contentType)
	}
	return name, value
}

// adoptEvent gives the attributes among headers the names that they have inside Waybill.
func (f Format) adoptEvent(msg *waybill.Message, headers map[string][]string) {
	if f.binding == nil {
		return
	}
	var claimed map[string]string
	for name, values := range headers {
		if f.binding.Claims(name) {
			if claimed == nil {
				claimed = map[string]string{}
			}
			claimed[name] = strings.Join(values, ", ")
		}
	}
	if event := f.binding.Read(claimed); event != nil {
		f.binding.Adopt(msg, event)
	}
}
