package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/test/testenv"
)

// tenantServer is a server on which a test creates and drops empty tenants, whose names start with prefix.
type tenantServer struct {
	url, prefix  string
	create, drop func(name string)
}

var tenantServers = map[string]func(*testing.T) tenantServer{
	"postgres": func(t *testing.T) tenantServer {
		d := deployment{t: t, db: testenv.Postgres(t)}
		return tenantServer{
			url: d.db, prefix: "tenant_",
			create: func(name string) { d.psql("CREATE SCHEMA " + name) },
			drop:   func(name string) { d.psql("DROP SCHEMA " + name + " CASCADE") },
		}
	},
	"mysql": func(t *testing.T) tenantServer {
		address := testenv.MySQL(t)
		db, err := testenv.OpenMySQL(address)
		must(t, err)
		t.Cleanup(func() { _ = db.Close() })
		parsed, err := url.Parse(address)
		must(t, err)
		prefix := strings.TrimPrefix(parsed.Path, "/") + "_"
		parsed.Path = ""
		run := func(statement string) {
			_, err := db.Exec(statement)
			must(t, err)
		}
		drop := func(name string) { run("DROP DATABASE IF EXISTS " + name) }
		return tenantServer{url: parsed.String(), prefix: prefix, drop: drop, create: func(name string) {
			run("CREATE DATABASE " + name)
			t.Cleanup(func() { drop(name) })
		}}
	},
	"sqlite": func(t *testing.T) tenantServer {
		dir := t.TempDir()
		return tenantServer{
			url: "sqlite:" + dir, prefix: "tenant_",
			create: func(name string) { must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600)) },
			drop:   func(name string) { must(t, os.Remove(filepath.Join(dir, name))) },
		}
	},
}

// tenantRelay is `waybill run` on a config file, which prints every message.
type tenantRelay struct {
	*testenv.Process
	t             *testing.T
	config, admin string
}

func newTenantRelay(t *testing.T) *tenantRelay {
	return &tenantRelay{t: t, config: filepath.Join(t.TempDir(), "waybill.yaml"), admin: testenv.FreeAddr(t)}
}

func (r *tenantRelay) configure(lines ...string) {
	must(r.t, os.WriteFile(r.config, []byte(strings.Join(lines, "\n")), 0o600))
}

func (r *tenantRelay) waybill(args ...string) string {
	r.t.Helper()
	return output(r.t, exec.Command(binary, append(args, "--config", r.config)...))
}

func (r *tenantRelay) start() {
	r.Process = testenv.Start(r.t, exec.Command(binary, "run", "--config", r.config, "--admin", r.admin))
	r.t.Cleanup(func() {
		if r.t.Failed() {
			r.t.Logf("the relay's log:\n%s\nits output:\n%s", r.Stderr(), r.Stdout())
		}
	})
	testenv.Eventually(r.t, "the relay is ready", func() bool { return strings.HasPrefix(r.get("readyz"), "ok") })
}

// reload waits for the log to have the outcome once more.
func (r *tenantRelay) reload(outcome string) {
	r.t.Helper()
	before := strings.Count(r.Stderr(), outcome)
	r.Signal(syscall.SIGHUP)
	testenv.Eventually(r.t, "the log says "+outcome, func() bool { return strings.Count(r.Stderr(), outcome) > before })
}

func (r *tenantRelay) get(page string) string {
	response, err := http.Get("http://" + r.admin + "/" + page)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // The callers check what has arrived.
	return string(body)
}

// awaitList takes the console's whole list, each tenant as "NAME HEALTH".
func (r *tenantRelay) awaitList(want ...string) {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprintf("the console lists %q", want), func() bool {
		var tenants []display.TenantSummary
		must(r.t, json.Unmarshal([]byte(r.get("api/v1/tenants")), &tenants))
		return slices.EqualFunc(tenants, want, func(s display.TenantSummary, want string) bool { return s.Name+" "+string(s.Health) == want })
	})
}

// delivers sends a message in a tenant, and waits until it is printed with the tenant's name.
func (r *tenantRelay) delivers(tenant, topic string) {
	r.t.Helper()
	id := r.waybill("send", "--tenant", tenant, topic)
	testenv.Eventually(r.t, "the message of "+tenant+" is delivered", func() bool {
		return slices.ContainsFunc(strings.Split(r.Stdout(), "\n"), func(line string) bool {
			return strings.Contains(line, id) && strings.Contains(line, `"waybill-tenant":"`+tenant+`"`)
		})
	})
}

const printOrders = `routes: {orders: {topics: order.*, to: "stdout:", from: oldest}}`

func TestTenantsComeAndGoByTheirPattern(t *testing.T) {
	t.Parallel()
	for kind, newServer := range tenantServers {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			server, r := newServer(t), newTenantRelay(t)
			early, late := server.prefix+"early", server.prefix+"late"
			r.configure(fmt.Sprintf("db: %q", server.url), "schemas: "+server.prefix+"*", printOrders)
			server.create(early)
			r.waybill("migrate")
			server.create(late)

			r.start()
			r.delivers(early, "order.placed")
			r.awaitList(late+" failing", early+" healthy")
			doctor := testenv.Start(t, exec.Command(binary, "doctor", "--config", r.config))
			if doctor.Wait(t) != 1 || !strings.Contains(doctor.Stdout(), "PROBLEM (schema) in "+late+"\n") {
				t.Errorf("the doctor missed the unmigrated tenant:\n%s", doctor.Stdout())
			}

			r.waybill("migrate")
			r.delivers(late, "order.placed")
			server.drop(early)
			r.awaitList(late + " healthy")
			if status := r.waybill("status"); !strings.Contains(status, "1 tenant: 1 healthy") {
				t.Errorf("status printed:\n%s", status)
			}
			terminate(t, r.Process)
		})
	}
}

func TestAReloadChangesShardsAndRoutes(t *testing.T) {
	t.Parallel()
	r := newTenantRelay(t)
	eu, us := `  - {url: "sqlite:eu.db", name: eu}`, `  - {url: "sqlite:us.db", name: us}`
	down := `  - {url: "postgres://app:` + secret + `@` + testenv.FreeAddr(t) + `/shop", name: down, schemas: "t*"}`
	r.configure("databases:", eu, us)
	r.waybill("migrate")
	r.configure("databases:", eu, down, printOrders)
	r.start()
	r.delivers("eu", "order.placed")
	r.awaitList("down.t* failing", "eu healthy")
	shown := r.get("") + r.get("tenants/down.t*/") + r.get("metrics")

	r.configure("databases:", us, `routes: {orders: {topics: user.*, to: "stdout:"}}`, "grace: 1s")
	r.reload("nothing has changed")
	r.configure("db: sqlite:eu.db", printOrders)
	r.reload("nothing has changed")
	r.awaitList("down.t* failing", "eu healthy")

	r.configure("databases:", us, `routes: {orders: {topics: order.*, to: "stdout:", from: oldest}, users: {topics: user.*, to: "stdout:", from: oldest}}`)
	r.reload("reloaded the config file")
	r.delivers("us", "user.created")
	r.awaitList("us healthy")
	terminate(t, r.Process)
	if shown += r.Stderr(); strings.Contains(shown, secret) || !strings.Contains(shown, "waybill_tenants") {
		t.Errorf("the pages, the metrics and the log have the password, or no metric of tenants:\n%s", shown)
	}
}

func TestAListedTenantHasItsOwnNameEvenIfAPatternMatchesIt(t *testing.T) {
	t.Parallel()
	server, r := tenantServers["postgres"](t), newTenantRelay(t)
	server.create("tenant_big")
	server.create("tenant_small")
	r.configure("databases:", fmt.Sprintf(`  - {url: %q, name: eu, schemas: "tenant_*"}`, server.url),
		fmt.Sprintf(`  - {url: %q, name: bigcorp, schema: tenant_big}`, server.url), printOrders)
	r.waybill("migrate")
	r.start()
	r.delivers("bigcorp", "order.placed")
	r.awaitList("bigcorp healthy", "eu.tenant_small healthy")
}
