//! Checks that running a finding's commands ends the finding, and removes no access that the fix
//! does not mention.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::dice::Dice;
use super::oracle::JOIN;
use super::world::{AwsAuth, EVERYONE, ModelEntry, Who, World, arn};
use crate::model::{Finding, Mode, Severity};
use crate::testing::terraform::Resource;
use crate::testing::{NOW, declaring, report};

#[test]
fn a_printed_fix_ends_its_finding_and_takes_away_only_what_it_names() {
    let mut rules = BTreeSet::new();
    for seed in super::seeds(200) {
        let mut dice = Dice(seed);
        let mut world = World::new(dice.pick(&[
            Mode::ConfigMap,
            Mode::ApiAndConfigMap,
            Mode::ApiAndConfigMap,
            Mode::Api,
        ]));
        let focus = dice.pick(&["Nodes", "Nodes", "Karpenter", "Admin", "Dev"]);
        let mut now = NOW;
        for _ in 0..=dice.below(20) {
            now += SignedDuration::from_secs(1);
            world.edit(&mut dice, focus, now);
        }
        now += SignedDuration::from_secs(1);
        for finding in findings(&world, now) {
            // The auditor's own commands change nothing, and what an editor changes is unknown.
            let changes_nothing = |command: &String| {
                ["eks-access-auditor ", "kubectl edit "].iter().any(|it| command.starts_with(it))
            };
            if finding.fix.commands.iter().all(changes_nothing) {
                continue;
            }
            let mut fixed = world.clone();
            finding.fix.commands.iter().for_each(|command| fixed.run(command, now));
            check(
                &finding,
                &world,
                &fixed,
                now,
                &format!("seed {seed}: {}\n{}", finding.summary, finding.fix),
            );
            rules.insert(finding.rule);
        }
    }
    assert_eq!(rules.len(), 12, "these rules had a command tried: {rules:?}");
}

/// Runs the rules with a Terraform state that declares one entry, so that the other entries are
/// undeclared.
fn findings(world: &World, now: Timestamp) -> Vec<Finding> {
    let fleet = world.snapshot(now);
    let declared = declaring(&[Resource::entry("prod", &arn("Dev"))], &fleet);
    report::findings(&fleet.clusters[0], &fleet, Some(&declared))
}

fn check(finding: &Finding, before: &World, after: &World, now: Timestamp, context: &str) {
    let text = &finding.fix.text;
    let rule = finding.rule.as_str();
    // Some fixes have a manual second step, such as choosing a role or editing a row. Their
    // commands alone need not end the finding.
    let has_second_step = text.contains("; then create")
        || text.contains("Remove the row")
        || text.contains("there may be more routes");
    let is_only_lowered = rule == "revert-pending";
    assert!(
        has_second_step
            || findings(after, now).iter().all(|other| {
                other.id != finding.id || (is_only_lowered && other.severity == Severity::Low)
            }),
        "{context}\nis still found"
    );
    for who in EVERYONE {
        let had = before.abilities(who);
        let has = after.abilities(who);
        let is_subject = finding.principal == Some(arn(who));
        let is_named = match rule {
            _ if text.contains("disassociates the whole policy") => is_subject,
            "undeclared-access" => is_subject && !had.contains(JOIN),
            "principal-recreated" => is_subject && text.contains("overrides its row"),
            _ => text.contains(&format!("overrides the row of role/{who}")),
        };
        assert!(is_named || had.is_subset(&has), "{context}\n{who} loses {:?}", &had - &has);
        let may_gain = (is_subject && rule != "undeclared-access")
            || (who == "Nodes" && before.mode != after.mode);
        assert!(may_gain || has.is_subset(&had), "{context}\n{who} gains {:?}", &has - &had);
    }
}

impl World {
    /// Applies a printed command, and panics if EKS would refuse it.
    fn run(&mut self, command: &str, now: Timestamp) {
        let words = shlex::split(command).unwrap();
        let option =
            |name: &str| words.iter().skip_while(|word| *word != name).nth(1).map(String::as_str);
        let who = || -> Who {
            EVERYONE.into_iter().find(|who| option("--principal-arn") == Some(&arn(who))).unwrap()
        };
        match words[2].as_str() {
            "create-access-entry" => {
                let mut entry = ModelEntry::new(option("--type").unwrap(), now);
                entry.groups = option("--kubernetes-groups")
                    .map_or(Vec::new(), |groups| serde_json::from_str(groups).unwrap());
                assert!(self.mode.uses_entries() && self.iam.contains_key(who()), "{command}");
                assert!(self.entries.insert(who(), entry).is_none(), "{command}: it exists");
            }
            "delete-access-entry" => assert!(self.entries.remove(who()).is_some(), "{command}"),
            "associate-access-policy" => {
                let scope: Value =
                    serde_json::from_str(option("--access-scope").unwrap()).unwrap_or_default();
                let namespaces =
                    serde_json::from_value(scope["namespaces"].clone()).unwrap_or_default();
                let (_, policy) = option("--policy-arn").unwrap().rsplit_once('/').unwrap();
                self.entries
                    .get_mut(who())
                    .expect(command)
                    .policies
                    .insert(policy.to_owned(), namespaces);
            }
            "disassociate-access-policy" => {
                let (_, policy) = option("--policy-arn").unwrap().rsplit_once('/').unwrap();
                self.entries.get_mut(who()).expect(command).policies.remove(policy).expect(command);
            }
            "update-cluster-config" if self.mode == Mode::ConfigMap => self.turn_entries_on(now),
            "configmap" if option("--context").is_some() => self.aws_auth = AwsAuth::default(),
            _ => panic!("the model cannot run {command}"),
        }
    }
}
