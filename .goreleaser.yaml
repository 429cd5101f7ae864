# goreleaser release --snapshot --clean   builds everything into dist/.
# Paths, owners and times are fixed, to make the builds reproducible.
version: 2
project_name: miniclaude

before:
  hooks:
    - go run ./cmd/git-mc __manual .share

builds:
  - &binary
    id: git-mc
    binary: git-mc
    main: ./cmd/git-mc
    # The tree-sitter grammars are C. zig links against an old glibc, whatever the host has.
    env:
      - CGO_ENABLED=1
      - CC=zig cc -target {{ if eq .Arch "arm64" }}aarch64{{ else }}x86_64{{ end }}-{{ .Os }}-gnu{{ if eq .Os "linux" }}.2.28{{ end }}
    goos: [linux, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=false]
    tags: [urfave_cli_no_docs, netgo, osusergo]
    ldflags:
      - -s -w
      - -X miniclaude/cmd/internal/cli.version={{ .Version }}
      - -X miniclaude/cmd/internal/cli.commit={{ .ShortCommit }}
    mod_timestamp: "{{ .CommitTimestamp }}"
    hooks:
      post: cmd/link-commands.sh "{{ .Path }}"
  - <<: *binary
    id: git-mc-macos
    skip: '{{ ne .Runtime.Goos "darwin" }}' # linking needs Apple's SDK
    env: [CGO_ENABLED=1]
    goos: [darwin]

archives:
  - name_template: "{{ .ProjectName }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    wrap_in_directory: true
    format_overrides:
      - { goos: windows, formats: [zip] }
    builds_info: &executable { owner: root, group: root, mode: 0755, mtime: "{{ .CommitDate }}" }
    files:
      # The symbolic links (on Windows, copies) that the post-build hook created.
      - { src: "dist/git-mc*_{{ .Os }}_{{ .Arch }}*/git-mc-*", strip_parent: true, info: *executable }
      - src: LICENSE
        info: &text { owner: root, group: root, mode: 0644, mtime: "{{ .CommitDate }}" }
      - { src: README.md, info: *text }
      - { src: .share, dst: share, info: *text }

nfpms:
  - package_name: miniclaude
    formats: [deb]
    description: A coding agent for local models, used as "git mc"
    maintainer: The Mini-claude authors
    license: MIT
    section: devel
    dependencies: ["git (>= 1:2.39)", "libc6 (>= 2.28)"]
    recommends: [man-db]
    mtime: "{{ .CommitDate }}"
    contents:
      - { type: symlink, src: git-mc, dst: /usr/bin/git-mc-undo }
      - { type: symlink, src: git-mc, dst: /usr/bin/git-mc-review }
      - { type: symlink, src: git-mc, dst: /usr/bin/git-mc-audit }
      - src: LICENSE
        dst: /usr/share/doc/miniclaude/copyright
        file_info: &mode { mode: 0644 }
      - { src: .share/man/man1/*.1, dst: /usr/share/man/man1/, file_info: *mode }
      - { src: .share/bash-completion/completions/git-mc, dst: /usr/share/bash-completion/completions/git-mc, file_info: *mode }
      - { src: .share/zsh/site-functions/_git-mc, dst: /usr/share/zsh/vendor-completions/_git-mc, file_info: *mode }
      - { src: .share/fish/vendor_conf.d/git-mc.fish, dst: /usr/share/fish/vendor_conf.d/git-mc.fish, file_info: *mode }

checksum:
  name_template: checksums.txt

changelog:
  disable: true
