"""The baseline: reads what a scan reads, with boto3 and 32 threads, and runs no rule.

It avoids the usual waste. One session parses each service's model once, each
account and Region has one client, and each cluster has one TLS connection.
No role of the benchmark's fleet trusts Pod Identity, so neither it nor a scan
reads associations.
"""

import base64
import json
import ssl
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, TypedDict

import boto3
import urllib3
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

if TYPE_CHECKING:
    from mypy_boto3_eks import EKSClient
    from mypy_boto3_iam import IAMClient
    from mypy_boto3_organizations import OrganizationsClient

THREADS = 32
ROLE = "EksAccessAuditor"
AWS_AUTH = "/api/v1/namespaces/kube-system/configmaps/aws-auth"
RBAC = "/apis/rbac.authorization.k8s.io/v1/"
RBAC_KINDS = ("clusterrolebindings", "rolebindings", "clusterroles", "roles")
WITHOUT_POLICIES = ("EC2_LINUX", "EC2_WINDOWS", "FARGATE_LINUX")

SESSION = boto3.Session()
# Clients are thread-safe, but the session that makes them is not.
SESSION_LOCK = threading.Lock()
# The ARNs of the AWS managed policies that have been read.
AWS_POLICIES: set[str] = set()


class Keys(TypedDict):
    aws_access_key_id: str
    aws_secret_access_key: str
    aws_session_token: str | None


def own_keys() -> Keys:
    credentials = SESSION.get_credentials()
    if credentials is None:
        raise SystemExit("no AWS credentials")
    return Keys(
        aws_access_key_id=credentials.access_key,
        aws_secret_access_key=credentials.secret_key,
        aws_session_token=credentials.token,
    )


def token(keys: Keys, region: str, cluster: str) -> str:
    url = f"https://sts.{region}.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15"
    request = AWSRequest("GET", url, headers={"x-k8s-aws-id": cluster})
    credentials = Credentials(
        keys["aws_access_key_id"],
        keys["aws_secret_access_key"],
        keys["aws_session_token"],
    )
    SigV4QueryAuth(credentials, "sts", region, expires=60).add_auth(request)
    encoded = base64.urlsafe_b64encode(str(request.url).encode()).decode()
    return "k8s-aws-v1." + encoded.rstrip("=")


def read_kubernetes(endpoint: str, authority: str, bearer: str) -> Iterator[object]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=base64.b64decode(authority).decode())
    headers = {"authorization": f"Bearer {bearer}"}
    with urllib3.PoolManager(ssl_context=context, headers=headers) as http:
        reply = http.request("GET", endpoint + AWS_AUTH)
        if reply.status != 200:
            raise RuntimeError(f"{endpoint} answered {reply.status}")
        yield reply.json()
        for kind in RBAC_KINDS:
            fields = {"limit": "500"}
            while True:
                page = http.request("GET", endpoint + RBAC + kind, fields=fields).json()
                yield page["items"]
                if not (more := page["metadata"].get("continue")):
                    break
                fields["continue"] = more


def read_cluster(eks: "EKSClient", keys: Keys, name: str) -> Iterator[object]:
    cluster = eks.describe_cluster(name=name)["cluster"]
    yield cluster
    policies = eks.get_paginator("list_associated_access_policies")
    for entries in eks.get_paginator("list_access_entries").paginate(clusterName=name):
        for arn in entries["accessEntries"]:
            entry = eks.describe_access_entry(clusterName=name, principalArn=arn)
            yield entry
            if entry["accessEntry"]["type"] not in WITHOUT_POLICIES:
                yield from policies.paginate(clusterName=name, principalArn=arn)
    for groups in eks.get_paginator("list_nodegroups").paginate(clusterName=name):
        for group in groups["nodegroups"]:
            yield eks.describe_nodegroup(clusterName=name, nodegroupName=group)
    for page in eks.get_paginator("list_fargate_profiles").paginate(clusterName=name):
        for profile in page["fargateProfileNames"]:
            yield eks.describe_fargate_profile(
                clusterName=name, fargateProfileName=profile
            )
    for listed in eks.get_paginator("list_capabilities").paginate(clusterName=name):
        for capability in listed["capabilities"]:
            wanted = capability["capabilityName"]
            yield eks.describe_capability(clusterName=name, capabilityName=wanted)
    providers = eks.get_paginator("list_identity_provider_configs")
    for configs in providers.paginate(clusterName=name):
        for config in configs["identityProviderConfigs"]:
            yield eks.describe_identity_provider_config(
                clusterName=name, identityProviderConfig=config
            )
    yield from read_kubernetes(
        cluster["endpoint"],
        cluster["certificateAuthority"]["data"],
        token(keys, eks.meta.region_name, name),
    )


def read_region(keys: Keys, region: str) -> list[list[object]]:
    with SESSION_LOCK:
        eks = SESSION.client("eks", region_name=region, **keys)
    pages = eks.get_paginator("list_clusters").paginate()
    names = [name for page in pages for name in page["clusters"]]
    clusters = [list(read_cluster(eks, keys, name)) for name in names]
    eks.close()
    return clusters


def read_aws_policy(iam: "IAMClient", arn: str) -> Iterator[object]:
    with SESSION_LOCK:
        if arn in AWS_POLICIES:
            return
        AWS_POLICIES.add(arn)
    version = iam.get_policy(PolicyArn=arn)["Policy"]["DefaultVersionId"]
    yield iam.get_policy_version(PolicyArn=arn, VersionId=version)


def read_iam(iam: "IAMClient") -> Iterator[object]:
    for page in iam.get_paginator("get_account_authorization_details").paginate(
        Filter=["User", "Group", "Role", "LocalManagedPolicy"],
        PaginationConfig={"PageSize": 1000},
    ):
        yield page
        for role in page["RoleDetailList"]:
            for policy in role.get("AttachedManagedPolicies", []):
                if ":aws:policy/" in policy["PolicyArn"]:
                    yield from read_aws_policy(iam, policy["PolicyArn"])


def read_scps(client: "OrganizationsClient") -> Iterator[object]:
    yield client.list_roots()
    targets = client.get_paginator("list_targets_for_policy")
    policies = client.get_paginator("list_policies")
    for page in policies.paginate(Filter="SERVICE_CONTROL_POLICY"):
        for policy in page["Policies"]:
            yield client.describe_policy(PolicyId=policy["Id"])
            yield from targets.paginate(PolicyId=policy["Id"])


def read_account(keys: Keys) -> tuple[list[str], list[object]]:
    """Returns the enabled Regions, and IAM's replies."""
    with SESSION_LOCK:
        account = SESSION.client("account", **keys)
        iam = SESSION.client("iam", **keys)
    pages = account.get_paginator("list_regions").paginate(
        RegionOptStatusContains=["ENABLED", "ENABLED_BY_DEFAULT"],
        PaginationConfig={"PageSize": 50},
    )
    regions = [region["RegionName"] for page in pages for region in page["Regions"]]
    identities = list(read_iam(iam))
    account.close()
    iam.close()
    return regions, identities


def main() -> None:
    sts = SESSION.client("sts")
    hub = sts.get_caller_identity()["Account"]
    organizations = SESSION.client("organizations")
    pages = organizations.get_paginator("list_accounts").paginate()
    accounts = [account["Id"] for page in pages for account in page["Accounts"]]
    scps = list(read_scps(organizations))

    def enter(account: str) -> Keys:
        if account == hub:
            return own_keys()
        role = f"arn:aws:iam::{account}:role/{ROLE}"
        keys = sts.assume_role(RoleArn=role, RoleSessionName="collect")["Credentials"]
        return Keys(
            aws_access_key_id=keys["AccessKeyId"],
            aws_secret_access_key=keys["SecretAccessKey"],
            aws_session_token=keys["SessionToken"],
        )

    with ThreadPoolExecutor(THREADS) as pool:
        entered = list(pool.map(enter, accounts))
        read = list(pool.map(read_account, entered))
        by_account = [
            pool.map(partial(read_region, keys), regions)
            for keys, (regions, _) in zip(entered, read, strict=True)
        ]
        clusters = [it for regions in by_account for found in regions for it in found]
    counts = {
        "accounts": len(read),
        "clusters": len(clusters),
        "scp_replies": len(scps),
    }
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
