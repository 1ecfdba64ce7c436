//! The commands that `revoke` prints, pasted into a shell.

use serde_json::json;

use crate::migrate::aws_auth_data;
use crate::support::rbac::{Subject, cluster_role_binding};
use crate::support::{CALLER_ROLE, Cluster, Entry, Fake, HUB, MEMBER, Mode, Output, Row, role};
use crate::tools::{ApiServer, tool};

/// The command block of the plan's text.
fn commands(fake: &Fake, principal: &str, code: i32) -> String {
    let plan = fake
        .cli(&format!("revoke --snapshot fleet.json --principal {principal}"))
        .run()
        .exits(code);
    let lines = plan.stdout.lines().skip_while(|line| !line.contains("get-caller-identity"));
    lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

fn paste(fake: &Fake, account: &str, commands: &str) -> Output {
    tool(fake, "bash -c").arg(commands).in_account(account).run()
}

/// `code` is the exit code of both the scan and the question.
fn has_access(fake: &Fake, flags: &str, principal: &str, code: i32) -> bool {
    fake.cli(&format!("scan --fail-on never --save-snapshot fleet.json {flags}")).run().exits(code);
    !fake
        .cli(&format!("who --snapshot fleet.json --principal {principal}"))
        .json()
        .exits(code)
        .list("access")
        .is_empty()
}

#[test]
#[ignore = "needs kube-apiserver and the AWS CLI"]
fn the_row_and_the_entry_go_together_or_not_at_all() {
    let (fake, eve) = (Fake::start(), role("Eve"));
    fake.world().accept_tokens_for_own_endpoint = true;
    fake.world().account(MEMBER);
    let caller = Entry::standard(&role(CALLER_ROLE)).groups(&["ops"]);
    let id =
        fake.add(Cluster::healthy("prod", Mode::Dual).entry(caller).entry(Entry::viewer(&eve)));
    let server = ApiServer::start(&fake, &id);
    let kept = format!("# it's $(id) `id`\n{}", Row::node(&role("Nodes")).yaml());
    let data = json!({"mapRoles": format!("{kept}{}", Row::admin(&eve).yaml())});
    let metadata = json!({"name": "aws-auth", "namespace": "kube-system"});
    let aws_auth =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
    server.kubectl(
        "create",
        &[aws_auth, cluster_role_binding("ops", "cluster-admin", Subject::Group("ops"))],
    );
    assert!(has_access(&fake, "", "Eve", 0));

    let outdated = commands(&fake, "Eve", 0);
    paste(&fake, MEMBER, &outdated).exits(1).complains("Use credentials for account 111111111111");
    server.tool("kubectl -n kube-system label configmap aws-auth edited=since").run().exits(0);
    paste(&fake, HUB, &outdated).exits(1).never_mentions("Done");
    assert!(fake.cluster(&id).entries.contains_key(&eve) && has_access(&fake, "", "Eve", 0));

    paste(&fake, HUB, &commands(&fake, "Eve", 0)).exits(0).prints("Done");
    assert_eq!(aws_auth_data(&server)["mapRoles"], kept);
    assert!(!has_access(&fake, "", "Eve", 0));
}

#[test]
#[ignore = "needs the AWS CLI"]
fn an_entry_is_emptied_and_a_person_is_unassigned() {
    let (fake, eve) = (Fake::start(), role("Eve"));
    let [admin, view] = ["Admin", "View"].map(|name| fake.world().permission_set(HUB, name));
    fake.world().assign(&admin, None, &["jane@example.com"]);
    fake.world().assign(&view, Some("staff"), &["jane@example.com", "john@example.com"]);
    let entries = [Entry::admin(&admin), Entry::viewer(&view), Entry::admin(&eve).groups(&["ops"])];
    let id = fake.add(
        entries
            .into_iter()
            .fold(Cluster::healthy("prod", Mode::Dual), Cluster::entry)
            .forbid("configmaps"),
    );
    // aws-auth cannot be read, so every command of the auditor exits with 3.
    let flags = &format!("--identity-center {HUB}");
    assert!(has_access(&fake, flags, "jane@example.com", 3));

    paste(&fake, HUB, &commands(&fake, "Eve", 3)).exits(0);
    let emptied = &fake.cluster(&id).entries[&eve];
    assert!(emptied.groups.is_empty() && emptied.policies.is_empty());
    paste(&fake, HUB, &commands(&fake, "jane@example.com", 3)).exits(0);
    assert!(
        !has_access(&fake, flags, "jane@example.com", 3)
            && has_access(&fake, flags, "john@example.com", 3)
    );
}
