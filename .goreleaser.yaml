# docs/developing.md has the steps. The version comes from the tag, which Go records in the binary.
version: 2
project_name: spool
before:
  hooks:
    - deploy/notices THIRD_PARTY_NOTICES
builds:
  - main: ./cli/spool
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true]
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"
archives:
  - name_template: "spool_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    files: [LICENSE, THIRD_PARTY_NOTICES, README.md, CHANGELOG.md, docs/*]
checksum:
  name_template: checksums.txt
changelog:
  disable: true
release:
  draft: true
