package pages

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/waybill/waybill/console/internal/access"
	"github.com/waybill/waybill/console/internal/backend"
	"github.com/waybill/waybill/internal/display"
)

//go:embed templates assets
var files embed.FS

// templates holds each page, by name, together with the layout and the shared parts.
var templates = sync.OnceValue(func() map[string]*template.Template {
	base := template.Must(template.New("").Funcs(functions).ParseFS(files, "templates/shared/*.html"))
	names, _ := fs.Glob(files, "templates/*.html") // The pattern is valid.
	all := map[string]*template.Template{}
	for _, name := range names {
		all[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(base.Clone()).ParseFS(files, name))
	}
	return all
})

// frame is what the layout shows around a page.
type frame struct {
	access.User
	// Tab is the part of the navigation that the page belongs to.
	Tab, Title string
	// Live asks the script to keep the page up to date.
	Live       bool
	CanSignOut bool
	// Root leads from the requested address to the console's root. It is empty except on the
	// page for an unknown address.
	Root string
	// Tenant is the one that the page is about, if any. IsTenantList is set on the pages above all tenants.
	Tenant       string
	IsTenantList bool
	// Address is that of the page with its times resolved, if it has any.
	Address string
	// Snapshot is zero on a page that reports an error.
	Snapshot backend.Snapshot
}

func (p *pageRequest) frame(tab, title string) (frame, error) {
	f := p.bareFrame(title)
	if values := p.query.Resolved(); values.Get("since")+values.Get("until") != "" {
		f.Address = strings.TrimPrefix(p.r.URL.Path, "/") + "?" + values.Encode()
	}
	snapshot, err := p.backend.Snapshot(p.r.Context())
	f.Tab, f.Snapshot = tab, snapshot
	return f, err
}

// bareFrame is a frame that needs no database.
func (p *pageRequest) bareFrame(title string) frame {
	root := strings.Repeat("../", strings.Count(p.r.URL.Path, "/")-1)
	return frame{
		User: p.user, Title: title, CanSignOut: p.gate.Sessions != nil, Root: root,
		Tenant: p.backend.Tenant, IsTenantList: p.backend.IsTenantList(),
	}
}

// Home leads from the requested address to the list of tenants, or else to the console's root.
func (f frame) Home() string {
	if f.Tenant != "" {
		return f.Root + "../../"
	}
	return f.Root
}

// Age is how old the snapshot is, in milliseconds.
func (f frame) Age() int64 {
	if f.Snapshot.At.IsZero() {
		return 0
	}
	return time.Since(f.Snapshot.At).Milliseconds()
}

// Dead counts the dead messages of every route, except those of customers' endpoints.
func (f frame) Dead() (total int64) {
	for _, route := range f.Snapshot.Routes {
		if !route.ToEndpoints {
			total += route.Dead
		}
	}
	return total
}

func render[View any](p *pageRequest, status int, name string, view View) error {
	var page bytes.Buffer
	if err := templates()[name].ExecuteTemplate(&page, "layout", view); err != nil {
		return err
	}
	p.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	p.w.WriteHeader(status)
	_, _ = page.WriteTo(p.w) // An error means that the client has disconnected.
	return nil
}

type errorView struct {
	frame
	Text string
	// ActionInDoubt means that the database failed during a change, which may have been committed.
	ActionInDoubt bool
}

var errorTitles = map[int]string{
	http.StatusForbidden:          "Not allowed",
	http.StatusTooManyRequests:    "Too many attempts",
	http.StatusNotFound:           "Not found",
	http.StatusServiceUnavailable: "The database is not responding",
}

func (p *pageRequest) fail(err error) {
	status, text := backend.ErrorResponse(err)
	if status == http.StatusUnauthorized {
		err = p.askToSignIn(status, signInView{Next: p.returnPath(), ActionLost: p.r.Method == http.MethodPost})
	} else {
		if status == http.StatusServiceUnavailable {
			// The spool matters most while the database is down, when the doctor's page cannot be shown.
			for _, f := range display.CheckSpoolDisk(p.backend.SpoolDir) {
				text += ". " + f.Cause + " " + f.Advice
			}
		}
		view := errorView{frame: p.bareFrame("The request failed"), Text: text}
		if title, known := errorTitles[status]; known {
			view.Title = title
		}
		view.Live = status == http.StatusServiceUnavailable && p.r.Method == http.MethodGet
		view.ActionInDoubt = status == http.StatusServiceUnavailable && p.r.Method == http.MethodPost
		err = render(p, status, "error", view)
	}
	if err != nil {
		http.Error(p.w, text, status)
	}
}

// inputError returns the status and message for an error in the user's input, which the
// form then shows. Any other error is returned unchanged.
func inputError(err error) (status int, text string, _ error) {
	if err == nil {
		return http.StatusOK, "", nil
	}
	if status, text = backend.ErrorResponse(err); status == http.StatusServiceUnavailable {
		return 0, "", err
	}
	return status, text, nil
}

var assetTypes = map[string]string{".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml"}

// serveAsset needs no authentication, because the sign-in page needs the assets too.
func serveAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	content, err := files.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	if r.URL.RawQuery == assetVersion() {
		w.Header().Set("Cache-Control", "max-age=31536000, immutable")
	}
	w.Header().Set("Content-Type", assetTypes[path.Ext(name)])
	_, _ = w.Write(content) // An error means that the client has disconnected.
}

// assetVersion changes with any asset, so browsers may cache them indefinitely.
var assetVersion = sync.OnceValue(func() string {
	digest := sha256.New()
	names, _ := fs.Glob(files, "assets/*") // The pattern is valid.
	for _, name := range names {
		content, _ := files.ReadFile(name) // It has just been listed.
		digest.Write(content)
	}
	return fmt.Sprintf("%.6x", digest.Sum(nil))
})
