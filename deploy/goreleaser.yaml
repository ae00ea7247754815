# From the repository's root: goreleaser release --config deploy/goreleaser.yaml --snapshot --clean
version: 2
project_name: waybill

builds:
  - main: ./cmd/waybill
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/waybill/waybill/cmd/waybill/internal/cli.release=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - files: [LICENSE, README.md]

nfpms:
  - formats: [deb]
    file_name_template: "{{ .ConventionalFileName }}"
    description: |-
      Transactional outbox and inbox relay
      Relays messages from PostgreSQL, MySQL, MariaDB or SQLite to brokers,
      webhooks and e-mail, and stores callbacks.
    maintainer: The Waybill authors
    license: Apache-2.0
    section: net
    recommends: [ca-certificates]
    mtime: "{{ .CommitDate }}"
    contents:
      - {src: deploy/systemd/waybill.service, dst: /usr/lib/systemd/system/waybill.service, file_info: {mode: 0644}}
      - {src: deploy/systemd/waybill.yaml, dst: /etc/waybill/waybill.yaml, type: config|noreplace, file_info: {mode: 0644}}
      - {src: deploy/systemd/environment, dst: /etc/waybill/environment, type: config|noreplace, file_info: {mode: 0600}}
      - {src: LICENSE, dst: /usr/share/doc/waybill/copyright, file_info: {mode: 0644}}

checksum:
  name_template: checksums.txt

# The files stay in dist/. Nothing is uploaded, even from a tag.
release:
  disable: true
