apply_rbac() {
  connect
  kube apply --server-side --field-manager eks-access-auditor --filename "$work/rbac.yaml" >&2
}

# has_row JSON: whether aws-auth names the principal outside a comment.
has_row() {
  local named
  named=$(jq --argjson who "$1" '($who.caller | ascii_downcase) as $arn
    | [.data.mapRoles, .data.mapUsers | strings | split("\n")[] | select(test("^\\s*#") | not)
      | ascii_downcase | split($arn)[1:][] | select(test("^[a-z0-9+=.@_/-]|^,[a-z0-9]") | not)]
    | length > 0' <<<"$aws_auth") || exit
  [[ $named == true ]]
}

leave_row_alone() {
  jq_test "$aws_auth" --argjson who "$1" --arg group "$group" "
    [.data[] | split(\$who.caller) | join(\"\") | contains(\$group)] | any" ||
    stop "aws-auth has a row for the principal, which stays as it is. Add the group $group to it."
  say "aws-auth has a row for the principal already. If scans are refused, see that it has the group $group."
}

# A row or an entry would replace the username that mapAccounts gives, which is the principal's ARN.
stop_if_account_is_mapped() {
  local advice
  advice=$(jq --raw-output --argjson who "$1" '($who.caller | split(":")[4]) as $account
    | select(any(.data.mapAccounts | strings | split("\n")[] | sub("#.*"; ""); contains($account)))
    | $who.ifAccountIsMapped // empty' <<<"$aws_auth") || exit
  [[ -z $advice ]] || stop "$advice"
}

is_running_as() {
  local me
  me=$(aws sts get-caller-identity --query Arn --output text) || exit
  jq_test "$1" --arg me "$me" "
    .caller == (\$me | sub(\":sts:(?<id>.*):assumed-role/(?<name>[^/]+)/.*\"; \":iam:\(.id):role/\(.name)\"))"
}

by_aws_auth_row() {
  local data
  [[ $mode == CONFIG_MAP ]] || stop "the mode is now $mode. Make a new script."
  apply_rbac
  read_aws_auth
  if has_row "$1"; then
    leave_row_alone "$1"
    return
  fi
  stop_if_account_is_mapped "$1"
  if is_running_as "$1"; then
    say "It gets in with no row, as the cluster's creator does. A row might narrow that, so none is added."
    return
  fi
  # The new row goes first, at the list's own indentation, and every other byte stays. There it
  # cannot override another row, because the later of two rows for one ARN wins.
  data=$(jq --argjson who "$1" '(.data[$who.key] // "") as $text
    | ($text | capture("\\A(?<head>(?:[ \\t]*(?:#[^\\n]*|---[ \\t]*)?\\r?\\n)*)").head) as $head
    | $text[$head | length:] as $body
    | {($who.key): (
        if $body | test("\\A\\s*(\\[\\s*\\]|null|~|\"\"|\u0027\u0027|#[^\\n]*)?\\s*\\z") then $head + "- " + $who.row + "\n"
        elif $body | test("\\A *-\\s") then $head + ($body | capture("\\A(?<indent> *)").indent) + "- " + $who.row + "\n" + $body
        elif $body | test("\\A *\\[") then $head + ($body | index("[") + 1 | $body[:.] + $who.row + ", " + $body[.:])
        else empty end)}' <<<"$aws_auth")
  [[ -n $data ]] || stop "aws-auth does not hold a plain list. Check it with eks-access-auditor lint."
  if [[ $aws_auth == null ]]; then
    jq '{apiVersion: "v1", kind: "ConfigMap", metadata: {name: "aws-auth", namespace: "kube-system"}, data: .}' <<<"$data" |
      kube create --field-manager eks-access-auditor --filename - >&2
    return
  fi
  back_up_aws_auth
  write_aws_auth "$data"
  say "If a tool manages aws-auth, add the row to its source too: - $(jq --raw-output .row <<<"$1")"
}

by_access_entry() {
  local found input
  apply_rbac
  found=$(find_entry "$1")
  if [[ $found != null ]]; then
    jq_test "$found" '.type == "STANDARD"' || stop "the principal has an entry of a node type."
    input=$(jq --arg group "$group" 'select(any(.kubernetesGroups[]?; . == $group) | not)
      | {principalArn, username, kubernetesGroups: (.kubernetesGroups + [$group])}' <<<"$found")
    [[ -z $input ]] || entry_call update-access-entry "$input" >/dev/null
    return
  fi
  if [[ $mode != API ]]; then
    read_aws_auth
    # An entry would override the row, and take its other groups away.
    if has_row "$1"; then
      leave_row_alone "$1"
      return
    fi
    stop_if_account_is_mapped "$1"
  fi
  create_entry "$1"
}
