version: "2"

formatters:
  enable: [gofumpt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/waybill/waybill]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - rowserrcheck
    - sloglint
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign

  exclusions:
    presets: [std-error-handling]

  settings:
    errcheck:
      # A deferred rollback fails whenever the commit succeeded.
      exclude-functions:
        - (*database/sql.Tx).Rollback
        - (github.com/jackc/pgx/v5.Tx).Rollback
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 25
    nolintlint:
      require-explanation: true
      require-specific: true
    usetesting:
      # A test's context has ended by the time its clean-up runs.
      context-background: false

    # Imports point down the layout, never up and never between stores or transports. Tests
    # may reach anywhere.
    depguard:
      rules:
        root:
          list-mode: strict
          files: ["${base-path}/*.go", "!$test"]
          allow: [$gostd]
        internal:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/service/**", "!${base-path}/internal/display/**", "!$test"]
          allow: [github.com/waybill/waybill/internal/]
          deny:
            - {pkg: github.com/waybill/waybill/, desc: internal/ imports only itself and the root}
        display:
          list-mode: strict
          files: ["${base-path}/internal/display/**", "!$test"]
          allow: [$gostd, github.com/waybill/waybill/admin, github.com/waybill/waybill/internal/]
        storage:
          list-mode: lax
          files: ["${base-path}/internal/storage/**", "${base-path}/internal/query/**", "!$test"]
          deny:
            - {pkg: github.com/waybill/waybill/internal/engine, desc: the contract with a store knows no feature}
        service:
          list-mode: lax
          files: ["${base-path}/service/**", "${base-path}/internal/service/**", "!$test"]
          deny:
            - {pkg: github.com/waybill/waybill/store/, desc: the program passes its own store}
            - {pkg: github.com/waybill/waybill/transport/, desc: the program passes the transports that it links}
        transports:
          list-mode: lax
          files: ["${base-path}/transport/**", "!$test"]
          allow: [github.com/waybill/waybill/internal/, github.com/waybill/waybill/transport/internal/, github.com/waybill/waybill/transport$]
          deny:
            - {pkg: github.com/waybill/waybill/, desc: "a transport imports no store or other transport, nor anything above it"}
        stores:
          list-mode: lax
          files: ["${base-path}/store/**", "!$test"]
          allow: [github.com/waybill/waybill/internal/]
          deny:
            - {pkg: github.com/waybill/waybill/, desc: "a store imports no transport or other store, nor anything above it"}
        engine:
          list-mode: lax
          files: ["${base-path}/relay/**", "${base-path}/admin/**", "${base-path}/internal/engine/**", "!$test"]
          allow: [github.com/waybill/waybill/internal/]
          deny:
            - {pkg: github.com/waybill/waybill/, desc: "the engine imports no store or transport, nor anything above it"}
            - {pkg: database/sql, desc: the engine knows no database driver}
            - {pkg: github.com/jackc/, desc: the engine knows no database driver}
            - {pkg: github.com/nats-io/, desc: the engine knows no broker}
        libraries:
          list-mode: lax
          files: ["$all", "!${base-path}/cmd/**"]
          deny:
            - {pkg: github.com/waybill/waybill/cmd/, desc: nothing imports the binary}
            - {pkg: github.com/spf13/, desc: only the binary has a command line}
