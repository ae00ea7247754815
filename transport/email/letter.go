package email

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/mail"
	"slices"
	"strings"
	"unicode"

	gomail "github.com/wneessen/go-mail"

	"github.com/waybill/waybill"
)

// These keep every header within SMTP's 998 bytes a line.
const (
	maxSubjectRunes = 500
	maxNameRunes    = 100
	maxAddressBytes = 254
)

// letter is a mail that is ready to send.
type letter struct {
	id                string
	sender, recipient string
	content           []byte
	needsUTF8         bool
}

// draft is what the templates gave.
type draft struct {
	to, toName, replyTo, subject, text, html string
}

func (c *composer) compose(msg waybill.Message) (letter, error) {
	payload, err := decodePayload(msg.Payload)
	if err != nil {
		return letter{}, waybill.Permanent(err)
	}
	d, err := c.render(payload)
	if err != nil {
		return letter{}, err // Not permanent, so that deploying a mistyped template kills nothing.
	}
	domain := c.from.Address[strings.LastIndex(c.from.Address, "@"):]
	l, err := c.assemble(d, msg.DedupToken()+domain)
	return l, waybill.Permanent(err)
}

func (c *composer) render(payload any) (d draft, err error) {
	rendered := func(r renderer) string {
		var text strings.Builder
		if r != nil && err == nil {
			err = r.Execute(&text, payload)
		}
		return text.String()
	}
	d = draft{rendered(c.to), rendered(c.toName), rendered(c.replyTo), rendered(c.subject), rendered(c.text), rendered(c.html)}
	return d, err
}

func (c *composer) assemble(d draft, id string) (letter, error) {
	to, err := parseAddress(d.to)
	if err != nil {
		return letter{}, fmt.Errorf("the mail's to %w", err)
	}
	to.Name = cmp.Or(displayName(d.toName), to.Name)
	l := letter{id: id, sender: envelope(c.from), recipient: envelope(to), needsUTF8: !isASCII(to.Address)}

	m := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	m.FromMailAddress(c.from)
	m.ToMailAddress(to)
	if strings.TrimSpace(d.replyTo) != "" {
		replyTo, err := parseAddress(d.replyTo)
		if err != nil {
			return letter{}, fmt.Errorf("the mail's reply_to %w", err)
		}
		m.ReplyToMailAddress(replyTo)
		l.needsUTF8 = l.needsUTF8 || !isASCII(replyTo.Address)
	}
	m.Subject(keptLiteral(oneLine(d.subject, maxSubjectRunes)))
	m.SetMessageIDWithValue(id)
	m.SetGenHeader("Auto-Submitted", "auto-generated")
	if c.text != nil {
		m.AddAlternativeString(gomail.TypeTextPlain, d.text)
	}
	if c.html != nil {
		m.AddAlternativeString(gomail.TypeTextHTML, d.html)
	}
	var content bytes.Buffer
	_, err = m.WriteTo(&content)
	l.content = content.Bytes()
	return l, err
}

// parseAddress leaves the text out of its error, which outlives an erased payload.
func parseAddress(text string) (*mail.Address, error) {
	address, err := mail.ParseAddress(strings.TrimSpace(text))
	if err != nil || len(address.Address) > maxAddressBytes || strings.ContainsFunc(address.Address, breaksEnvelope) {
		return nil, errors.New("is not exactly one valid e-mail address")
	}
	address.Name = displayName(address.Name)
	return address, nil
}

// displayName gives a name outside ASCII a full-width backslash, because net/mail would
// leave a real one bare in its encoded word, and so spoil the header.
func displayName(text string) string {
	name := oneLine(text, maxNameRunes)
	if isASCII(name) {
		return name
	}
	return strings.ReplaceAll(name, `\`, "\uFF3C")
}

// breaksEnvelope is for what a quoted address may hold, but servers misread.
func breaksEnvelope(r rune) bool { return r == '<' || r == '>' || isBlank(r) }

func envelope(address *mail.Address) string {
	return (&mail.Address{Address: address.Address}).String()
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

func oneLine(text string, maxRunes int) string {
	text = fmt.Sprintf("%.*s", maxRunes, strings.TrimSpace(text))
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || unicode.IsControl(r) }), " ")
}

// keptLiteral encodes a subject that looks encoded, which go-mail would pass on for
// the reader to decode.
func keptLiteral(subject string) string {
	if !strings.Contains(subject, "=?") || !isASCII(subject) {
		return subject
	}
	var words []string
	for chunk := range slices.Chunk([]byte(subject), 39) {
		words = append(words, "=?utf-8?b?"+base64.StdEncoding.EncodeToString(chunk)+"?=")
	}
	return strings.Join(words, " ")
}
