package callback_test

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/waybill/waybill/callback"
	"github.com/waybill/waybill/console"
	"github.com/waybill/waybill/internal/display"
	"github.com/waybill/waybill/test/testenv"
)

// inChild reports whether this is the child process in which the test runs. In the parent, it
// runs that process, and skips the test if the system does not allow the attributes.
func inChild(t *testing.T, attributes *syscall.SysProcAttr, env ...string) bool {
	const variable = "WAYBILL_TEST_IN_CHILD"
	if os.Getenv(variable) != "" {
		return true
	}
	self, err := os.Executable()
	must(t, err)
	cmd := exec.CommandContext(t.Context(), self, "-test.v", "-test.timeout=3m", "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.SysProcAttr = append(append(os.Environ(), variable+"=1"), env...), attributes
	output, err := cmd.CombinedOutput()
	switch {
	case cmd.Process == nil && attributes != nil, err == nil && bytes.Contains(output, []byte("--- SKIP")):
		t.Skipf("not allowed on this system: %v\n%s", err, output)
	case err != nil || !bytes.Contains(output, []byte("--- PASS")):
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

// mountSmallDisk must be called in a private mount namespace.
func mountSmallDisk(t *testing.T, size string) string {
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+size); err != nil {
		t.Skipf("cannot mount a tmpfs: %v", err)
	}
	t.Cleanup(func() { must(t, syscall.Unmount(dir, 0)) })
	return dir
}

func largeBody(n int) string { return fmt.Sprint(n, strings.Repeat("x", 20_000)) }

// fillSpool sends calls until one is refused, and returns those that were accepted.
func fillSpool(t *testing.T, handler http.Handler) (accepted []string) {
	for n := range 2000 {
		if status := (call{body: largeBody(n)}).to(handler).Code; status != http.StatusOK {
			equal(t, "status", []int{status}, []int{http.StatusServiceUnavailable})
			return accepted
		}
		accepted = append(accepted, largeBody(n))
	}
	t.Fatal("the disk did not fill")
	return nil
}

func TestSpoolOnAFullDiskDrainsAndWorksAgain(t *testing.T) {
	if !inChild(t, &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}) {
		return
	}
	for _, c := range []struct {
		size    string
		restart bool
	}{{"24m", false}, {"4m", false}, {"4m", true}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			disk, db, store := mountSmallDisk(t, c.size), newSQLite(t), &switchableStore{}
			dir := filepath.Join(disk, "spool")
			handler := newHandler(t, store, openHook, callback.Spool(dir))
			accepted := fillSpool(t, handler)
			if c.restart {
				must(t, handler.Close())
			}
			if os.WriteFile(filepath.Join(disk, "another program's log"), make([]byte, 1<<20), 0o600) == nil {
				t.Fatal("the disk is not full")
			}
			if findings := display.CheckSpoolDisk(dir); len(findings) != 1 || !strings.Contains(findings[0].Cause, dir) {
				t.Errorf("the doctor finds %+v", findings)
			}
			pages, err := console.New(store, console.LoopbackOnly(), console.Spool(dir))
			must(t, err)
			page, request := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "http://localhost/", nil)
			request.RemoteAddr = "127.0.0.1:1"
			if pages.ServeHTTP(page, request); !strings.Contains(page.Body.String(), "is full") {
				t.Errorf("the console says %s", page.Body)
			}
			if c.restart {
				handler = newHandler(t, store, openHook, callback.Spool(dir))
			}

			store.use(db)
			call{body: largeBody(-1)}.expect(t, handler, http.StatusOK)
			waitForEmptySpool(t, dir)
			equal(t, "stored", db.bodies(t), append(accepted, largeBody(-1)))

			testenv.Eventually(t, "the space is free again", func() bool {
				var fs syscall.Statfs_t
				return syscall.Statfs(disk, &fs) == nil && fs.Bavail > fs.Blocks/2
			})
			equal(t, "findings", display.CheckSpoolDisk(dir), nil)
			store.use(&switchableStore{})
			call{body: largeBody(-2)}.expect(t, handler, http.StatusOK)
			equal(t, "spooled in the next outage", []int64{inspect(t, dir).Calls}, []int64{1})
		})
	}
}

func TestSpoolThatCannotBeWrittenDrainsOnce(t *testing.T) {
	const databaseVariable = "WAYBILL_TEST_PARENT_DATABASE"
	address := os.Getenv(databaseVariable)
	if address == "" {
		address = testenv.Postgres(t)
	}
	if !inChild(t, nil, databaseVariable+"="+address) {
		return
	}
	db, dir, store := newDatabase(t, address), t.TempDir(), &switchableStore{}
	handler := newHandler(t, store, openHook, callback.Spool(dir))
	accepted := numbered(510) // More than one page.
	for _, body := range accepted {
		call{body: body}.expect(t, handler, http.StatusOK)
	}
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	restore := func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }
	defer restore()
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Max: limit.Max}))
	expectRetryLater(t, call{body: "refused"}, handler)

	store.use(db)
	call{body: "new"}.expect(t, handler, http.StatusOK)
	waitForEmptySpool(t, dir)
	equal(t, "stored", db.bodies(t), append(accepted, "new"))
	must(t, handler.Close())

	// This database has no receipts, so it would store any call that was sent again.
	restore()
	other := newSQLite(t)
	call{body: "after a restart"}.expect(t, newHandler(t, other, openHook, callback.Spool(dir)), http.StatusOK)
	waitForEmptySpool(t, dir)
	equal(t, "stored", other.bodies(t), []string{"after a restart"})
}
