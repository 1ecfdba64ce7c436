"""Runs infra/generate.py on a copy of the files that it reads and writes."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
HUB = "template.yaml"
MEMBER = "infra/member-role.yaml"
FORWARDING = "infra/event-forwarding.yaml"
TERRAFORM = "infra/terraform/member-role/read-account.yaml.tftpl"
PEOPLE = "infra/terraform/member-role/read-people.yaml.tftpl"
RELAYS = "infra/terraform/member-role/invoke-relays.yaml.tftpl"
SECURITY = "docs/security.md"
FILES = [HUB, MEMBER, FORWARDING, TERRAFORM, PEOPLE, RELAYS, SECURITY]

ACTION = "- eks:DescribeCluster #"
NEW_ACTION = "- eks:ListInsights # Read insights.\n" + " " * 18 + ACTION


class Generate(unittest.TestCase):
    def setUp(self) -> None:
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for path in [*FILES, "infra/generate.py"]:
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPO / path, self.root / path)

    def read(self, path: str) -> str:
        return (self.root / path).read_text()

    def edit(self, path: str, old: str, new: str) -> None:
        self.assertIn(old, self.read(path))
        (self.root / path).write_text(self.read(path).replace(old, new, 1))

    def generate(self, *flags: str, code: int = 0) -> str:
        command = [str(self.root / "infra/generate.py"), *flags]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, code, result.stderr)
        return result.stderr

    def assert_refused(self, message: str, *flags: str) -> None:
        before = [self.read(path) for path in FILES]
        self.assertIn(message, self.generate(*flags, code=1))
        self.assertEqual([self.read(path) for path in FILES], before)

    def test_a_new_action_reaches_every_copy(self) -> None:
        self.edit(MEMBER, ACTION, NEW_ACTION)
        self.assert_refused(f"Out of date: {HUB}, {TERRAFORM}, {SECURITY}.", "--check")
        self.generate()
        self.generate("--check")
        self.assertEqual(self.read(HUB).count("- eks:ListInsights #"), 2)
        self.assertIn("- eks:ListInsights\n", self.read(TERRAFORM))
        row = "| `eks:ListInsights` | `cluster/*` | Read insights. |\n"
        self.assertIn(row, self.read(SECURITY))

    def test_the_docs_list_a_literal_arn_too(self) -> None:
        arn = "}:podidentityassociation/*\n" + " " * 18 + "- arn:aws:s3:::logs/*\n"
        self.edit(MEMBER, "}:podidentityassociation/*\n", arn)
        self.generate()
        self.assertIn("`podidentityassociation/*`, `logs/*` |", self.read(SECURITY))

    def test_a_changed_event_reaches_both_rules(self) -> None:
        self.edit(FORWARDING, "- UpdateAccessEntry\n", "- TagResource\n")
        self.generate()
        self.assertEqual(self.read(HUB).count("- TagResource\n"), 2)
        self.assertNotIn("UpdateAccessEntry", self.read(HUB))

    def test_an_edited_copy_is_reported_and_restored(self) -> None:
        for path, old in [
            (HUB, "iam:ListUsers"),
            (HUB, "UpdateAccessEntry"),
            (HUB, "TrustTheHub"),
            (HUB, "forward-events"),
            (TERRAFORM, "iam:ListUsers"),
            (SECURITY, "iam:ListUsers"),
            (HUB, "sso:ListInstances"),
            (PEOPLE, "sso:ListInstances"),
            (SECURITY, "sso:ListInstances"),
        ]:
            with self.subTest(path=path, old=old):
                original = self.read(path)
                self.edit(path, old, "edited")
                self.assert_refused(f"Out of date: {path}.", "--check")
                self.generate()
                self.assertEqual(self.read(path), original)

    def test_what_cannot_be_copied_is_refused(self) -> None:
        for path, old, new, message in [
            (HUB, "  LocalChangeRule:", "  Renamed:", "at LocalChangeRule:"),
            (SECURITY, "<!-- infra/generate.py", "<!--", "exactly one table"),
            (MEMBER, ACTION, "- eks:DescribeCluster\n" + " " * 18 + ACTION, "# Reason"),
            (MEMBER, "}:cluster/*", "}:cluster/${ExternalId}", "${ExternalId}"),
            (MEMBER, "Sid: ListRegions", "Sid: !Ref ExternalId", "`!Ref`"),
            (MEMBER, 'Resource: "*"', "Resource: bucket", "each statement"),
        ]:
            with self.subTest(message):
                original = self.read(path)
                self.edit(path, old, new)
                self.assert_refused(message)
                (self.root / path).write_text(original)

    def test_a_template_may_reach_its_size_limit_but_not_pass_it(self) -> None:
        for path, limit in [(MEMBER, 51_200), (FORWARDING, 51_200), (HUB, 500_000)]:
            with self.subTest(path):
                original = self.read(path)
                padding = "#" * (limit - len(original.encode()) - 1) + "\n"
                (self.root / path).write_text(padding + original)
                self.generate()
                (self.root / path).write_text("#" + padding + original)
                self.assert_refused(f"{path} is {limit + 1} bytes", "--check")
                (self.root / path).write_text(original)
                self.generate()
