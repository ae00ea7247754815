// Command report runs go test with its own arguments, prints what plain go test
// would, and ends with the tests that were skipped and why.
//
// One go test cannot span modules, so "-C dir" among the arguments starts another run,
// in that directory and with the arguments that follow. The runs share one summary.
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"

	"github.com/waybill/waybill/test/testenv"
)

func main() {
	var failures error
	s := newSummary(os.Stdout)
	for _, r := range splitRuns(os.Args[1:]) {
		failures = errors.Join(failures, r.execute(s))
	}
	s.printSkipped()
	if failures != nil {
		fmt.Fprintln(os.Stderr, "go test:", failures)
		os.Exit(1)
	}
}

// run is one invocation of go test.
type run struct {
	dir  string
	args []string
}

func splitRuns(args []string) []run {
	runs := []run{{dir: "."}}
	for i := 0; i < len(args); i++ {
		if args[i] != "-C" || i+1 == len(args) {
			last := &runs[len(runs)-1]
			last.args = append(last.args, args[i])
			continue
		}
		if i == 0 {
			runs = nil
		}
		i++
		runs = append(runs, run{dir: args[i]})
	}
	return runs
}

func (r run) execute(s summary) error {
	// Tests often wait for a server, so one more package runs than there are cores. `make lint` runs go vet.
	packages := strconv.Itoa(runtime.GOMAXPROCS(0) + 1)
	// Cached results are replayed as events too, skips included.
	cmd := exec.Command("go", append([]string{"test", "-C", r.dir, "-json", "-vet=off", "-p", packages}, r.args...)...)
	cmd.Env = append(os.Environ(), testenv.CacheKey())
	cmd.Stderr = os.Stderr
	events, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := s.read(events); err != nil {
		return errors.Join(err, cmd.Process.Kill())
	}
	return cmd.Wait()
}
