version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - forbidigo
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
    forbidigo:
      forbid:
        - pattern: ^rapid\.Check$
          msg: use property.Check, which is seeded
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
