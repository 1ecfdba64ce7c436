name: eks-access-auditor
description: Lints aws-auth manifests, or says who loses and gains access to EKS if a Terraform plan is applied.

inputs:
  command:
    description: "`lint` or `check-plan`."
    required: true
  files:
    description: The manifests, one on each line; or the output of `terraform show -json`.
    required: true
  fail-on:
    description: The least severity that fails the step, or `never`. Access that could not be read fails it too.
    default: high
  args:
    description: More flags, such as `--account 111122223333 --config auditor.yaml`. They are split at spaces.
    default: ""
  version:
    description: The tag of the release to run. By default, that of the action.
    default: ""
  download-url:
    description: An https:// or file:// folder with a release's files, to use instead of GitHub's.
    default: ""

outputs:
  exit-code:
    description: 0 for a pass, 1 for findings, 2 for a failure, and 3 for access that could not be read.
    value: ${{ steps.check.outputs.exit-code }}
  report:
    description: The path of the Markdown report, which is also in the job's summary.
    value: ${{ steps.check.outputs.report }}

runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/scripts/install.sh"'
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        VERSION: ${{ inputs.version }}
        DOWNLOAD_URL: ${{ inputs.download-url }}
    - id: check
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/scripts/check.sh"'
      env:
        COMMAND: ${{ inputs.command }}
        FILES: ${{ inputs.files }}
        FAIL_ON: ${{ inputs.fail-on }}
        ARGS: ${{ inputs.args }}
