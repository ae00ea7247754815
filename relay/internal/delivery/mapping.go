package delivery

import (
	"errors"
	"fmt"
	"strings"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/internal/cloudevent"
)

// Mapping is what a route changes in a message for its sink. The zero Mapping
// changes nothing.
type Mapping struct {
	Topic Template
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
	return m.Topic.apply(msg)
}

// Template builds a message's name on a broker. The zero Template leaves the topic.
type Template []part

// part is literal text, or a placeholder and the function that fills it.
type part struct {
	text string
	fill func(*waybill.Message) string
}

// ParseTemplate reads a template such as "shop.{topic}".
func ParseTemplate(template string) (Template, error) {
	if template == "" {
		return nil, errors.New("the topic mapping is empty")
	}
	var mapping Template
	for rest := template; rest != ""; {
		literal, opened, hasPlaceholder := strings.Cut(rest, "{")
		name, after, closed := strings.Cut(opened, "}")
		if strings.Contains(literal, "}") || hasPlaceholder && !closed {
			return nil, fmt.Errorf("the topic mapping %.80q has an unmatched brace", template)
		}
		mapping, rest = append(mapping, part{text: literal}), after
		if !hasPlaceholder {
			break
		}
		fill := filler(name)
		if fill == nil {
			return nil, fmt.Errorf("the topic mapping has %.80q; it may use {topic}, {key}, {source} and {header.NAME}", "{"+name+"}")
		}
		mapping = append(mapping, part{text: name, fill: fill})
	}
	return mapping, nil
}

func filler(name string) func(*waybill.Message) string {
	if header, ok := strings.CutPrefix(name, "header."); ok && header != "" {
		return func(m *waybill.Message) string { return m.Headers[header] }
	}
	return map[string]func(*waybill.Message) string{
		"topic":  func(m *waybill.Message) string { return m.Topic },
		"key":    func(m *waybill.Message) string { return m.Key },
		"source": func(m *waybill.Message) string { return m.Source },
	}[name]
}

func (t Template) apply(msg *waybill.Message) error {
	var mapped strings.Builder
	for _, p := range t {
		text := p.text
		if p.fill != nil {
			if text = p.fill(msg); text == "" {
				return fmt.Errorf("the topic mapping needs {%s}, which the message lacks", p.text)
			}
		}
		mapped.WriteString(text)
	}
	msg.MappedTopic = mapped.String()
	return nil
}
