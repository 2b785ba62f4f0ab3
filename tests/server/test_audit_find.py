"""`sigmill audit find`, and the logs of several replicas."""

import base64
import gzip
import json
import os

import pytest
from harness import API, ROOT, doors, eventually, read_records
from harness.pki import tokens


def config(name):
    callers = "".join(
        f'[caller.{who}]\n{tokens(who)}\nsign = ["*"]\nsign_mu = ["*"]\npublic_key = ["*"]\n'
        for who in ("ci", "web")
    )
    return f'[audit]\nfile = "{name}"\nkey = "k87"\n{callers}'


@pytest.fixture
def find(cli, keys, tmp_path, monkeypatch):
    """Gives the callers of the lines that it prints, and what it says."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "audit.pem").write_bytes(cli.run("key", "public", "k87", "--keys", keys).stdout)

    def search(logs, *signatures, status=0):
        flags = ["--public-key", "audit.pem", "--signature", *signatures]
        done = cli.run("audit", "find", *logs.split(), *flags, status=status)
        return [json.loads(line)["caller"] for line in done.stdout.splitlines()], done.stderr

    return search


def sign(cli, server, who, *arguments):
    return cli.run(
        "sign", "--key", "k44", "--server", server.address, *arguments, env={"SIGMILL_TOKEN": who}
    ).stdout


def test_each_door_logs_its_signatures(guarded, tmp_path):
    server = guarded("--kms", *API, more='[audit]\nfile = "audit"')
    made = {
        name: door(server, "all", "k44", 1, message=b"m") for name, door in doors.SIGNING.items()
    }
    for name, door in doors.ISSUING.items():
        made[name] = base64.urlsafe_b64decode(door(server, "all", "k44", 1).split(".")[2] + "==")
    logged = {r["method"]: r.get("signature_prefixes") for r in read_records(tmp_path / "audit")}
    assert {name: base64.b64decode(logged[name]) for name in made} == {
        name: signature[:9] for name, signature in made.items()
    }


def test_every_form_of_a_signature_is_found(cli, serve, find, tmp_path):
    server = serve(config=config("log"))
    (tmp_path / "small").write_text("the same bytes\n")
    (tmp_path / "large").write_bytes(bytes(2**21))
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/a").write_text("a")
    forms = {
        "records": ["--lines", "small"],
        "mu": ["large"],
        "prehash": ["small", "--prehash"],
        "jws-record": ["--lines", "small", "--jws"],
        "dsse-record": ["--lines", "small", "--dsse", "--payload-type", "text/plain"],
    }
    for name, arguments in forms.items():
        sign(cli, server, "ci", *arguments, "--out", name)
    sign(cli, server, "ci", "tree", "--manifest", "manifest")
    sign(cli, server, "web", "small")
    server.stop()

    raw = (tmp_path / "small.sig").read_bytes()
    wrapped = base64.encodebytes(raw).decode()
    texts = {
        "hex": raw.hex().upper(),
        "base64": "\ufeff" + wrapped.replace("\n", "\r\n"),
        "pem": f"-----BEGIN SIGNATURE-----\n{wrapped}-----END SIGNATURE-----\n",
        "lines": f"{raw.hex()}\n\n{base64.urlsafe_b64encode(raw).decode()}",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    for name in ("small.sig", *texts):
        assert find("log", name)[0] == ["web"], name
    (tmp_path / "jws").write_text(read_records(tmp_path / "jws-record")[0]["jws"] + "\n")
    (envelope,) = read_records(tmp_path / "dsse-record")
    (tmp_path / "pretty").write_text(json.dumps(envelope, indent=2))
    for name in (*forms, "jws", "manifest.sig", "pretty"):
        assert find("log", name)[0] == ["ci"], name
    callers, said = find("log", *forms, "hex")
    assert callers == ["ci"] * len(forms) + ["web"]
    assert "6 of 6 signatures are accounted for\n" in said

    for text, words in {"": "is empty", "abcd": "2420", f"{raw.hex()}\nabcd": "line 2"}.items():
        (tmp_path / "bad").write_text(text)
        assert words in find("log", "bad", status=2)[1]


def test_replicas_gaps_and_a_stolen_key(cli, keys, serve, find, verify, tmp_path):
    (tmp_path / "lines").write_text("".join(f"{n}\n" for n in range(3000)))
    servers = {name: serve(config=config(name)) for name in "ab"}
    for turn in (2, 1, 0):
        for name, server in servers.items():
            sign(
                cli,
                server,
                "ci" if name == "a" else "web",
                "--lines",
                "lines",
                "--out",
                f"{name}{turn}",
            )
            if turn:
                (tmp_path / name).rename(tmp_path / f"{name}.{turn}")
    for server in servers.values():
        server.stop()
    (tmp_path / "b.2").write_bytes(gzip.compress((tmp_path / "b.2").read_bytes()))
    logs = "b a.1 b.2 a b.1 a.2"
    told = verify(*logs.split(), "--strict").splitlines()
    assert [line.split(":")[0] for line in told] == ["up to a", "up to b", "verified, and whole"]
    callers, said = find(logs, "a0", "a2", "b1")
    assert set(callers) == {"ci", "web"}
    assert "9000 of 9000 signatures are accounted for\n" in said
    size = sum(len(r.get("signature_prefixes", "")) for r in read_records(tmp_path / "a.1"))
    assert size == 3000 * 12

    assert "it is record" in verify("a", "a.2", "b", "b.1", "b.2", status=1)
    assert "the logs have gaps" in find("a a.2", "a0")[1]
    assert (
        "0 of 3000 signatures are accounted for; the logs have gaps"
        in find("a a.2", "a1", status=1)[1]
    )

    cli.run("sign", "--key", "k44", "--keys", keys, "lines")
    callers, said = find(logs, "lines.sig", "b0", status=1)
    assert set(callers) == {"web"}
    assert "NOT ACCOUNTED FOR: lines.sig\n" in said


def test_only_a_sealed_line_counts(cli, serve, find, tmp_path):
    server, log = serve(config=config("log")), tmp_path / "log"
    (tmp_path / "file").write_text("text")
    sign(cli, server, "ci", "file")
    eventually(lambda: "seal" in log.read_text().splitlines()[-1])
    assert find("log", "file.sig")[0] == ["ci"]
    server.stop()
    lines = log.read_text().splitlines(keepends=True)
    call = next(i for i, line in enumerate(lines) if "signature_prefixes" in line)

    log.write_text("".join(lines[: call + 1]))
    callers, said = find("log", "file.sig", status=1)
    assert callers == []
    assert "has it, but no seal covers that line" in said

    log.write_text("".join(lines).replace('"caller":"ci"', '"caller":"web"'))
    callers, said = find("log", "file.sig", status=1)
    assert callers == []
    assert "FAILED" in said

    log.write_text("".join([*lines, lines[call]]))
    assert find("log", "file.sig", status=1)[0] == ["ci"]


def test_an_older_releases_calls_are_counted(cli, tmp_path):
    stored = ROOT / "tests/promises/released/16948f9/stored"
    (tmp_path / "sig").write_bytes(os.urandom(2420))
    flags = ["--signature", tmp_path / "sig", "--public-key", stored / "seal.pem"]
    said = cli.run("audit", "find", *stored.glob("audit.jsonl*"), *flags, status=1).stderr
    assert "that an older release has logged" in said
