version: "2"
run:
  timeout: 20m
  build-tags: [e2e, long]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, funlen, intrange, misspell, modernize, nilerr, nolintlint, unconvert, unparam, usestdlibvars]
  settings:
    funlen: {lines: 100, statements: -1}
    modernize: {disable: [stringsbuilder]}
    nolintlint: {require-explanation: true, require-specific: true}
  exclusions:
    presets: [std-error-handling]
    rules:
    - {path: _test\.go, linters: [funlen, unparam]}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports: {local-prefixes: [towline.io/towline]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
