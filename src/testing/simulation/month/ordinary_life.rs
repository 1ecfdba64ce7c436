//! The events that nobody wants a message about. A larger organization has more of each.

use super::DAYS;
use super::organization::{CLUSTERS, Organization, pipeline};
use super::site::Site;
use crate::testing::Row;
use crate::testing::rbac::{cluster_role, rule};

type Event = fn(&mut Organization);

/// Each event, and how often it happens in a month of 54 clusters.
const EVENTS: [(Event, usize); 8] = [
    (open_preview, 75),
    (add_team_namespace, 27),
    (roll_node_group, 26),
    (replace_karpenter_role, 4),
    (upgrade_add_on, 20),
    (change_developers, 10),
    (grant_view, 10),
    (Organization::add_cluster, 2),
];

pub(super) fn schedule(organization: &mut Organization) {
    for (event, count) in EVENTS {
        for _ in 0..count * organization.scale {
            let day = 2 + organization.dice.below(DAYS - 1);
            organization.on_day(day, event);
        }
    }
    let day = 2 + organization.dice.below(DAYS - 2);
    for _ in 0..3 * organization.scale {
        organization.on_day(day, |it| _ = recreate_role_of("Developers", it));
    }
}

fn open_preview(organization: &mut Organization) {
    let site = 11 + CLUSTERS * organization.dice.below(organization.scale);
    let name = format!("preview-{}", organization.suffix());
    organization.sites[site].add_namespace(&name);
    let days = 1 + organization.dice.below(4);
    organization.after_days(days, move |it| {
        it.sites[site].cluster.rbac.retain(|object| object["metadata"]["namespace"] != *name);
    });
}

fn add_team_namespace(organization: &mut Organization) {
    let site = organization.dice.below(organization.sites.len());
    let name = format!("service-{}", organization.suffix());
    organization.sites[site].add_namespace(&name);
}

/// EKS maps the new group's role. The old group and its role go a day later, and a later apply
/// declares the new row.
fn roll_node_group(organization: &mut Organization) {
    let site = organization.take_site(3, |_| true);
    let role = organization.create_node_role(site, "workers");
    let name = format!("workers-{}", organization.suffix());
    let (old, group) = organization.sites[site].cluster.node_groups.first_key_value().unwrap();
    let (old, old_role) = (old.clone(), group.role.clone());
    organization.sites[site].add_node_group(&name, &role);
    let does_entry_stay = organization.dice.below(3) == 0;
    organization.after_days(1, move |it| {
        it.sites[site].delete_node_group(&old, does_entry_stay);
        it.edit_iam(|iam| iam.delete_principal(&old_role));
        it.sites[site].declared.push(Row::node(&role));
    });
    organization.after_days(3, move |it| it.sites[site].apply());
}

/// Terraform maps the new role, and removes the old one two days later.
fn replace_karpenter_role(organization: &mut Organization) {
    let site = organization.take_site(2, |_| true);
    let cluster = &organization.sites[site].cluster;
    let old = cluster.principals().find(|arn| arn.contains("-karpenter-")).unwrap().to_owned();
    let role = organization.create_node_role(site, "karpenter");
    organization.sites[site].map_nodes(&role);
    organization.after_days(2, move |it| {
        it.sites[site].unmap(&old);
        it.edit_iam(|iam| iam.delete_principal(&old));
    });
}

fn upgrade_add_on(organization: &mut Organization) {
    let site = organization.dice.below(organization.sites.len());
    let resources = ["services", &format!("routes{}", organization.suffix())];
    let role = cluster_role("ingress", &[rule(&[""], &resources, &["get", "list", "watch"])]);
    let rbac = &mut organization.sites[site].cluster.rbac;
    rbac.retain(|it| it["kind"] != "ClusterRole" || it["metadata"]["name"] != "ingress");
    rbac.push(role);
}

fn change_developers(organization: &mut Organization) {
    let joiner = format!("developer-{}", organization.suffix());
    let developers = organization.groups.get_mut("Developers").unwrap();
    developers.pop_first();
    developers.insert(joiner);
}

fn grant_view(organization: &mut Organization) {
    let site = organization.take_site(0, |_| true);
    let name = format!("dashboard-{}", organization.suffix());
    let role = organization.sites[site].role(&name);
    organization.create_role(&role, pipeline("dashboards"));
    organization.sites[site].map_to_group(&role, "viewers");
}

/// Identity Center gives a permission set a new role in one account. Terraform maps it a day later.
/// Returns one of the account's clusters.
pub(super) fn recreate_role_of(set: &'static str, organization: &mut Organization) -> usize {
    let day = organization.day;
    let busy = organization.sites.iter().filter(|site| site.busy_until >= day);
    let busy: Vec<_> = busy.map(|site| site.cluster.id.account.clone()).collect();
    let first = organization.take_site(1, |site| !busy.contains(&site.cluster.id.account));
    let account = organization.sites[first].cluster.id.account.clone();
    let key = (account.clone(), set);
    let old = organization.permission_sets[&key].clone();
    organization.provision(&account, set);
    let new = organization.permission_sets[&key].clone();
    let is_affected = move |site: &&mut Site| site.cluster.id.account == account;
    organization.sites.iter_mut().filter(&is_affected).for_each(|site| site.busy_until = day + 1);
    organization.after_days(1, move |it| {
        for site in it.sites.iter_mut().filter(is_affected) {
            site.unmap(&old);
            match set {
                "Admins" => site.map_admin(&new),
                _ => site.map_to_group(&new, "developers"),
            }
        }
    });
    first
}
