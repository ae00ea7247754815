// Package pages renders the console's HTML. Every page is one step below the root, so
// that the same relative links work on all of them and under any prefix.
package pages

import (
	"context"
	"io"
	"net/http"

	"github.com/waybill/waybill/admin"
	"github.com/waybill/waybill/console/internal/access"
	"github.com/waybill/waybill/console/internal/backend"
	"github.com/waybill/waybill/console/internal/form"
)

var routes = map[string]func(*visit) error{
	"GET /{$}":        (*visit).overview,
	"GET /route":      (*visit).route,
	"GET /find":       (*visit).find,
	"GET /messages":   (*visit).messages,
	"GET /message":    (*visit).message,
	"GET /payload":    (*visit).payload,
	"GET /key":        (*visit).key,
	"GET /failures":   (*visit).failures,
	"GET /confirm":    (*visit).confirm,
	"GET /replay":     (*visit).replay,
	"GET /operation":  (*visit).operation,
	"GET /audit":      (*visit).audit,
	"GET /quarantine": (*visit).quarantine,
	"GET /arrival":    (*visit).arrival,
	"POST /start":     (*visit).start,
	"POST /stop":      (*visit).stop,
	"POST /pause":     (*visit).pause,
	"POST /resume":    (*visit).resume,
	"POST /cancel":    (*visit).cancel,
	"POST /reverify":  (*visit).reverify,
	"POST /drop":      (*visit).drop,
}

// New returns the handler of every page and asset.
func New(b *backend.Backend, gate access.Gate) http.Handler {
	mux := http.NewServeMux()
	for pattern, serve := range routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			v := &visit{w: w, r: r, backend: b, gate: gate, query: form.Parse(r.URL.RawQuery)}
			if err := v.admit(serve); err != nil {
				v.fail(err)
			}
		})
	}
	mux.HandleFunc("GET /assets/{name}", serveAsset)
	if gate.Sessions != nil {
		mux.Handle("POST /sign-in", signing(gate, (*visit).signIn))
		mux.Handle("POST /sign-out", signing(gate, (*visit).signOut))
	}
	return mux
}

// visit is one request for a page.
type visit struct {
	w       http.ResponseWriter
	r       *http.Request
	backend *backend.Backend
	gate    access.Gate
	user    access.User
	// query says what to act on. A form's body holds only what was typed, because
	// browsers change the line breaks in it, and an id may have some.
	query, body *form.Form
}

func (v *visit) admit(serve func(*visit) error) error {
	var refusal *access.RefusalError
	if v.user, refusal = v.gate.Admit(v.w, v.r); refusal != nil {
		return refusal
	}
	if err := v.readBody(); err != nil {
		return err
	}
	return serve(v)
}

func (v *visit) readBody() error {
	text, err := io.ReadAll(v.r.Body)
	if err != nil {
		return err
	}
	v.body = form.Parse(string(text))
	return v.body.Err()
}

// redirect leaves the address relative, which [http.Redirect] would not.
func (v *visit) redirect(to string) error {
	v.w.Header().Set("Location", "./"+to)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

func (v *visit) by() admin.By { return admin.By{Actor: v.user.Actor, Reason: v.body.Text("reason")} }

func read[T any](v *visit, ask func(context.Context, *admin.Admin) (T, error)) (none T, _ error) {
	if err := v.query.Err(); err != nil {
		return none, err
	}
	return backend.Read(v.r.Context(), v.backend, ask)
}

// change acts, and then sends the browser to the page that act names.
func (v *visit) change(act func(context.Context, *admin.Admin) (next string, err error)) error {
	if err := v.query.Done(); err != nil {
		return err
	}
	next, err := backend.Change(v.r, v.backend, v.user, act)
	if err != nil {
		return err
	}
	return v.redirect(next)
}
