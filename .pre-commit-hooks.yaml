# `lint` fails on a file with no aws-auth in it, so both hooks match by name.
# Set `files` in your own config if your manifests have other names.
# One process gives one report, and without `verbose` pre-commit would hide the note of a hook that passes.
- id: eks-access-auditor-lint
  name: Lint aws-auth
  description: Checks aws-auth manifests. Builds the CLI from source on first use.
  entry: eks-access-auditor lint --skip-templates
  require_serial: true
  verbose: true
  language: rust
  files: '(^|/)[^/]*aws[-_]auth[^/]*\.ya?ml$'

- id: eks-access-auditor-lint-system
  name: Lint aws-auth
  description: Checks aws-auth manifests with the eks-access-auditor on your PATH.
  entry: eks-access-auditor lint --skip-templates
  require_serial: true
  verbose: true
  language: system
  files: '(^|/)[^/]*aws[-_]auth[^/]*\.ya?ml$'
