package pages

import (
	"net/http"
	"strings"

	"github.com/waybill/waybill/console/internal/access"
	"github.com/waybill/waybill/console/internal/form"
)

type signInView struct {
	frame
	Name, Next string
	Wrong      bool
}

// signing serves the two forms that need no session.
func signing(gate access.Gate, serve func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{w: w, r: r, gate: gate, query: form.Parse(r.URL.RawQuery)}
		if refusal := access.SameOrigin(r); refusal != nil {
			v.fail(refusal)
		} else if err := serve(v); err != nil {
			v.fail(err)
		}
	}
}

func (v *visit) askToSignIn(view signInView) error {
	view.Title = "Sign in"
	return render(v, http.StatusUnauthorized, "signin", view)
}

// here is the page to come back to after signing in.
func (v *visit) here() string {
	if v.r.Method != http.MethodGet {
		return ""
	}
	return strings.TrimPrefix(v.r.URL.RequestURI(), "/")
}

func (v *visit) signIn() error {
	if err := v.readBody(); err != nil {
		return err
	}
	name, next := v.body.Text("name"), v.query.Text("next")
	if page, _, _ := strings.Cut(next, "?"); routes["GET /"+page] == nil {
		next = ""
	}
	if !v.gate.Sessions.Begin(v.w, v.r, name, v.body.Text("token")) {
		return v.askToSignIn(signInView{Name: name, Next: next, Wrong: true})
	}
	return v.redirect(next)
}

func (v *visit) signOut() error {
	v.gate.Sessions.End(v.w, v.r)
	return v.redirect("")
}
