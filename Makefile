PACKAGES  ?= ./...
TESTFLAGS ?=
GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT = $(or $(shell go env GOBIN),$(shell go env GOPATH)/bin)/golangci-lint

.PHONY: test lint build

test:
	@go run ./internal/testenv/report $(TESTFLAGS) $(PACKAGES)

lint:
	go vet $(PACKAGES)
	@go version -m "$(GOLANGCI_LINT)" 2>/dev/null | grep -q 'golangci-lint/v2.$(GOLANGCI_LINT_VERSION)' || \
		go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	"$(GOLANGCI_LINT)" run --allow-parallel-runners $(PACKAGES)

build:
	CGO_ENABLED=0 go build -trimpath -o bin/waybill ./cmd/waybill
