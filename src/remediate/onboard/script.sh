account=$(aws sts get-caller-identity --query Account --output text)
dry_run=false confirmed=false elsewhere=0
arns=() functions=() inputs=() failures=()

while (($#)); do
  case $1 in
    --dry-run) dry_run=true ;;
    --yes) confirmed=true ;;
    --admin-role) admin_role=${2:?--admin-role needs the name of a role} && shift ;;
    *) stop "unknown argument $1. The top of this script lists them." ;;
  esac
  shift
done

# grant ARN FUNCTION JSON: adds a cluster to the plan.
grant() {
  if [[ -z $admin_role && $1 != *":$account:"* ]]; then
    elsewhere=$((elsewhere + 1))
  else
    arns+=("$1") functions+=("$2") inputs+=("$3")
  fi
}

# The entry always gets the group, so that the RBAC objects work if they are applied later.
create_entry() {
  local input
  input=$(jq --arg group "$group" '{principalArn, kubernetesGroups: [$group]}' <<<"$1")
  entry_call create-access-entry "$input" >/dev/null
}

# Each cluster gets a new session, so that none expires during a long run.
assume_admin_role() {
  local role issued
  [[ -n $admin_role ]] || return 0
  role=arn:$(cut -d: -f2 <<<"$1"):iam::$(cut -d: -f5 <<<"$1"):role/$admin_role
  if issued=$(aws sts assume-role --role-arn "$role" --role-session-name eks-access-auditor-onboard \
    --query 'Credentials.[AccessKeyId,SecretAccessKey,SessionToken]' --output text 2>"$work/error"); then
    read -r AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN < <(printf '%s\n' "$issued")
    export AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN
  elif [[ $1 != *":$account:"* ]]; then
    # The caller's own account often has no such role, and needs none.
    stop "cannot assume $role: $(cat "$work/error")"
  fi
}

# attempt INDEX FUNCTION: runs the function for one cluster. A failure does not stop the others.
attempt() {
  [[ -z ${failures[$1]:-} ]] || return 0
  say "${arns[$1]}"
  # Inside an `if`, bash would ignore every failure of the subshell but the last.
  set +e
  (
    set -e
    assume_admin_role "${arns[$1]}"
    choose_cluster "${arns[$1]}"
    "$2" "$1"
  )
  local status=$?
  set -e
  ((status == 0)) || failures[$1]=${arns[$1]}
}

# A mode switch takes minutes, so the script starts them all before it waits for any.
start_switch() {
  [[ $mode != CONFIG_MAP ]] || start_mode_change API_AND_CONFIG_MAP >"$work/update.$1"
}

give_grant() {
  [[ ! -f $work/update.$1 ]] || await_mode_change API_AND_CONFIG_MAP "$(cat "$work/update.$1")"
  "${functions[$1]}" "${inputs[$1]}"
}

confirm() {
  local answer
  $confirmed && return
  if [[ -t 0 ]]; then
    read -r -p "Go ahead? Type yes: " answer
    [[ $answer == yes ]] || stop "nothing was changed."
  elif [[ -n $admin_role || ${inputs[*]} == *'"switch":true'* ]]; then
    stop "nothing was changed. There is no terminal to confirm in, so add --yes."
  fi
}

finish() {
  local index total=${#arns[@]} untouched="Left out by onboard: $left_out."
  ((elsewhere == 0)) || untouched+=$'\n'"In other accounts than $account: $elsewhere. Add --admin-role NAME for those."
  ((total > 0)) || stop "no cluster of this script is in account $account. Add --admin-role NAME."
  say "Plan, for each cluster that lacks it:"
  printf '%s\n' "${inputs[@]}" | jq --join-output .plan >&2
  say "Clusters: $total. $untouched"
  $dry_run && return
  confirm
  for index in "${!arns[@]}"; do
    [[ ${inputs[index]} != *'"switch":true'* ]] || attempt "$index" start_switch
  done
  for index in "${!arns[@]}"; do attempt "$index" give_grant; done
  ((${#failures[@]} == 0)) || printf 'Failed: %s\n' "${failures[@]}" >&2
  say "Granted: $((total - ${#failures[@]})). Failed: ${#failures[@]}. $untouched"
  ((${#failures[@]} == 0))
}
