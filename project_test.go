package waybill_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/waybill/waybill"

// clients are the heavy dependencies, and the one package that may link each.
var clients = map[string]string{
	"github.com/jackc/":          "store/pgstore",
	"github.com/go-sql-driver/":  "store/mysqlstore",
	"github.com/nats-io/":        "transport/natsjs",
	"github.com/twmb/franz-go":   "transport/kafka",
	"github.com/rabbitmq/":       "transport/rabbitmq",
	"github.com/redis/":          "transport/redisstream",
	"github.com/aws/":            "transport/awssqs",
	"github.com/wneessen/":       "transport/email",
	"go.opentelemetry.io/":       "waybillotel",
	"modernc.org/":               "store/sqlitestore callback console",
	"github.com/spf13/":          "",
	"github.com/prometheus/":     "",
	module + "/internal/testenv": "",
}

func TestAPackageLinksOnlyItsOwnClient(t *testing.T) {
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	linked := map[string]bool{}
	for line := range strings.Lines(string(listing)) {
		fields := strings.Fields(line)
		name := strings.TrimPrefix(fields[0], module+"/")
		if regexp.MustCompile(`(^|/)(internal|cmd|examples)(/|$)`).MatchString(name) {
			continue
		}
		for _, dependency := range fields[1:] {
			if host, _, _ := strings.Cut(dependency, "/"); name == module && strings.Contains(host, ".") {
				t.Errorf("the root package links %s", dependency)
			}
			for client, owners := range clients {
				if !strings.HasPrefix(dependency, client) {
					continue
				}
				if linked[client] = true; !slices.Contains(strings.Fields(owners), name) {
					t.Errorf("%s links %s", name, dependency)
				}
			}
		}
	}
	for client, owners := range clients {
		if owners != "" && !linked[client] {
			t.Errorf("nothing links %s, so the list is out of date", client)
		}
	}
}

// readAll returns the project's files whose path matches.
func readAll(t *testing.T, pattern string) map[string]string {
	wanted, files := regexp.MustCompile(pattern), map[string]string{}
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !wanted.MatchString(filepath.ToSlash(path)) {
			return err
		}
		text, err := os.ReadFile(path)
		files[path] = string(text)
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("no files match %s: %v", pattern, err)
	}
	return files
}

func TestGoSnippetsInTheDocsComeFromExamples(t *testing.T) {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var examples strings.Builder
	for _, source := range readAll(t, `^examples/.*\.go$|example\w*_test\.go$`) {
		examples.WriteString(squeeze(source))
	}
	for path, text := range readAll(t, `\.md$`) {
		for _, block := range regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(text, -1) {
			for paragraph := range strings.SplitSeq(block[1], "\n\n") {
				if !strings.Contains(examples.String(), squeeze(paragraph)) {
					t.Errorf("%s has code that no example has:\n%s", path, paragraph)
				}
			}
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	for path, text := range readAll(t, `\.md$`) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`).FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), link[1])); err != nil {
				t.Errorf("%s links to %s, which is missing", path, link[1])
			}
		}
	}
}
