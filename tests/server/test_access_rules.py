"""Every rule of access, at every door of harness/doors.py."""

import hashlib
import re
import shutil
from typing import NamedTuple

import pytest
from cryptography.hazmat.primitives import serialization
from grpc import StatusCode
from harness import API, BIN, PORTS, Server, doors, eventually, read_records
from harness.pki import tokens
from harness.web import access_key

CONFIG = f"""
kms = true
manage_keys = true
[audit]
file = "audit"
key = "seal"
[key.k65]
external_mu = true
[key.k87]
context = "c"
[key.relaese]
context = "c"
[key.digests]
mode = "prehash"

[caller.all]
{tokens("all")}
sign = ["*"]
sign_mu = ["*"]
verify = ["*"]
public_key = ["*"]
manage = ["*"]
[caller.expired]
{tokens("expired", ", expires = 2001-01-01")}
sign = ["*"]
verify = ["*"]
public_key = ["*"]
[caller.other]
{tokens("other")}
sign = ["k4", "k444", "t*"]
verify = ["k4", "k444", "t*"]
public_key = ["k4", "k444", "t*"]
[caller.sign]
{tokens("sign")}
sign = ["*"]
[caller.sign_mu]
{tokens("sign_mu")}
sign_mu = ["*"]
[caller.verify]
{tokens("verify")}
verify = ["*"]
[caller.public_key]
{tokens("public_key")}
public_key = ["*"]
[caller.manage]
{tokens("manage")}
manage = ["*"]
[caller.thrifty]
{tokens("thrifty")}
sign = ["*"]
signatures_per_second = 1
"""
MESSAGE, MU = {"message": b"m"}, {"mu": bytes(64)}
DENIED, STRANGER = StatusCode.PERMISSION_DENIED, StatusCode.UNAUTHENTICATED


class Rule(NamedTuple):
    code: StatusCode
    words: str
    token: str | None = "all"
    key: str = "k44"
    version: int = 1
    item: dict = MESSAGE


def rules_for(permission):
    lacks = f"lacks the permission {permission} on key"
    others = {"sign", "sign_mu", "verify", "public_key", "manage"} - {permission}
    return {
        "no credentials": Rule(STRANGER, "no bearer token", None),
        "an unknown token": Rule(STRANGER, "not known", "wrong"),
        "an expired token": Rule(STRANGER, "has expired", "expired"),
        "other keys' permission": Rule(DENIED, lacks, "other"),
        "no word of an absent key": Rule(DENIED, lacks, "other", "absent"),
        **{f"{other} alone": Rule(DENIED, lacks, other) for other in sorted(others)},
        "an absent key": Rule(StatusCode.NOT_FOUND, "no key named", key="absent"),
        "an absent version": Rule(StatusCode.NOT_FOUND, "version 9", version=9),
        "a disabled version": Rule(StatusCode.FAILED_PRECONDITION, "is disabled", key="two"),
        "a disabled key": Rule(StatusCode.FAILED_PRECONDITION, "is disabled", key="off"),
    }


SIGNING_RULES = rules_for("sign") | {
    "mu without sign_mu": Rule(DENIED, "permission sign_mu", "sign", "k65", item=MU),
    "a staged version": Rule(StatusCode.FAILED_PRECONDITION, "staged", key="two", version=3),
    "a pinned context": Rule(DENIED, "pinned to the context", key="k87"),
    "misspelt rules": Rule(DENIED, "'relaese' may be meant for it", key="release"),
    "a pinned mode": Rule(DENIED, "pinned to pre-hashes", key="digests"),
    "the audit log's key": Rule(DENIED, "seals the audit log", key="seal"),
    "a copy of that key": Rule(DENIED, "seals the audit log", key="copy"),
    "a short mu": Rule(StatusCode.INVALID_ARGUMENT, "mu has 1 byte", key="k65", item={"mu": b"x"}),
    "a long message": Rule(
        StatusCode.INVALID_ARGUMENT, "the limit is", item={"message": bytes(2**20 + 1)}
    ),
}


@pytest.fixture(scope="module")
def folder(cli, keys, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rules")
    own = shutil.copytree(keys, folder / "keys")
    for change in (
        "create digests",
        "create release",
        "create seal",
        f"import copy {own}/seal.v1.pem",
        "create off",
        "disable off",
        "rotate two --stage",
        "disable two --key-version 1",
    ):
        cli.run("key", *change.split(), "--keys", own)

    def with_access_key(table):
        expiry = ", expires = 2001-01-01" if table[1] == "expired" else ""
        return f"{table[0]}\n{access_key(folder, table[1], expiry)}"

    (folder / "sigmill.toml").write_text(re.sub(r"\[caller.(\w+)\]", with_access_key, CONFIG))
    return folder


@pytest.fixture
def server(api, folder):
    """One for each door, since only a few strangers get a line of their own."""
    (folder / "audit").unlink(missing_ok=True)
    flags = [*API, "--keys", folder / "keys", "--config", folder / "sigmill.toml"]
    running = Server(api, folder / "log", [BIN / "sigmill", "serve", *PORTS, *flags], {})
    yield running
    running.stop()


def calls(folder):
    return [line for line in read_records(folder / "audit") if "event" not in line]


def check(rules, method, server, folder, call):
    """Each refusal has its code and its words, and is in the audit log."""
    for name, rule in rules.items():
        before = len(calls(folder))
        with pytest.raises(doors.Refused) as refused:
            call(rule)
        assert (refused.value.code, rule.words in refused.value.words) == (rule.code, True), name
        line = calls(folder)[before]
        told = line["item_error"] if line["outcome"] == "OK" else line["outcome"]
        caller = None if rule.code == STRANGER else rule.token
        assert (line["method"], line["caller"]) == (method, caller), name
        assert told.startswith(rule.code.name), name
    assert server.metric("signatures_total") == server.metric("verifications_total") == 0
    assert server.metric("calls_total", method=method) >= len(rules)


@pytest.mark.parametrize("method", doors.SIGNING)
def test_signing(server, folder, pyca, method):
    door = doors.SIGNING[method]
    takes_mu = method not in doors.WITHOUT_MU
    rules = {
        name: rule for name, rule in SIGNING_RULES.items() if takes_mu or "mu" not in rule.item
    }
    if method in doors.WITH_OWN_SIZES:
        del rules["a long message"]
    check(rules, method, server, folder, lambda r: door(server, *r[2:5], **r.item))

    pyca("k44").public_key().verify(door(server, "sign", "k44", 1, **MESSAGE), b"m")
    public = pyca("k65").public_key()
    tr = hashlib.shake_256(public.public_bytes_raw()).digest(64)
    mu = hashlib.shake_256(tr + b"\0\0m").digest(64)
    if takes_mu:
        public.verify(door(server, "sign_mu", "k65", 1, mu=mu), b"m")

    def refusal(token):
        try:
            door(server, token, "k44", 1, **MESSAGE)
        except doors.Refused as refused:
            return refused.code, refused.words
        return None

    code, words = eventually(lambda: refusal("thrifty"))
    assert (code, "spent its quota" in words) == (StatusCode.RESOURCE_EXHAUSTED, True)

    (folder / "full").symlink_to("/dev/full")
    (folder / "full").replace(folder / "audit")
    assert eventually(lambda: refusal("sign"))[0] == StatusCode.UNAVAILABLE


@pytest.mark.parametrize("method", doors.ISSUING)
def test_issuing(server, folder, method):
    door = doors.ISSUING[method]
    rules = {
        name: rule for name, rule in SIGNING_RULES.items() if rule.item == MESSAGE
    } | rules_for("sign_jwt")
    del rules["sign alone"]  # which allows it
    check(rules, method, server, folder, lambda r: door(server, *r[2:5]))
    assert door(server, "sign", "k44", 1).count(".") == 2


@pytest.mark.parametrize("method", doors.VERIFYING)
def test_verifying(server, folder, pyca, method):
    door = doors.VERIFYING[method]
    claim = {"item": MESSAGE, "signature": pyca("two", 3, folder / "keys").sign(b"m")}
    check(rules_for("verify"), method, server, folder, lambda r: door(server, *r[2:5], **claim))
    assert [door(server, "verify", "two", version, **claim) for version in (2, 3)] == [False, True]
    if method == "transit.Verify":
        return  # its signatures name their version
    for version, valid in ((1, False), (2, True), (3, True)):  # the first is disabled
        claim["signature"] = pyca("two", version, folder / "keys").sign(b"m")
        assert door(server, "verify", "two", 0, **claim) == valid


@pytest.mark.parametrize("method", doors.PUBLIC_KEY)
def test_public_keys(server, folder, pyca, method):
    door = doors.PUBLIC_KEY[method]
    check(rules_for("public_key"), method, server, folder, lambda r: door(server, *r[2:5]))
    staged = serialization.load_pem_public_key(door(server, "public_key", "two", 3).encode())
    assert staged == pyca("two", 3, folder / "keys").public_key()


@pytest.mark.parametrize("method", doors.CHANGING)
def test_changing_keys(server, folder, method):
    rules = {
        name: rule for name, rule in rules_for("manage").items() if rule.code in (STRANGER, DENIED)
    }
    rules["the audit log's key"] = Rule(DENIED, "seals the audit log", key="seal")
    if "Create" not in method:
        rules["an absent key"] = Rule(StatusCode.NOT_FOUND, "no key named", key="absent")
    before = sorted((folder / "keys").iterdir())
    check(rules, method, server, folder, lambda r: doors.CHANGING[method](server, r.token, r.key))
    assert sorted((folder / "keys").iterdir()) == before
