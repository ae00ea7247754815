PACKAGES  ?= ./...
TESTFLAGS ?=
FUZZTIME  ?= 10s
GOLANGCI_LINT_VERSION := 2.12.2
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_LINT_VERSION)

# test/system is a module of its own, so PACKAGES is split between it and the root module.
ROOT_PACKAGES   = $(filter-out ./test/system%,$(PACKAGES))
SYSTEM_PACKAGES = $(if $(filter ./... ./test/...,$(PACKAGES)),./...,$(patsubst ./test/system%,.%,$(filter ./test/system%,$(PACKAGES))))

.PHONY: api test race compatibility fuzz lint recipes soak screenshot build bench bench-quick bench-check

# A system test builds the binary. Its build ID keeps `go test` from reusing a stale result.
# The compiler and the tests are quicker if they collect garbage less often.
test: export GOGC ?= 300
test:
	@$(if $(SYSTEM_PACKAGES),WAYBILL_TEST_BUILD_ID=$$(go list -export -f '{{.BuildID}}' ./cmd/waybill)) \
	go run ./test/report \
		$(if $(ROOT_PACKAGES),$(TESTFLAGS) $(ROOT_PACKAGES)) \
		$(if $(SYSTEM_PACKAGES),-C test/system $(TESTFLAGS) $(SYSTEM_PACKAGES))

# SQLite's translated C is left out of the race detector, which makes it many times slower. Leave
# out nothing that uses package sync: the detector would miss its locks and see false races.
race: export GOFLAGS := -race -gcflags=all=-dwarf=false '-gcflags=modernc.org/...=-dwarf=false -d=checkptr=0' \
	'-gcflags=modernc.org/sqlite/lib=-dwarf=false -race=false -d=checkptr=0'
race: export GORACE := atexit_sleep_ms=0
race: test

# SERVERS chooses among the names in the script. The default is all of them.
compatibility:
	@.ci/compatibility $(SERVERS)

# `go test` fuzzes one target at a time.
fuzz:
	@{ $(if $(ROOT_PACKAGES),go list -f '{{.Dir}}' $(ROOT_PACKAGES);) \
	   $(if $(SYSTEM_PACKAGES),go list -C test/system -f '{{.Dir}}' $(SYSTEM_PACKAGES);) } | while read -r dir; do \
		for target in $$(grep -hos '^func Fuzz[[:alnum:]]*' "$$dir"/*_test.go | cut -c6-); do \
			echo "$$target" && go test -C "$$dir" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) || exit; \
		done; \
	done

LINT = go vet $(1) && $(GOLANGCI_LINT) run --allow-parallel-runners $(1)

lint:
	$(if $(ROOT_PACKAGES),$(call LINT,$(ROOT_PACKAGES)))
	$(if $(SYSTEM_PACKAGES),cd test/system && $(call LINT,$(SYSTEM_PACKAGES)))

# examples/recipes and test/bench are modules of their own, which ./... does not reach.
CHECK_MODULE = go mod tidy -diff && $(call LINT,./...)

recipes:
	cd examples/recipes && $(CHECK_MODULE)
	@cd examples/recipes && go run github.com/waybill/waybill/test/report $(TESTFLAGS) .

api:
	go test ./api ./cmd/waybill/internal/cli ./console -run TheRecorded -record

# Without the two totals, each combination runs once.
SOAKFLAGS ?= -total-faults 10000 -total-messages 10000000 -snapshot 1h

soak:
	go test -C test/system -v -count=1 -timeout=0 -run TestSoak ./campaign -soak $(SOAKFLAGS)

# Takes a minute, and needs Chromium. The picture looks best with the fonts Inter and JetBrains Mono.
screenshot:
	go test -C test/system -v -count=1 -run TestScreenshot ./console -screenshot "$(CURDIR)/docs/console.png"

build:
	CGO_ENABLED=0 go build -trimpath -o bin/waybill ./cmd/waybill

bench-check:
	cd test/bench && $(CHECK_MODULE) && go test -bench . -plan smoke

# `go test` would print its own result after the figures.
bench:       PLAN := -plan full -parts bin/bench-parts
bench-quick: PLAN := -plan quick
bench bench-quick:
	@cd test/bench && go test -c -o ../../bin/bench .
	@bin/bench -test.run '^$$' -test.bench . $(PLAN) $(BENCHFLAGS)
