package rabbittest

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/waybill/waybill/test/brokertest"
	"github.com/waybill/waybill/test/storetest"
	"github.com/waybill/waybill/test/testenv"
)

const (
	// MaxMessageBytes is the node's max_message_size.
	MaxMessageBytes = 1 << 20
	// Password is that of the users "waybill", who may do anything, and "limited", who
	// may publish to amq.topic only with routing keys that begin with "allowed".
	Password = "s3cret-word"

	// debianScript is the real program. The one on Debian's PATH runs the system's node.
	debianScript = "/usr/lib/rabbitmq/bin/rabbitmq-server"
	// erlangFlags keep the node on loopback, and stop idle schedulers from spinning.
	erlangFlags = "+S 2:2 +sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1}"
)

const configTemplate = `[{rabbit, [
  {tcp_listeners, [{"127.0.0.1", %s}]},
  {ssl_listeners, [{"127.0.0.1", %s}]},
  {ssl_options, [{cacertfile, %q}, {certfile, %q}, {keyfile, %q}, {verify, verify_peer}, {fail_if_no_peer_cert, false}]},
  {auth_mechanisms, ['PLAIN', 'EXTERNAL']},
  {ssl_cert_login_from, common_name},
  {max_message_size, %d},
  {load_definitions, %q}
]}].`

const definitions = `{
  "vhosts": [{"name": "/"}],
  "users": [
    {"name": "waybill", "password": "` + Password + `", "tags": ""},
    {"name": "limited", "password": "` + Password + `", "tags": ""},
    {"name": "` + brokertest.ClientName + `", "password_hash": "", "tags": ""}
  ],
  "permissions": [
    {"user": "waybill", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"},
    {"user": "limited", "vhost": "/", "configure": "", "write": "^amq.topic$", "read": ""},
    {"user": "` + brokertest.ClientName + `", "vhost": "/", "configure": "", "write": ".*", "read": ".*"}
  ],
  "topic_permissions": [{"user": "limited", "vhost": "/", "exchange": "amq.topic", "write": "^allowed", "read": ""}]
}`

// Node is a RabbitMQ server with an Erlang port mapper of its own.
type Node struct {
	// Addr and TLSAddr are its hosts and ports, which a restart keeps.
	Addr, TLSAddr string
	Certificates  brokertest.Certificates

	script, dir string
	env         []string
	process     *testenv.Process
	shell       io.Writer
	onRemoval   func(func())
}

// Start starts a node that is removed when the test ends.
func Start(tb testing.TB) *Node {
	tb.Helper()
	return newNode(tb, tb.Cleanup)
}

// removedWithNode postpones a test's clean-ups until its node is removed.
type removedWithNode struct {
	testing.TB
	node *Node
}

func (r removedWithNode) Cleanup(cleanup func()) { r.node.onRemoval(cleanup) }

func newNode(tb testing.TB, onRemoval func(func())) *Node {
	tb.Helper()
	n := &Node{script: testenv.Program(tb, "rabbitmq-server"), Addr: testenv.FreeAddr(tb), TLSAddr: testenv.FreeAddr(tb), onRemoval: onRemoval}
	if _, err := os.Stat(debianScript); err == nil && n.script == "/usr/sbin/rabbitmq-server" {
		n.script = debianScript
	}
	dir, err := os.MkdirTemp("", "waybill-test-") //nolint:usetesting // It outlives the test.
	storetest.Must(tb, err)
	onRemoval(func() { _ = os.RemoveAll(dir) })
	n.dir, n.Certificates = dir, brokertest.NewCertificates(tb, dir)
	write := func(name, content string) string {
		path := filepath.Join(dir, name)
		storetest.Must(tb, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	config := fmt.Sprintf(configTemplate, port(n.Addr), port(n.TLSAddr),
		n.Certificates.CA, n.Certificates.ServerCert, n.Certificates.ServerKey, MaxMessageBytes, write("definitions.json", definitions))
	mapperAddr := testenv.FreeAddr(tb)
	n.env = []string{
		// The script runs the first erl that it finds, which must be the one installed with it.
		"PATH=" + filepath.Dir(n.script) + string(filepath.ListSeparator) + os.Getenv("PATH"), "HOME=" + dir, "LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + port(mapperAddr), "ERL_AFLAGS=" + erlangFlags,
		"RABBITMQ_NODENAME=waybill@localhost",
		"RABBITMQ_DIST_PORT=" + port(testenv.FreeAddr(tb)),
		"RABBITMQ_SERVER_ERL_ARGS=+P 65536", // in place of defaults that pin schedulers to cores
		"RABBITMQ_CONF_ENV_FILE=" + filepath.Join(dir, "absent"),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + filepath.Join(dir, "absent.config"),
		"RABBITMQ_CONFIG_FILE=" + write("rabbitmq.config", config),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + write("plugins", "[rabbitmq_auth_mechanism_ssl]."),
		"RABBITMQ_MNESIA_BASE=" + dir, "RABBITMQ_LOG_BASE=" + dir, "RABBITMQ_LOGS=-",
		// The script then becomes the server, with an Erlang shell on standard input.
		"RABBITMQ_ALLOW_INPUT=1",
	}
	testenv.Start(removedWithNode{tb, n}, n.command(testenv.Program(tb, "epmd")))
	testenv.Eventually(tb, "the port mapper listens", func() bool {
		conn, err := net.Dial("tcp", mapperAddr)
		return err == nil && conn.Close() == nil
	})
	n.Restart(tb)
	return n
}

// URL returns the URL of the user "waybill".
func (n *Node) URL() string { return "amqp://waybill:" + Password + "@" + n.Addr }

// Crash kills the node. No other test may be using it.
func (n *Node) Crash(tb testing.TB) {
	n.process.Signal(syscall.SIGKILL)
	n.process.Wait(tb)
}

// Restart starts the node unless it is running.
func (n *Node) Restart(tb testing.TB) {
	tb.Helper()
	if n.process != nil && !n.process.Exited() {
		return
	}
	cmd := n.command(n.script)
	shell, err := cmd.StdinPipe()
	storetest.Must(tb, err)
	n.process, n.shell = testenv.Start(removedWithNode{tb, n}, cmd), shell
	process := n.process
	tb.Cleanup(func() {
		if log := process.Stdout(); tb.Failed() {
			tb.Logf("the end of RabbitMQ's log:\n%s", log[max(len(log)-8000, 0):])
		}
	})
	// A boot is much work, so on a loaded machine it gets as long as it makes progress.
	for log := ""; !strings.Contains(log, "Server startup complete"); log = n.process.Stdout() {
		testenv.Eventually(tb, "RabbitMQ goes on starting", func() bool { return n.process.Exited() || len(n.process.Stdout()) > len(log) })
		if n.process.Exited() {
			tb.Fatalf("RabbitMQ did not start:\n%s%s", n.process.Stdout(), n.process.Stderr())
		}
	}
}

// SetMemoryAlarm makes the node block all publishers, or unblocks them.
func (n *Node) SetMemoryAlarm(tb testing.TB, on bool) {
	tb.Helper()
	watermark, logged := "0.4", "memory resource limit alarm cleared"
	if on {
		watermark, logged = "0", "memory resource limit alarm set"
	}
	n.evaluate(tb, "vm_memory_monitor:set_vm_memory_high_watermark("+watermark+")", logged)
}

// Stall keeps a quorum queue from answering, as it is while it recovers, until resume is called.
func (n *Node) Stall(tb testing.TB, queue string) (resume func()) {
	tb.Helper()
	n.evaluate(tb, "{stalled, sys:suspend('%2F_"+queue+"')}", "{stalled,ok}")
	return func() { n.evaluate(tb, "{resumed, sys:resume('%2F_"+queue+"')}", "{resumed,ok}") }
}

// SaveDeclarations writes out what the node otherwise saves a moment after a queue is
// declared. A crash before then leaves a quorum queue that never recovers.
func (n *Node) SaveDeclarations(tb testing.TB) {
	tb.Helper()
	// From version 4.2 a node has Khepri in place of Mnesia, and that saves before it answers.
	n.evaluate(tb, "[dets:sync(T) || T <- dets:all()], {saved, case mnesia:system_info(is_running) of yes -> mnesia:sync_log(); no -> ok end}", "{saved,ok}")
}

// evaluate types an expression into the node's shell, and waits for some output.
func (n *Node) evaluate(tb testing.TB, expression, output string) {
	tb.Helper()
	before := strings.Count(n.process.Stdout(), output)
	_, err := fmt.Fprintln(n.shell, expression+".")
	storetest.Must(tb, err)
	testenv.Eventually(tb, "RabbitMQ prints "+output, func() bool { return strings.Count(n.process.Stdout(), output) > before })
}

func (n *Node) command(program string) *exec.Cmd {
	cmd := exec.Command(program)
	cmd.Dir, cmd.Env = n.dir, n.env
	return cmd
}

func port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}
