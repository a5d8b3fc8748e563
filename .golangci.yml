version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gochecknoinits
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - rowserrcheck
    - unconvert
    - wastedassign
  settings:
    errorlint:
      errorf: false # %v keeps a cause out of errors.Is on purpose
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks: [all, "-QF*", -ST1003]
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
