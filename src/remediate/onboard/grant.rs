//! Decides how the auditor's principal gets access to each cluster, or why it cannot.

use super::request::{GrantKind, Request};
use crate::access::{ClusterAnalysis, Graph, PrincipalAccess};
use crate::model::{
    AccessEntry, Cluster, ClusterArn, EntryType, Mode, Principal, PrincipalKind, Refusal, Scope,
    Snapshot,
};
use crate::parse::aws_auth::{DataKey, quoted};
use crate::remediate::code::{comment, paragraph};
use crate::rules::{RuleContext, dual_mode_exception};

pub(super) const GROUP: &str = crate::model::AUDITOR_GROUP;
pub(super) const RBAC: &str = include_str!("../../../infra/rbac.yaml");

#[derive(Debug)]
pub(crate) struct Onboarding {
    pub(super) request: Request,
    pub(super) grants: Vec<ClusterGrant>,
    /// The clusters that may need a relay, each with its VPC.
    pub(super) private_clusters: Vec<(ClusterArn, String)>,
    /// Each account, Region or cluster that gets no grant, with the reason.
    pub left_out: Vec<(String, String)>,
}

#[derive(Debug)]
pub(super) struct ClusterGrant {
    pub cluster: ClusterArn,
    /// The authentication mode before any switch.
    pub mode: Mode,
    /// Whether the script switches the cluster from `CONFIG_MAP` to `API_AND_CONFIG_MAP`.
    pub switches: bool,
    pub principal: Principal,
    pub membership: Membership,
    /// Whether an access entry is safe to create without first checking aws-auth for a row.
    pub has_no_row_to_lose: bool,
    /// Whether the principal would lose no binding to its ARN, if `mapAccounts` admits it today.
    pub has_no_binding_to_lose: bool,
    pub notes: Vec<String>,
}

/// The access entry or aws-auth row that gives the principal access.
#[derive(Debug)]
pub(super) enum Membership {
    NewEntry,
    /// The principal ran the scan, and may be admin through an aws-auth row that was not read. An
    /// access entry would override that row.
    NewEntryIfNoRow,
    ExistingEntry(Box<AccessEntry>),
    NewRow,
    /// The principal has a row, which a second row or an access entry would override.
    ExistingRow,
    /// `mapAccounts` admits the principal under its ARN, and RBAC may bind that name. A row or an
    /// access entry would give it another username.
    MappedAccount,
}

impl Onboarding {
    /// Plans a grant for each cluster that `scope` selects. A saved snapshot may hold others too.
    pub(crate) fn of(fleet: &Snapshot, scope: &Scope, request: Request) -> Self {
        let filter = scope.filter();
        let clusters = fleet.clusters.iter().filter(|cluster| filter.matches(&cluster.arn));
        // If every named cluster was found, an unread account or Region hides none of them.
        let is_found = |name: &String| clusters.clone().any(|cluster| cluster.arn.is_named(name));
        let all_found = !scope.clusters.is_empty() && scope.clusters.iter().all(is_found);
        let gaps = fleet.fleet_gaps().into_iter();
        let gaps = gaps.filter(|gap| gap.essential && !all_found && filter.may_match(gap));
        let mut left_out: Vec<_> =
            gaps.map(|gap| (gap.location(), format!("{}. {}", gap.cause, gap.fix))).collect();
        let graph = Graph::new(fleet);
        let mut grants = Vec::new();
        let mut private_clusters = Vec::new();
        for cluster in clusters {
            let vpc = cluster.details.value().and_then(|details| details.network.relay_vpc());
            private_clusters.extend(vpc.map(|vpc| (cluster.arn.clone(), vpc.to_owned())));
            match ClusterGrant::of(cluster, &graph, &request) {
                Ok(grant) => grants.push(grant),
                Err(why) => left_out.push((cluster.arn.to_string(), why)),
            }
        }
        Self { request, grants, private_clusters, left_out }
    }

    /// Writes the opening comment of a grant, which says what the grant allows and how to apply it.
    pub(super) fn preface(&self, usage: &str) -> String {
        let purpose = match self.request.kind {
            GrantKind::Rbac => {
                "Lets eks-access-auditor read aws-auth and list RBAC, and nothing else."
            }
            GrantKind::ViewPolicy => {
                "Lets eks-access-auditor read aws-auth, by AmazonEKSViewPolicy on kube-system. \
                 That also shows the namespace's pods, logs and other ConfigMaps, though not its \
                 Secrets. RBAC stays unread, so access by groups and bindings stays unknown."
            }
        };
        let switch = self.grants.iter().any(|grant| grant.switches).then_some(
            "ONE-WAY: it switches CONFIG_MAP clusters to API_AND_CONFIG_MAP. EKS then gives each \
             managed node role an entry, which overrides any other groups in its row. Change the \
             mode in the code that manages those clusters too.",
        );
        self.preface_for(&[purpose, usage].into_iter().chain(switch).collect::<Vec<_>>())
    }

    /// Writes the paragraphs as a comment, followed by whatever was left out.
    pub(super) fn preface_for(&self, paragraphs: &[&str]) -> String {
        let left_out = self.left_out.iter();
        let left_out =
            left_out.map(|(place, why)| paragraph("LEFT OUT ", &format!("{place}: {why}")));
        comment(
            &paragraphs.iter().map(|text| paragraph("", text)).chain(left_out).collect::<String>(),
        )
    }
}

/// Searches the raw text of aws-auth, because a row in a key that does not parse takes effect again
/// once the key is fixed.
fn is_absent_from_aws_auth(principal: &Principal, cluster: &Cluster) -> bool {
    let name = format!("/{}", principal.name.to_lowercase());
    let may_map = |(key, text): (&String, &String)| {
        text.to_lowercase().contains(&name)
            || (key == DataKey::Accounts.as_str() && text.contains(&principal.account.to_string()))
    };
    cluster
        .aws_auth
        .live()
        .is_ok_and(|found| !found.is_some_and(|aws_auth| aws_auth.data.iter().any(may_map)))
}

/// Says how to grant to a principal that `mapAccounts` admits, so that it keeps its username.
pub(super) fn account_advice(principal: &Principal) -> String {
    format!(
        "mapAccounts admits the principal, and a new row or entry would end the access that RBAC \
         binds to its ARN. To keep that, give it a row with the username {} and the group {GROUP}.",
        principal.as_caller()
    )
}

impl ClusterGrant {
    /// The error is the reason to leave the cluster out, with the fix.
    fn of(cluster: &Cluster, graph: &Graph<'_>, request: &Request) -> Result<Self, String> {
        let fleet = graph.fleet;
        let analysis = ClusterAnalysis::new(cluster, graph).map_err(|why| why.to_string())?;
        let access = analysis.access();
        let grantee = request.grantee(&cluster.arn, fleet);
        let key = grantee.principal.key();
        let who = access.get(&key);
        let row = who.and_then(|who| who.row.as_ref());
        let sign_in = cluster.probe.sign_in.as_ref().filter(|sign_in| sign_in.caller.key() == key);
        let has_no_row_to_lose = access.mode == Mode::Api
            || (row.is_none()
                && (is_absent_from_aws_auth(&grantee.principal, cluster)
                    || sign_in
                        .is_some_and(|sign_in| sign_in.refusal == Some(Refusal::Unauthorized))
                    || grantee.is_only_an_auditor()
                    || request.assumes_no_row));

        // Without a row or an entry, a principal is listed only if a binding names its ARN.
        let has_no_binding_to_lose =
            who.is_none() && (access.rbac.is_some() || grantee.is_only_an_auditor());
        let is_admitted_by_account = access.maps_account(grantee.principal.account);

        let switches = request.switches_to_dual_mode && access.mode == Mode::ConfigMap;
        if switches {
            let exception = dual_mode_exception(&RuleContext::new(&analysis));
            if !exception.is_empty() {
                return Err(format!("the switch to dual mode keeps all access{exception}."));
            }
        }
        let membership = match (who.and_then(|who| who.entry.clone()), row) {
            (Some(entry), _) => Membership::ExistingEntry(Box::new(entry)),
            (None, Some(_)) => Membership::ExistingRow,
            (None, None) if is_admitted_by_account && !has_no_binding_to_lose => {
                Membership::MappedAccount
            }
            (None, None) if !access.mode.uses_entries() && !switches => Membership::NewRow,
            (None, None) if grantee.is_caller && !has_no_row_to_lose => Membership::NewEntryIfNoRow,
            (None, None) => Membership::NewEntry,
        };
        let obstacle = match &membership {
            Membership::ExistingEntry(entry)
                if entry.entry_type != EntryType::Standard
                    || who.is_some_and(PrincipalAccess::entry_is_stale) =>
            {
                Some("Its entry cannot work: it is stale or of a node type. Delete it.".into())
            }
            Membership::ExistingRow
                if row.is_some_and(|row| !row.groups.iter().any(|group| group == GROUP)) =>
            {
                Some(format!("It has an aws-auth row, which stays. Add the group {GROUP} to it."))
            }
            Membership::MappedAccount => Some(account_advice(&grantee.principal)),
            _ => None,
        };
        let grant = Self {
            cluster: cluster.arn.clone(),
            mode: access.mode,
            switches,
            principal: grantee.principal,
            membership,
            has_no_row_to_lose,
            has_no_binding_to_lose,
            notes: grantee.note.into_iter().collect(),
        };
        match request.kind {
            GrantKind::Rbac => {
                Ok(Self { notes: [grant.notes, Vec::from_iter(obstacle)].concat(), ..grant })
            }
            GrantKind::ViewPolicy => {
                // If the scan did not sign in as this principal, assume that a row in the auditor's
                // group works, because `--grant rbac` creates such a row.
                let row_works =
                    sign_in.map_or(obstacle.is_none(), |sign_in| sign_in.refusal.is_none());
                grant.with_view_policy(row_works, obstacle)
            }
        }
    }

    /// A `view-policy` grant uses only the AWS API and cannot read aws-auth when it is applied. So
    /// the scan must show that a new access entry would override no row.
    fn with_view_policy(self, row_works: bool, obstacle: Option<String>) -> Result<Self, String> {
        let why = match self.membership {
            Membership::ExistingRow if row_works => {
                return Ok(Self { switches: false, ..self });
            }
            Membership::ExistingEntry(_) | Membership::MappedAccount => {
                return obstacle.map_or(Ok(self), Err);
            }
            Membership::NewEntry if self.has_no_row_to_lose => return Ok(self),
            Membership::ExistingRow => {
                "the principal has an aws-auth row, which an entry would override. Use --grant \
                 rbac."
            }
            Membership::NewRow => {
                "a CONFIG_MAP cluster takes no access entry. Use --grant rbac, or add \
                 --switch-to-dual-mode, which is one-way."
            }
            Membership::NewEntry | Membership::NewEntryIfNoRow => {
                "aws-auth was not read, or may map the principal, and an entry would override \
                 that. If it has no row, add --assume-no-row."
            }
        };
        Err(why.to_owned())
    }

    pub(super) fn uses_entries(&self) -> bool {
        self.mode.uses_entries() || self.switches
    }

    pub(super) fn heading(&self) -> String {
        let notes = self.notes.iter().map(|note| paragraph("NOTE ", note));
        let head = format!("{} ({})\n", self.cluster, self.mode);
        comment(&(head + &notes.collect::<String>()))
    }

    /// Writes the aws-auth row in flow style, which is valid in a YAML list of either style.
    pub(super) fn row(&self) -> String {
        let is_role = self.principal.kind == PrincipalKind::Role;
        let username = format!("{GROUP}{}", if is_role { ":{{SessionName}}" } else { "" });
        let field = DataKey::of(&self.principal).arn_field();
        let arn = quoted(&self.principal.as_caller().to_string());
        format!("{{{field}: {arn}, username: \"{username}\", groups: [{GROUP}]}}")
    }

    /// Terraform and manifests cannot check aws-auth when they are applied, so they print this.
    pub(super) fn unread_row_advice(&self) -> String {
        let advice = format!(
            "aws-auth was not read, or may map {}, and an entry would override that. Use --emit \
             cli, or add --assume-no-row.",
            self.principal
        );
        comment(&paragraph("", &advice))
    }

    /// Terraform and manifests cannot add one row without owning the others, so they print this.
    pub(super) fn row_advice(&self) -> String {
        let key = DataKey::of(&self.principal);
        let advice = format!(
            "Add this item to {key} wherever aws-auth is managed, or use --emit cli:\n  - {}",
            self.row()
        );
        comment(&advice)
    }
}
