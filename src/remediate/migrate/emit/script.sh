# The functions below carry out the migration. The calls at the end of this script are its steps.
prepare=false remove=false switch='' accept=false changed=false

# begin CLUSTER_ARN [FLAG...]: reads the flags, connects, and checks the cluster against the scan.
begin() {
  local cluster=$1
  shift
  while (($#)); do
    case $1 in
      --prepare) prepare=true ;;
      --remove-rows) remove=true ;;
      --accept-losses) accept=true ;;
      --switch-to-api) switch=${2:?--switch-to-api needs the name of the cluster} && shift ;;
      --context) context=${2:?--context needs a name} && shift ;;
      *) stop "unknown argument $1. The top of this script lists them." ;;
    esac
    shift
  done
  [[ -z $switch || $switch == "${cluster##*/}" ]] || stop "this script is for ${cluster##*/}, not $switch."
  need kubectl
  choose_cluster "$cluster"
  connect
  if [[ $mode == API ]]; then
    say "$name is in API mode already."
    exit 0
  fi
  check_aws_auth
  $rows_removed || need_acceptance "$losses_by_entries"
}

# need_acceptance LOSSES: stops if anyone loses access, unless --accept-losses was given.
need_acceptance() {
  (($1 == 0)) || $accept ||
    stop "what comes next takes access away. Read LOSES at the top of this script, then add --accept-losses."
}

aws_auth_is() {
  printf '%s\n' "$aws_auth" "$1" | jq --exit-status --slurp '(.[0].data // {}) == (.[1] // {})' >/dev/null
}

# Stops unless aws-auth is as the scan saw it, or as this script leaves it. Rows are removed only
# after every entry is in place, so an entry or binding that is missing after that was deleted on
# purpose, and is not created again.
check_aws_auth() {
  read_aws_auth
  rows_removed=false
  aws_auth_is "$scanned_aws_auth" && return
  aws_auth_is "$trimmed_aws_auth" || stop "aws-auth changed after the scan. Scan again and make a new script."
  rows_removed=true
}

say_json() { jq --raw-output . <<<"$1" >&2; }

principal_of() { jq --raw-output .principalArn <<<"$1"; }

# Waits after a change, because EKS takes some seconds to act on it.
wait_for_eks() {
  if $changed; then sleep "${SETTLE_SECONDS:-15}"; fi
  changed=false
}

set_mode() {
  local id
  [[ $mode != "$1" ]] || return 0
  id=$(start_mode_change "$1")
  await_mode_change "$1" "$id"
  changed=true
  wait_for_eks
}

create_binding() {
  ! $rows_removed || return 0
  kube apply --server-side --field-manager eks-access-auditor --filename - <<<"$1" >&2
  changed=true
}

# policies_of JSON: prints an entry's policies, sorted and in the form that the plan uses.
policies_of() {
  entry_call list-associated-access-policies "$(jq '{principalArn}' <<<"$1")" |
    jq '[.associatedAccessPolicies[] | {policyArn, accessScope: (.accessScope
      | if .type == "cluster" then {type} else {type, namespaces: (.namespaces | unique)} end)}] | sort'
}

admin_policy() { echo "arn:$(cut -d: -f2 <<<"$arn"):eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"; }

makes_admin() {
  jq_test "$1" --arg policy "$(admin_policy)" "any(.[]; .policyArn == \$policy and .accessScope.type == \"cluster\")"
}

wants_admin() { makes_admin "$(jq .policies <<<"$1")"; }

is_admin() {
  local policies
  policies=$(policies_of "$1") || exit
  makes_admin "$policies"
}

# delete_entry JSON: deletes the entry that the scan saw, but never the entry that replaced it.
delete_entry() {
  local found seen file
  found=$(find_entry "$1")
  # Version 1 of the AWS CLI prints a time as seconds. Version 2 prints text, in the local zone.
  seen=$(jq --argjson seen "$1" '
    def zone: (capture("(?<sign>[+-])(?<h>..):(?<m>..)$") | ((.h | tonumber) * 3600 + (.m | tonumber) * 60)
      * (if .sign == "-" then -1 else 1 end)) // 0;
    def seconds: if type == "number" then floor else (.[:19] + "Z" | fromdate) - zone end;
    . != null and (.type == $seen.type or (.createdAt | seconds) == $seen.createdAt)' <<<"$found")
  [[ $seen == true ]] || return 0
  file=deleted-entries.$region.$name.json
  printf '%s\n' "$found" >>"$file"
  policies_of "$1" >>"$file"
  entry_call delete-access-entry "$(jq '{principalArn}' <<<"$1")" >/dev/null
  say "Deleted the entry of $(principal_of "$1"). $file has a copy."
}

stop_here_if_preparing() {
  $prepare || return 0
  say "Prepared. Apply the template, then run this script without --prepare."
  exit 0
}

stop_for_work_by_hand() { stop "the migration cannot continue until the work above is done."; }

# matches FOUND WANTED [GROUP]: tests whether two entries have the same type. STANDARD entries must
# also have the same username and groups, where GROUP is one more group that FOUND must have.
matches() {
  jq_test "$1" --argjson want "$2" --arg extra "${3:-}" "
    .type == \$want.type and (.type != \"STANDARD\" or (
      .username == (\$want.username // \$want.defaultUsername) and
      (.kubernetesGroups // [] | unique) == (\$want.kubernetesGroups + ([\$extra] - [\"\"]) | unique)))"
}

unexpected() {
  stop "the entry of $(principal_of "$1") is not what the plan expects. If that is the cluster's" \
    "creator, EKS made it. Scan again and make a new script."
}

create_entry() {
  local found input extra=''
  found=$(find_entry "$1")
  if wants_admin "$1"; then
    # Any existing admin entry is enough, such as the one that EKS makes for the cluster's creator.
    if [[ $found != null ]] && is_admin "$1"; then return; fi
    extra=$temporary_group
  fi
  if [[ $found != null ]]; then
    matches "$found" "$1" "$extra" || unexpected "$1"
    return
  fi
  ! $rows_removed || unexpected "$1"
  input=$(jq --arg extra "$extra" 'del(.policies, .defaultUsername)
    | if $extra != "" then .kubernetesGroups += [$extra] else . end' <<<"$1")
  entry_call create-access-entry "$input" >/dev/null
  say "Created the entry of $(principal_of "$1")."
  changed=true
}

attach_admin_policy() {
  local input
  is_admin "$1" && return
  input=$(jq --arg policy "$(admin_policy)" '.policyArn = $policy | .accessScope.type = "cluster"' <<<"$1")
  entry_call associate-access-policy "$input" >/dev/null
  changed=true
}

leave_temporary_group() {
  local found input
  found=$(find_entry "$1")
  # The username is sent again, in case an update that leaves it out resets it.
  input=$(jq --arg group "$temporary_group" 'select(any(.kubernetesGroups[]?; . == $group))
    | {principalArn, username, kubernetesGroups: (.kubernetesGroups - [$group])}' <<<"$found")
  [[ -z $input ]] || entry_call update-access-entry "$input" >/dev/null
}

unbind_temporary_group() { kube delete clusterrolebinding "$temporary_group" --ignore-not-found >&2; }

verify_entry() {
  local found policies
  found=$(find_entry "$1")
  [[ $found != null ]] || unexpected "$1"
  if wants_admin "$1"; then
    is_admin "$1" || unexpected "$1"
    return
  fi
  matches "$found" "$1" || unexpected "$1"
  jq_test "$1" '.type == "STANDARD"' || return 0
  policies=$(policies_of "$1")
  jq_test "$policies" --argjson want "$1" ". == (\$want.policies | sort)" || unexpected "$1"
}

remove_rows() {
  wait_for_eks
  check_aws_auth
  $rows_removed && return
  if ! $remove; then
    [[ -z $switch ]] || stop "rows are left. Add --remove-rows."
    say "Not done without --remove-rows."
    exit 0
  fi
  need_acceptance "$losses_by_removal"
  back_up_aws_auth
  write_aws_auth "$trimmed_aws_auth"
}

switch_to_api() {
  if [[ -z $switch ]]; then
    say "Not done without --switch-to-api $name. It cannot be undone."
    return
  fi
  wait_for_eks
  check_aws_auth
  need_acceptance "$losses_by_removal"
  set_mode API
  say "$name is in API mode."
}
