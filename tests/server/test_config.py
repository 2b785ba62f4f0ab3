"""The configuration file."""

import re
from datetime import timedelta

import pytest
from harness import ROOT, free_port
from harness.pki import Pki, tokens


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ('\nlisen = "x"', 2, "no setting 'lisen'; here there are allow_insecure"),
        ("[engine]\n\nthread = 2", 3, "no setting 'engine.thread'"),
        ('[engine]\nthreads = "2"', 2, "engine.threads: it must be a whole number"),
        ("[engine]\nthreads = 2.0", 2, "whole number"),
        ("[engine]\nthreads = 0", 2, "from 1 to 4096"),
        ('[engine]\nbackend = "gpu"', 2, "one of auto, cuda"),
        ('kms = "true"', 1, "true or false"),
        ("listen = 50051", 1, "must be a string"),
        ('listen = "50051"', 1, "HOST:PORT"),
        ("kms = true\nkms = false", 2, "redefine"),
        ('keys = "cut', 1, "string"),
        ("tls = true", 1, "must be a table"),
        ('[tls]\ncertificat = "a"', 2, "no setting 'tls.certificat'"),
        ('\n[tls]\ncertificate = "a"', 2, "both certificate and private_key"),
        ("[audit]\ndigests = true", 1, "needs a file"),
        ('[callers.a]\nsign = ["*"]', 1, "no setting 'callers'"),
        ('[[caller]]\nname = "a"', 1, "must be a table"),
        ('[caller.a]\nsign = "k"', 2, "caller.a.sign: it must be a list"),
        ('[caller.a]\nsign = [\n"a",\n"*a"]', 4, "cannot name a key"),
        ('[caller.a]\ntokens = ["hunter2"]', 2, "sigmill token"),
        ('[caller.a]\ntokens = [{sha256 = "hunter2"}]', 2, "64 hex digits"),
        (f"[caller.a]\n{tokens('')}", 2, "an empty token"),
        ("[caller.a]\n" + tokens("a", ', expires = "2030-01-01"'), 2, "without quotes"),
        (f"[caller.a]\n{tokens('a', ', expire = 2030-01-01')}", 2, "no setting"),
        (f"[caller.a]\n{tokens('a')}\n[caller.b]\n{tokens('a')}", 4, "given twice"),
        ('[caller.a]\ncertificates = ["a"]', 2, "needs tls.client_ca"),
        ("[caller.a]\nburst = 5", 2, "needs signatures_per_second"),
        ('[key.a]\nmode = "hash"', 2, "one of pure, prehash"),
        ('[key.a.b]\ncontext = "c"', 1, "no setting 'key.a.b'"),
        (f'[key.a]\ncontext = "{"c" * 256}"', 2, "255 bytes"),
        ('[key.a]\ncontext = "c"\nexternal_mu = true', 3, "refuses mu"),
        ("a = " + "[" * 5000, 1, "depth"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_mistake_is_an_error_with_its_line(cli, keys, tmp_path, text, line, cause):
    config = tmp_path / "sigmill.toml"
    config.write_text(text + "\n")
    said = cli.refuses("serve", "--keys", keys, "--config", config, "--check")
    assert f"{config}, line {line}: " in said
    assert cause in said
    assert "hunter2" not in said


def test_check_reads_everything_and_writes_nothing(cli, own_keys, pki, tmp_path):
    config = tmp_path / "sigmill.toml"
    text = f'keys = "keys"\n{Pki.CONFIG}[audit]\nfile = "audit"\n[key.k46]\njwks = true\n'
    config.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    check = ["serve", "--config", config, "--check"]
    assert "rules for key 'k46', but no such key" in cli.refuses(*check)
    config.write_text(text := text + "planned = true\n")
    cli.run(*check)
    assert not (tmp_path / "audit").exists()

    other = pki.root.issue("other")
    for file, contents, cause in (
        (own_keys / "k44.v1.pem", b"damaged!", "k44.v1.pem"),
        (tmp_path / "server.key", other.key_pem, "is not the key of"),
        (tmp_path / "server.crt", pki.root.issue(life=timedelta(days=-1)).pem, "has expired"),
        (tmp_path / "ca.crt", pki.root.pem + other.pem[:200], "whole certificates"),
        (config, text.replace('"audit"', '"no/audit"').encode(), "cannot write the audit log"),
        (config, text.encode("utf-16"), "not in UTF-8"),
        (config, b"a" + b".a" * 100_000 + b" = 1", "too long"),
    ):
        good = file.read_bytes()
        file.write_bytes(contents)
        assert cause in cli.refuses(*check)
        file.write_bytes(good)


def test_flags_override_the_file(serve):
    port = free_port()
    text = f'keys = "absent"\nlisten = "127.0.0.1:{port}"\n'
    text += '[engine]\nbackend = "reference"\nthreads = 3'
    server = serve("--threads", 2, config=text)
    assert server.address != f"127.0.0.1:{port}"
    assert "reference: in service with 2 threads" in server.log.read_text()


@pytest.mark.usefixtures("pki")
def test_the_sample_is_good_with_and_without_its_comments(cli, own_keys, tmp_path):
    for name in ("audit", "release", "login"):
        cli.run("key", "create", name, "--keys", own_keys)
    sample = (ROOT / "deploy" / "sigmill.toml").read_text()
    sample = re.sub(r'"/(etc|var/log)/sigmill/', f'"{tmp_path}/', sample)
    whole = re.sub(r"(?m)^#(?=\S)", "", sample)
    assert "\n[caller." in whole
    (tmp_path / "passphrase").write_text("p")
    for text in (sample, whole):
        (tmp_path / "sigmill.toml").write_text(text)
        cli.run("serve", "--config", tmp_path / "sigmill.toml", "--keys", own_keys, "--check")
