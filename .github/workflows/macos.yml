name: macOS

on:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: macos-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - name: Seatbelt profile
        run: go test ./tools/sandbox
      - name: All tests
        if: ${{ !cancelled() }}
        # With CI set, a test fails if its tool is missing; some tools, such as strace, exist only on Linux.
        run: env -u CI go test -timeout 30m ./...

  quickstart:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: brew install ollama
      - name: Quickstart and templates on a real Ollama
        run: .ci/real-server.sh "$RUNNER_TEMP/prefix"
