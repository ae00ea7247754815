package callback

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/waybill/waybill"
	"github.com/waybill/waybill/callback/internal/scheme"
	"github.com/waybill/waybill/internal/field"
	"github.com/waybill/waybill/internal/names"
	"github.com/waybill/waybill/internal/storage"
	"github.com/waybill/waybill/internal/tuning"
)

// disabled switches off a scheme's default id, key or topic.
const disabled = "none"

var credentialHeaders = []string{"Authorization", "Proxy-Authorization", "Cookie"}

// compile validates a hook and fills in its defaults.
func compile(hook Hook) (*endpoint, error) {
	e := &endpoint{Hook: hook, defaultTopic: hook.Name}
	for _, step := range []func() *HookError{e.setScheme, e.checkURL, e.checkVerifyToken, e.setKeys, e.setOmitted, e.setLocations, e.setReply, e.setLimits} {
		if err := step(); err != nil {
			err.Hook = hook.Name
			return nil, err
		}
	}
	return e, nil
}

func fieldError(field string, err error) *HookError {
	if err == nil {
		return nil
	}
	return &HookError{Field: field, Err: err}
}

func fieldErrorIf(invalid bool, field, format string, args ...any) *HookError {
	if !invalid {
		return nil
	}
	return fieldError(field, fmt.Errorf(format, args...))
}

func (e *endpoint) setScheme() *HookError {
	e.Scheme = Scheme(strings.ToLower(string(e.Scheme)))
	var known bool
	e.rules, known = scheme.Named(string(e.Scheme))
	err := cmp.Or(
		fieldError("Name", names.Check("hook", e.Name)),
		fieldErrorIf(e.Name == "." || e.Name == "..", "Name", "%q cannot be part of a URL's path", e.Name),
		fieldErrorIf(e.Name == storage.InternalSource, "Name", "%q is reserved", e.Name),
		fieldErrorIf(!known, "Scheme", "%.80q must be one of %s", e.Scheme, strings.Join(scheme.Names(), ", ")),
		fieldErrorIf(e.Scheme == Custom && e.Verify == nil, "Scheme", "the custom scheme needs a Verify function, written in Go"),
		fieldErrorIf(e.Scheme != Custom && e.Verify != nil, "Verify", "only the custom scheme calls it"),
		fieldErrorIf(e.Scheme != HMAC && e.Signature != Signature{}, "Signature", "only the hmac scheme takes one"),
	)
	if err == nil && e.Scheme == HMAC {
		e.rules.Method, err = e.Signature.method(e.URL != "")
	}
	signature, _ := e.rules.Method.(scheme.Signature)
	err = cmp.Or(err,
		fieldErrorIf(e.Tolerance < 0, "Tolerance", "it must not be negative"),
		fieldErrorIf(e.Tolerance > 0 && !signature.HasTimestamp(), "Tolerance", "this hook's callbacks have no signed timestamp"))
	e.Tolerance = cmp.Or(e.Tolerance, tuning.DefaultTolerance)
	return err
}

// checkURL never quotes the URL, which may hold a password or a token.
func (e *endpoint) checkURL() *HookError {
	if !scheme.SignsURL(e.rules.Method) {
		return fieldErrorIf(e.URL != "", "URL", "this hook's signature does not cover it")
	}
	parsed, err := url.Parse(e.URL)
	valid := err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http") && parsed.Hostname() != "" && !strings.Contains(e.URL, " ")
	const example = "as the vendor was given it, such as https://example.com/hooks/"
	return cmp.Or(
		fieldErrorIf(e.URL == "", "URL", "the %s scheme needs the hook's public address %s%s", e.Scheme, example, e.Name),
		fieldErrorIf(!valid, "URL", "it must be the whole address %s%s", example, e.Name),
	)
}

func (e *endpoint) checkVerifyToken() *HookError {
	if !e.rules.HasVerifyToken {
		return fieldErrorIf(e.VerifyToken != "", "VerifyToken", "only the meta scheme takes one")
	}
	return cmp.Or(
		fieldErrorIf(strings.TrimSpace(e.VerifyToken) == "", "VerifyToken", "the meta scheme needs one: choose a random text, and give Meta the same"),
		fieldErrorIf(strings.ContainsAny(e.VerifyToken, "\r\n\ufeff"), "VerifyToken", "it contains a line break or a byte order mark"),
		fieldErrorIf(slices.Contains(e.Secrets, e.VerifyToken), "VerifyToken", "it travels in a URL, so it must not be one of the secrets"),
	)
}

func (e *endpoint) setKeys() *HookError {
	if e.rules.Method == nil {
		return fieldErrorIf(len(e.Secrets) > 0, "Secrets", "the %s scheme would not check them", e.Scheme)
	}
	for i, secret := range e.Secrets {
		key, err := e.rules.Method.Key(secret)
		switch {
		case strings.TrimSpace(secret) == "":
			err = errors.New("is empty")
		case strings.ContainsAny(secret, "\r\n\ufeff"):
			err = errors.New("contains a line break or a byte order mark")
		}
		if err != nil {
			return fieldError("Secrets", fmt.Errorf("secret %d %w", i+1, err))
		}
		e.keys = append(e.keys, key)
	}
	return fieldErrorIf(len(e.keys) == 0, "Secrets", "the %s scheme needs at least one", e.Scheme)
}

func (e *endpoint) setOmitted() *HookError {
	e.omitted = slices.Clone(credentialHeaders)
	for _, name := range e.OmitHeaders {
		if err := field.CheckHeaderName(name); err != nil {
			return fieldError("OmitHeaders", err)
		}
		e.omitted = append(e.omitted, http.CanonicalHeaderKey(name))
	}
	return nil
}

func (e *endpoint) setLocations() *HookError {
	topic := e.Topic
	if topic != "" && topic != disabled && !field.IsLocation(topic) {
		if err := (waybill.Message{Topic: topic}).Validate(); err != nil {
			return fieldError("Topic", err)
		}
		e.defaultTopic, topic = topic, disabled
	}
	return cmp.Or(
		fieldError("OnConflict", names.CheckConflictPolicy(e.OnConflict)),
		fieldError("ID", e.override(&e.rules.ID, e.ID)),
		fieldError("Key", e.override(&e.rules.Key, e.Key)),
		fieldError("Topic", e.override(&e.rules.Topic, topic)),
	)
}

func (e *endpoint) override(locations *field.Locations, setting string) (err error) {
	switch setting {
	case "":
	case disabled:
		*locations = nil
	default:
		*locations, err = field.Parse(setting)
		*locations = locations.OrInForm()
	}
	for _, location := range *locations {
		if slices.Contains(e.omitted, location.Header) {
			return fmt.Errorf("the %s header is never stored", location.Header)
		}
	}
	return err
}

func (e *endpoint) setReply() *HookError {
	reply := &e.Reply
	if *reply != (Reply{}) {
		e.rules.ReplyTo = nil
	}
	reply.Status = cmp.Or(reply.Status, http.StatusOK)
	if reply.Status != http.StatusNoContent {
		reply.Body = cmp.Or(reply.Body, e.rules.Reply)
	}
	if reply.ContentType == "" && reply.Body != "" {
		reply.ContentType = cmp.Or(e.rules.ReplyType, scheme.PlainText)
		if json.Valid([]byte(reply.Body)) {
			reply.ContentType = scheme.JSON
		}
	}
	return cmp.Or(
		fieldErrorIf(reply.Status/100 != 2, "Reply.Status", "%d must be between 200 and 299", reply.Status),
		fieldErrorIf(reply.Status == http.StatusNoContent && reply.Body != "", "Reply.Body", "a reply with status 204 has no body"),
		fieldErrorIf(strings.ContainsAny(reply.ContentType, "\r\n\x00"), "Reply.ContentType", "it must be one line of text"),
	)
}

func (e *endpoint) setLimits() *HookError {
	e.MaxBodyBytes = cmp.Or(e.MaxBodyBytes, tuning.DefaultBodyBytes)
	e.QuarantineCalls = cmp.Or(e.QuarantineCalls, tuning.DefaultQuarantineCalls)
	e.QuarantineBytes = cmp.Or(e.QuarantineBytes, tuning.DefaultQuarantineBytes)
	return cmp.Or(
		fieldErrorIf(e.MaxBodyBytes < 0 || e.MaxBodyBytes > waybill.MaxPayloadBytes,
			"MaxBodyBytes", "%d must be between 1 and %d (32 MiB)", e.MaxBodyBytes, waybill.MaxPayloadBytes),
		fieldErrorIf(e.QuarantineCalls < 0, "QuarantineCalls", "it must not be negative"),
		fieldErrorIf(e.QuarantineBytes < 0, "QuarantineBytes", "it must not be negative"),
	)
}
