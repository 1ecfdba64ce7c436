//! The events that the person on call must hear of on their day.

use super::DAYS;
use super::ordinary_life::recreate_role_of;
use super::organization::Organization;
use super::site::Site;
use crate::model::Mode;
use crate::testing::trust::{self, GITHUB};
use crate::testing::{Entry, Row, bind};

/// One message of this day must have all of these words.
pub(super) struct Incident {
    pub day: usize,
    pub words: Vec<String>,
}

const INCIDENTS: [fn(&mut Organization); 8] = [
    support_joins_the_admins,
    break_glass_signs_in,
    admins_role_is_recreated,
    binding_makes_developers_admin,
    apply_erases_fargate_row,
    apply_overwrites_aws_auth,
    trust_policy_is_opened,
    entry_is_made_by_hand,
];

pub(super) fn schedule(organization: &mut Organization) {
    for incident in INCIDENTS {
        let day = 2 + organization.dice.below(DAYS - 4);
        organization.on_day(day, incident);
    }
}

impl Organization {
    fn expect(&mut self, site: Option<usize>, words: &[&str]) {
        let name = site.map(|site| self.sites[site].cluster.id.name.clone());
        let words = words.iter().map(|word| (*word).to_owned()).chain(name).collect();
        self.incidents.push(Incident { day: self.day, words });
    }
}

fn has_only_aws_auth(site: &Site) -> bool {
    site.cluster.mode == Mode::ConfigMap
}

fn support_joins_the_admins(organization: &mut Organization) {
    organization.groups.get_mut("Admins").unwrap().insert("support-desk".to_owned());
    organization.expect(None, &["support-desk became cluster admin"]);
}

fn break_glass_signs_in(organization: &mut Organization) {
    let site = organization.take_site(0, |_| true);
    let role = organization.sites[site].role("break-glass");
    organization.sign_in(site, &role, Some("admin-2"));
    organization.expect(Some(site), &["role/break-glass", "signed in", "admin-2"]);
}

fn admins_role_is_recreated(organization: &mut Organization) {
    let site = recreate_role_of("Admins", organization);
    organization.expect(Some(site), &["are locked out"]);
}

fn binding_makes_developers_admin(organization: &mut Organization) {
    let site = organization.take_site(2, |_| true);
    let binding = bind("developers", "cluster-admin");
    organization.sites[site].write("operator/admin-1", |cluster| cluster.rbac(binding.clone()));
    organization.expect(Some(site), &["became cluster admin", "operator/admin-1"]);
    organization.after_days(2, move |it| it.sites[site].cluster.rbac.retain(|it| *it != binding));
}

/// Nobody acts on the warning, so the next apply causes an outage.
fn apply_erases_fargate_row(organization: &mut Organization) {
    let site = organization.take_site(3, has_only_aws_auth);
    let role = organization.create_node_role(site, "batch");
    organization.sites[site].add_fargate_profile("batch", &role);
    organization.expect(Some(site), &["New (", "next", "-batch-"]);
    organization.after_days(2, move |it| {
        it.sites[site].apply();
        it.expect(Some(site), &["New (critical)", "Fargate", "terraform"]);
    });
    organization.after_days(3, move |it| {
        it.sites[site].declared.push(Row::fargate(&role));
        it.sites[site].apply();
        it.expect(Some(site), &["Outage over"]);
    });
}

/// An apply from an outdated branch keeps only the first rows.
fn apply_overwrites_aws_auth(organization: &mut Organization) {
    let site = organization.take_site(1, has_only_aws_auth);
    let lost = organization.sites[site].declared.split_off(1);
    organization.sites[site].apply();
    organization.expect(Some(site), &["New (critical)", "To roll back"]);
    organization.after_days(1, move |it| {
        it.sites[site].declared.extend(lost);
        it.sites[site].apply();
        it.expect(Some(site), &["Outage over"]);
    });
}

fn trust_policy_is_opened(organization: &mut Organization) {
    let site = organization.take_site(0, |_| true);
    let role = organization.sites[site].role("terraform");
    organization.edit_iam(|iam| iam.trusting(&role, &[trust::issuer(GITHUB)]));
    organization.expect(Some(site), &["role/terraform", "GitHub"]);
}

fn entry_is_made_by_hand(organization: &mut Organization) {
    let site = organization.take_site(0, |site| !has_only_aws_auth(site));
    let role = organization.sites[site].role("contractor");
    let entry = Entry::viewer(&role).created(organization.now);
    organization.sites[site].write("operator/admin-3", |cluster| cluster.entry(entry));
    organization.expect(Some(site), &["role/contractor", "operator/admin-3"]);
}
