#!/usr/bin/env bash
# The second step of action.yml. Inputs arrive as variables, so that none is read as shell code.
set -euo pipefail

case $COMMAND in
  lint | check-plan) ;;
  *)
    echo "::error::The input command must be lint or check-plan."
    exit 2
    ;;
esac
report=$(mktemp "$RUNNER_TEMP/eks-access-auditor-report.XXXXXX")
read -r -d '' -a flags <<<"$ARGS" || true
arguments=("$COMMAND" --format markdown --output "$report" --fail-on "$FAIL_ON" ${flags[@]+"${flags[@]}"} --)
while IFS= read -r file; do
  [[ -z $file ]] || arguments+=("$file")
done <<<"$FILES"

# The files under review must not be able to give the runner commands through the log.
pause=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$pause"
status=0
eks-access-auditor "${arguments[@]}" 2>&1 || status=$?
tee -a "$GITHUB_STEP_SUMMARY" <"$report"
echo "::$pause::"
printf 'exit-code=%s\nreport=%s\n' "$status" "$report" >>"$GITHUB_OUTPUT"
exit "$status"
