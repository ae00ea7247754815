package callback_test

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/waybill/waybill/callback"
)

func TestGenericHMACFollowsItsDescription(t *testing.T) {
	db, now := newSQLite(t), time.Now()
	stamp := strconv.FormatInt(now.Unix(), 10)
	plain := callback.Hook{Scheme: callback.HMAC, Secrets: []string{"key"}, Signature: callback.Signature{Header: "x-sig"}}
	call{body: "b", headers: []string{"X-Sig", fmt.Sprintf("%X", mac(sha256.New, "key", "b"))}}.expect(t, newHandler(t, db, plain), http.StatusOK)

	hook := callback.Hook{Scheme: "HMAC", Secrets: []string{"6b6579"}, Tolerance: time.Hour, Signature: callback.Signature{
		Header: "X-Sig", Prefix: "s=", Algorithm: "SHA512", Encoding: "base64", SecretEncoding: "hex",
		TimestampHeader: "X-Time", Signed: "{header.X-Nonce}|{timestamp}|{body}|end",
	}}
	signature := "s=" + base64.StdEncoding.EncodeToString(mac(sha512.New, "key", "n1|"+stamp+"|b|end"))
	with := func(nonce string) call {
		return call{body: "b", headers: []string{"X-Sig", signature, "X-Time", stamp, "X-Nonce", nonce}}
	}
	handler := newHandler(t, db, hook, callback.At(now.Add(59*time.Minute)))
	with("n1").expect(t, handler, http.StatusOK)
	with("n2").expect(t, handler, http.StatusUnauthorized)
	with("n1").expect(t, newHandler(t, db, hook, callback.At(now.Add(61*time.Minute))), http.StatusUnauthorized)
}

func TestSiftAcceptsSHA1OnlyUnderItsOwnPrefix(t *testing.T) {
	handler := newHandler(t, newSQLite(t), callback.Hook{Scheme: callback.Sift, Secrets: []string{"key"}})
	for prefix, status := range map[string]int{"sha1=": 200, "sha256=": 401} {
		signature := fmt.Sprintf("%s%x", prefix, mac(sha1.New, "key", "b"))
		call{body: "b", headers: []string{"X-Sift-Science-Signature", signature}}.expect(t, handler, status)
	}
}

func TestSlackChallengeIsEchoedOnlyWhenSigned(t *testing.T) {
	db := newSQLite(t)
	handler := newHandler(t, db, callback.Hook{Scheme: callback.Slack, Secrets: []string{"right"}})
	slack := func(secret, body string) call {
		stamp := strconv.FormatInt(time.Now().Unix(), 10)
		signature := fmt.Sprintf("v0=%x", mac(sha256.New, secret, "v0:"+stamp+":"+body))
		return call{body: body, headers: []string{"X-Slack-Request-Timestamp", stamp, "X-Slack-Signature", signature}}
	}
	const challenge = `{"type": "url_verification", "challenge": "<b>3eZ"}`
	reply := slack("right", challenge).expect(t, handler, http.StatusOK)
	equal(t, "reply", []string{reply.Body.String(), reply.Header().Get("Content-Type")}, []string{"<b>3eZ", "text/plain; charset=utf-8"})
	if reply := slack("wrong", challenge).expect(t, handler, http.StatusUnauthorized); strings.Contains(reply.Body.String(), "3eZ") {
		t.Error("a forged challenge was echoed")
	}
	for range 2 {
		event := `{"type": "event_callback", "event_id": "Ev1", "challenge": "no", "event": {"type": "message"}}`
		if reply := slack("right", event).expect(t, handler, http.StatusOK); reply.Body.Len() > 0 {
			t.Errorf("an event was answered with %q", reply.Body)
		}
	}
	equal(t, "topics", db.column(t, "topic"), []string{"url_verification", "message"})
}

func authorized(value string) call {
	return call{body: value, headers: []string{"Authorization", value}}
}

func basic(credential string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(credential))
}

func TestBasicAndBearerNeedOneOfTheSecrets(t *testing.T) {
	db := newSQLite(t)
	handler := newHandler(t, db, callback.Hook{Scheme: callback.Basic, Secrets: []string{"shop:old", "shop:n:ew"}})
	for value, status := range map[string]int{
		basic("shop:old"): 200, basic("shop:n:ew"): 200, basic("shop:ol"): 401, basic("other:old"): 401, "Bearer shop:old": 401, "": 401,
	} {
		reply := authorized(value).expect(t, handler, status)
		if asks := reply.Header().Get("WWW-Authenticate") == `Basic realm="vendor"`; asks != (status == 401) {
			t.Errorf("%q was answered with the headers %v", value, reply.Header())
		}
	}
	handler = newHandler(t, db, callback.Hook{Scheme: callback.Bearer, Secrets: []string{"token"}})
	for value, status := range map[string]int{"Bearer token": 200, "bearer  token": 200, "Bearer Token": 401, "token": 401, "Bearer ": 401} {
		authorized(value).expect(t, handler, status)
	}
}

func TestCustomVerifierSeesCredentialsAndItsPanicLosesNothing(t *testing.T) {
	db := newSQLite(t)
	handler := newHandler(t, db, callback.Hook{Scheme: callback.Custom, Verify: func(_ context.Context, c callback.Call) error {
		switch {
		case string(c.Body) == "panic":
			panic("a bug")
		case string(c.Body) == "silent":
			return errors.New("")
		case c.Header.Get("Authorization") != "open":
			return errors.New("\x00\nclosed")
		}
		return nil
	}})
	authorized("open").expect(t, handler, http.StatusOK)
	for _, value := range []string{"shut", "panic", "silent"} {
		authorized(value).expect(t, handler, http.StatusUnauthorized)
	}
	equal(t, "stored", db.bodies(t), []string{"open"})
	equal(t, "reasons", db.reasons(t), []string{"  closed", "the verifier panicked: a bug", "the verifier refused the call"})
}

func TestReplyIsConfigurableAndTheSameForADuplicate(t *testing.T) {
	db := newSQLite(t)
	for reply, want := range map[callback.Reply][]string{
		{}:                                       {"200", "", ""},
		{Status: 204}:                            {"204", "", ""},
		{Status: 202, Body: `{"ok":true}`}:       {"202", `{"ok":true}`, "application/json"},
		{Body: "<ok/>", ContentType: "text/xml"}: {"200", "<ok/>", "text/xml"},
	} {
		got := call{body: `{"id": 1}`}.to(newHandler(t, db, callback.Hook{Scheme: callback.None, ID: "body.id", Reply: reply}))
		equal(t, "reply", []string{strconv.Itoa(got.Code), got.Body.String(), got.Header().Get("Content-Type")}, want)
	}
	equal(t, "ids", db.column(t, "id"), []string{"1"})
}
