by_view_policy() {
  local found input
  found=$(find_entry "$1")
  if [[ $found == null ]]; then
    jq_test "$1" .mayCreateEntry || stop "its entry is gone, and a new one might override a row. Make a new script."
    create_entry "$1"
  else
    jq_test "$found" '.type == "STANDARD"' || stop "the principal has an entry of a node type."
  fi
  # An entry has one scope for each policy, so the new scope must include the old one.
  input=$(entry_call list-associated-access-policies "$(jq '{principalArn}' <<<"$1")" |
    jq --argjson who "$1" '[.associatedAccessPolicies[] | select(.policyArn == $who.policyArn).accessScope][0]
      | select(.type != "cluster" and (any(.namespaces[]?; . == "kube-system") | not))
      | {accessScope: {type: "namespace", namespaces: (.namespaces + ["kube-system"])}}
        + ($who | {principalArn, policyArn})')
  [[ -z $input ]] || entry_call associate-access-policy "$input" >/dev/null
}

by_existing_row() { say "Its aws-auth row lets it in already."; }
