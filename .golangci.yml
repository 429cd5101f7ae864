version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, nolintlint, unconvert, unparam, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _french\.go$ # its dictionary is English
        linters: [misspell]
formatters:
  enable: [gofmt]
