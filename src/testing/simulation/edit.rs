//! Makes random edits to rows, entries, policies, RBAC, IAM and the mode.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::dice::Dice;
use super::world::{
    AwsAuth, EVERYONE, ModelEntry, ModelRow, RIGHTS, SERVICE_ACCOUNT, Typo, Who, World, arn,
    is_user,
};
use crate::model::Mode;

const GROUPS: [&str; 3] = ["widgets", "gadgets", "unbound"];

/// Adds the item, or removes it if it is there.
pub(super) fn toggle<T: Ord>(all: &mut BTreeSet<T>, item: T) {
    if !all.remove(&item) {
        all.insert(item);
    }
}

impl World {
    /// Makes one random edit. `focus` is picked more often than other principals, so that its
    /// changes pile up.
    pub(super) fn edit(&mut self, dice: &mut Dice, focus: Who, at: Timestamp) {
        let who = if dice.below(2) == 0 { focus } else { dice.pick(&EVERYONE) };
        match dice.below(40) {
            0..8 => self.edit_rows(dice, who),
            8..11 => self.aws_auth.rows.retain(|row| row.who != who),
            11..23 if self.mode.uses_entries() => self.edit_entry(dice, who, at),
            23..26 => _ = self.entries.remove(who),
            26..30 => self.edit_rbac(dice),
            30..35 if self.iam.contains_key(who) && dice.below(3) > 0 => _ = self.iam.remove(who),
            30..36 => _ = self.iam.insert(who, at),
            36 => self.aws_auth.maps_member ^= true,
            37 => {
                self.aws_auth.typo =
                    dice.pick(&[None, None, Some(Typo::StrayLine), Some(Typo::MisspeltKey)]);
            }
            38 => self.aws_auth = AwsAuth::default(),
            39 if self.mode == Mode::ConfigMap => self.turn_entries_on(at),
            39 if dice.below(8) == 0 => self.mode = Mode::Api,
            _ => {}
        }
    }

    pub(super) fn edit_rbac(&mut self, dice: &mut Dice) {
        if dice.below(2) == 0 {
            let subjects = ["widgets".to_owned(), "unbound".to_owned(), arn("Partner"), arn("pat")];
            toggle(&mut self.admin_subjects, subjects[dice.below(subjects.len())].clone());
        } else {
            toggle(
                &mut self.rights,
                (dice.pick(&["widgets", "gadgets", "Dev"]), dice.pick(&RIGHTS)),
            );
        }
    }

    pub(super) fn edit_rows(&mut self, dice: &mut Dice, who: Who) {
        let row = |username: &str, groups| ModelRow { who, username: username.to_owned(), groups };
        let mut new = match dice.below(8) {
            0 | 1 => row(who, vec!["system:masters"]),
            2 => row(SERVICE_ACCOUNT, Vec::new()),
            3 | 4 if !is_user(who) => ModelRow::node(who),
            _ => row(who, Vec::new()),
        };
        new.groups.extend(GROUPS.into_iter().filter(|_| dice.below(4) == 0));
        if dice.below(4) > 0 {
            self.aws_auth.rows.retain(|row| row.who != who);
        }
        self.aws_auth.rows.push(new);
    }

    pub(super) fn edit_entry(&mut self, dice: &mut Dice, who: Who, at: Timestamp) {
        if !self.iam.contains_key(who) {
            return;
        }
        let kind = if !is_user(who) && who != "Partner" && dice.below(5) == 0 {
            "EC2_LINUX"
        } else {
            "STANDARD"
        };
        let entry = self.entries.entry(who).or_insert_with(|| ModelEntry::new(kind, at));
        let policy = format!(
            "AmazonEKS{}Policy",
            dice.pick(&["ClusterAdmin", "Admin", "View", "SecretReader"])
        );
        match dice.below(5) {
            0 if entry.kind == "STANDARD" => {
                entry.groups =
                    GROUPS.into_iter().filter(|_| dice.below(2) == 0).map(str::to_owned).collect();
            }
            0 | 1 => _ = entry.policies.pop_first(),
            _ => {
                let namespaces = dice.pick(&[&[][..], &[], &["a"], &["b"], &["a", "b"]]);
                entry.policies.insert(policy, namespaces.iter().map(ToString::to_string).collect());
            }
        }
    }
}
