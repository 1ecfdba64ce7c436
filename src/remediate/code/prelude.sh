set -euo pipefail
# Without this, bash ignores failures inside $(...).
shopt -s inherit_errexit 2>/dev/null || true
export AWS_PAGER=''

say() { printf '%s\n' "$*" >&2; }

stop() {
  say "Stopped: $*"
  exit 1
}

need() { command -v "$1" >/dev/null || stop "$1 is not on PATH. Install it."; }

need aws
need jq
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
context=''

# jq_test JSON [JQ-OPTION...] FILTER
jq_test() { jq --exit-status "${@:2}" <<<"$1" >/dev/null; }

# entry_call OPERATION JSON: makes an EKS call about one principal of the cluster.
entry_call() {
  local input
  input=$(jq --ascii-output --arg name "$name" '.clusterName = $name' <<<"$2") || exit
  aws eks "$1" --region "$region" --output json --cli-input-json "$input"
}

# find_entry JSON: prints the entry of its principalArn, or null. Any other failure stops the run.
find_entry() {
  local principal
  principal=$(jq '{principalArn}' <<<"$1") || exit
  if entry_call describe-access-entry "$principal" >"$work/entry" 2>"$work/error"; then
    jq .accessEntry "$work/entry"
  elif grep -q ResourceNotFoundException "$work/error"; then
    echo null
  else
    stop "$(cat "$work/error")"
  fi
}

# Sets $mode and $described.
describe_cluster() {
  described=$(aws eks describe-cluster --region "$region" --name "$name" --output json) ||
    stop "cannot describe $arn. Use credentials of its account."
  jq_test "$described" --arg arn "$arn" ".cluster.arn == \$arn" ||
    stop "these credentials reach another cluster named $name, not $arn. Use those of its account."
  mode=$(jq --raw-output '.cluster.accessConfig.authenticationMode // "CONFIG_MAP"' <<<"$described")
}

# choose_cluster ARN: points the functions here at that cluster.
choose_cluster() {
  arn=$1 name=${1##*/}
  region=$(cut -d: -f4 <<<"$arn")
  describe_cluster
}

# start_mode_change MODE: prints the ID of the update.
start_mode_change() {
  aws eks update-cluster-config --region "$region" --name "$name" \
    --access-config "authenticationMode=$1" --query update.id --output text
}

# await_mode_change MODE ID
await_mode_change() {
  local status tries
  for ((tries = 0; tries < 180; tries++)); do
    status=$(aws eks describe-update --region "$region" --name "$name" --update-id "$2" \
      --query update.status --output text)
    [[ $status == InProgress ]] || break
    sleep 10
  done
  [[ $status == Successful ]] || stop "the update $2 is $status."
  describe_cluster
  [[ $mode == "$1" ]] || stop "the mode is $mode, not $1."
}

# Points kubectl at the chosen cluster, whatever the current context is.
connect() {
  local server
  if [[ -n $context ]]; then
    target=(--context "$context")
    server=$(kubectl config view --minify "${target[@]}" --output 'jsonpath={.clusters[0].cluster.server}')
    jq_test "$described" --arg server "$server" "(.cluster.endpoint | ascii_downcase) == (\$server | ascii_downcase)" ||
      stop "the context $context points at $server, which is not $arn."
  else
    target=(--kubeconfig "$work/kubeconfig")
    aws eks update-kubeconfig --region "$region" --name "$name" "${target[@]}" >/dev/null
  fi
}

kube() { kubectl "${target[@]}" --request-timeout 30s "$@"; }

# Sets $aws_auth to the ConfigMap, or to null.
read_aws_auth() {
  aws_auth=$(kube --namespace kube-system get configmap aws-auth --ignore-not-found --output json) ||
    stop "cannot read aws-auth. Run this as an admin of $name, with a network path to it."
  aws_auth=${aws_auth:-null}
}

# Each version gets a file of its own, so no run overwrites an earlier state.
back_up_aws_auth() {
  local file
  [[ $aws_auth != null ]] || return 0
  file=aws-auth.$(cut -d: -f5 <<<"$arn").$region.$name.$(jq --raw-output .metadata.resourceVersion <<<"$aws_auth").json
  jq 'del(.metadata | .resourceVersion, .uid, .creationTimestamp, .managedFields)' <<<"$aws_auth" >"$work/backup"
  mv "$work/backup" "$file"
  say "Saved aws-auth. To restore it: kubectl replace --filename $file"
}

# write_aws_auth DATA: sets those keys, unless anyone wrote aws-auth since it was read.
write_aws_auth() {
  printf '%s\n' "$aws_auth" "$1" |
    jq --slurp '{metadata: {resourceVersion: .[0].metadata.resourceVersion}, data: .[1]}' >"$work/patch"
  kube --namespace kube-system patch configmap aws-auth --type merge \
    --field-manager eks-access-auditor --patch-file "$work/patch" >&2
}
