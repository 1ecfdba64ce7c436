//! The `history` command, and the bounds on what it has to show.

use serde_json::json;

use super::*;

fn revisions(scans: &Scans) -> Vec<u64> {
    let history = scans.command("history --cluster prod").json().exits(0);
    history.list("timeline").iter().filter_map(|moment| moment["revision"].as_u64()).collect()
}

#[test]
fn the_fix_for_a_deletion_prints_the_aws_auth_that_was_lost() {
    for store in STORES {
        let scans = Scans::on(store);
        let odd = "# kept by hand\r\n- {userarn: 'arn:aws:iam::111111111111:user/ann', username: \"ü: x\"}  ";
        let cluster = Cluster::healthy("prod", Mode::ConfigMap).aws_auth_key("x", "mapUsers", odd);
        let prod = scans.add(cluster);
        scans.baseline("").exits(0);
        scans
            .after(&prod, |cluster| {
                cluster.row(Row::admin(&role("Ops"))).audited(&role("Admin"), "ann")
            })
            .exits(1);
        let good = scans.cluster(&prod).aws_auth.expect("aws-auth").manifest();
        let scan = scans.after(&prod, Cluster::without_aws_auth).exits(1);

        let fix = text(&scan.finding("aws-auth-deleted")["fix"]);
        let (_, command) = fix.split_once("\neks-access-auditor ").expect("a command");
        scans.cli(command.lines().next().expect("a line")).run().exits(0);
        let manifest = scans.read("aws-auth-111111111111-us-east-1-prod-2.yaml");
        let printed: Value = serde_saphyr::from_str(&manifest).expect("YAML");
        assert_eq!(printed["data"], good["data"]);
        let loaded =
            |text: String| scans.cli("lint -").stdin(text).json().exits(0).json()["loaded"].clone();
        let rows = loaded(manifest);
        assert_eq!(rows["roles"].as_array().map(Vec::len), Some(4), "{rows}");
        assert_eq!(rows, loaded(good.to_string()));

        let history = |arguments: &str| scans.command(&format!("history {arguments}")).run();
        (history("--cluster prod").exits(0).prints("aws-auth as first seen"))
            .prints("role/Ops: was no access; now admin")
            .prints("assumed-role/Admin/ann")
            .prints("there is no aws-auth")
            .prints(text(&scan.finding("aws-auth-deleted")["id"]));
        history("--cluster prod --revision 3").exits(2).complains("there was no aws-auth");
        history("--cluster prod --revision 9").exits(2).complains("these are: [1, 2, 3]");
        history("--cluster nope").exits(2).complains("nope");
    }
}

#[test]
fn text_from_a_cluster_cannot_steer_the_terminal() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::ConfigMap));
    scans
        .after(&prod, |cluster| {
            cluster.row_by("\u{1b}[2J", Row::new(&role("Eve"), "e", &["\u{1b}[2J"]))
        })
        .exits(0);
    for command in [
        "history --cluster prod",
        "history --cluster prod --revision 2",
        "ack --all --cluster prod",
    ] {
        scans.command(command).run().exits(0).prints("role/Eve").never_mentions("\u{1b}");
    }
}

#[test]
fn revisions_are_bounded_and_every_change_is_kept() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::ConfigMap));
    scans.rewrite(&key_of(&prod), |state| {
        let kept = &mut state["changes"]["timeline"]["revisions"];
        let numbered = |number| {
            let mut revision = kept[0].clone();
            revision["number"] = json!(number);
            revision
        };
        *kept = (1..=20).map(numbered).collect();
    });
    let rows = (0..250).map(|n| Row::new(&role(&format!("R{n}")), "r", &["g"]).yaml());
    scans
        .after(&prod, |cluster| cluster.aws_auth_key("x", "mapRoles", &rows.collect::<String>()))
        .exits(1);
    assert_eq!(revisions(&scans), (2..=21).collect::<Vec<_>>());
    let history = scans.command("history --cluster prod").json().exits(0);
    let is_gain = |event: &&Value| text(&event["what"]).contains("was no access; now");
    assert_eq!(history.list("timeline").iter().filter(is_gain).count(), 250);
}

#[test]
fn large_revisions_are_bounded_by_size() {
    let (scans, prod) = Scans::of(Cluster::healthy("prod", Mode::ConfigMap));
    for filler in ["a", "b", "c"] {
        let comment = format!("# {}\n", filler.repeat(900_000));
        scans.after(&prod, |cluster| cluster.aws_auth_key("x", "mapUsers", &comment)).exits(0);
    }
    assert_eq!(revisions(&scans), [3, 4]);
}

#[test]
fn a_patch_keeps_the_row_that_eks_added_after_the_alert() {
    let flow = format!(r#"[{{"rolearn": "{}", "groups": ["system:masters"]}}]"#, role("Admin"));
    let bare = Cluster::empty("prod", Mode::ConfigMap);
    for cluster in
        [Cluster::healthy("prod", Mode::ConfigMap), bare.aws_auth_key("x", "mapRoles", &flow)]
    {
        let (scans, prod) = Scans::of(cluster.clone());
        let (batch, eve) = (role("Batch"), Row::admin(&crate::support::user("eve")));
        scans.after(&prod, |cluster| cluster.row(eve)).exits(1);
        scans
            .after(&prod, |cluster| {
                cluster.fargate_profile("batch", &batch).aws_auth_key(
                    "x",
                    "mapRoles",
                    &Row::fargate(&batch).yaml(),
                )
            })
            .exits(1);
        let patch = scans.command("history --cluster prod --revision 1 --patch").run().exits(0);
        let patch = patch.complains("role/Batch").prints("mapUsers: null").stdout;
        let manifest = patch.replace("  mapUsers: null\n", "");
        let loaded = scans.cli("lint -").stdin(manifest).json().exits(0).json()["loaded"]["roles"]
            .to_string();
        assert!(loaded.contains(&batch) && loaded.contains(&role("Admin")), "{patch}");
    }
}

#[test]
fn an_auditor_asks_who_changed_a_teams_clusters_during_the_quarter() {
    let scans = Scans::on(STORES[0]);
    let [shop, cart, other] = [("shop", "a"), ("cart", "a"), ("other", "b")]
        .map(|(name, team)| scans.add(Cluster::healthy(name, Mode::Dual).tag("team", team)));
    scans.baseline("").exits(0);
    scans.after(&shop, with_admin("Early")).exits(1);
    scans.wait_days(&shop, 100);
    scans.after(&other, with_admin("Stranger")).exits(1);
    let by_ann = |it: Cluster| it.row(Row::admin(&role("Late"))).audited(&role("Admin"), "ann");
    scans.after(&shop, by_ann).exits(1);

    let history = |flags: &str| scans.command(&format!("history {flags}"));
    (history("--tag team=a --since 90d").run().exits(0))
        .prints("seen in 1 of 2 clusters")
        .prints("role/Late: was no access; now admin")
        .prints("assumed-role/Admin/ann")
        .prints("does not reach back to --since")
        .prints(&format!("In {}.", cart.arn()))
        .never_mentions("role/Early")
        .never_mentions("role/Stranger");
    let json = history("--tag team=a --since 90d").json().exits(0);
    assert_eq!(json.json()["is_complete"], false);
    assert_eq!(json.list("clusters")[1]["cluster"], shop.arn());
    // Its timeline reaches back far enough, but no scan searched its logs for those 100 days.
    let caveats = json.list("clusters")[1]["caveats"].as_array().expect("a list");
    assert!(matches!(&caveats[..], [only] if text(only).contains("not searched")), "{caveats:?}");
    history("--cluster shop --since 200d").run().exits(0).prints("role/Early").prints("not reach");
    history("--tag team=c").run().exits(2).complains("no such cluster");
    history("--revision 1").run().exits(2).complains("one cluster");
    history("--since soon").run().exits(2).complains("90d");

    scans.write(&key_of(&cart), "{");
    (history("--tag team=a").run().exits(3))
        .prints(&format!("{} is left out", cart.arn()))
        .prints("role/Late");
    history("--cluster cart").run().exits(2);
}
