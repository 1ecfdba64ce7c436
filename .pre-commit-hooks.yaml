# `lint` fails on a file with no aws-auth in it, so both hooks match by name.
# Set `files` in your own config if your manifests have other names.
- id: eks-access-auditor-lint
  name: Lint aws-auth
  description: Checks aws-auth manifests. Builds the CLI from source on first use.
  entry: eks-access-auditor lint
  language: rust
  files: '(^|/)[^/]*aws[-_]auth[^/]*\.ya?ml$'

- id: eks-access-auditor-lint-system
  name: Lint aws-auth
  description: Checks aws-auth manifests with the eks-access-auditor on your PATH.
  entry: eks-access-auditor lint
  language: system
  files: '(^|/)[^/]*aws[-_]auth[^/]*\.ya?ml$'
