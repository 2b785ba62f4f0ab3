"""The OpenSSL provider in OpenSSL 3.6 and 4.0, and in nginx, with the keys on a server."""

import hashlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from asn1crypto import cms
from cryptography import x509
from harness import LIB, TOOLS, eventually, free_port, recipes, run

OPENSSL = {"3.6": TOOLS / "hosts/bin/openssl", "4.0": TOOLS / "openssl/bin/openssl"}
FLAGS = ["-provider-path", LIB / "ossl-modules", "-provider", "default", "-provider", "sigmill"]
OURS_FIRST = [*FLAGS[:2], *FLAGS[4:], *FLAGS[2:4]]
OURS = ["-propquery", "?provider=sigmill"]
either = pytest.mark.parametrize("openssl", OPENSSL.values(), ids=OPENSSL)


@pytest.fixture
def follow_the_docs(cli, guarded, own_keys, tmp_path, monkeypatch):
    def follow(openssl):
        for name, level in (("root", 87), ("issuing", 65), ("web", 44)):
            cli.run("key", "create", name, "--keys", own_keys, "--alg", f"ML-DSA-{level}")
        server = guarded()
        script = "".join(recipes("openssl.md", "sh")).replace("/usr/lib", str(LIB))
        run("bash", "-ec", script, env=server.environment | {"PATH": f"{openssl.parent}:/bin"})
        return server

    monkeypatch.chdir(tmp_path)
    return follow


def fetch(port, path="/"):
    """By stock OpenSSL, which checks the chain and the handshake's signature."""
    command = ["s_client", "-quiet", "-connect", f"127.0.0.1:{port}", "-CAfile", "root.crt"]
    return subprocess.run(
        [OPENSSL["4.0"], *command, "-verify_return_error", "-verify_hostname", "localhost"],
        input=f"GET {path} HTTP/1.0\r\n\r\n",
        text=True,
        capture_output=True,
        timeout=600,
        check=False,
    ).stdout


@either
def test_the_recipes_convince_stock_openssl_and_pyca(
    follow_the_docs, pyca, own_keys, spawn, openssl
):
    server = follow_the_docs(openssl)
    stock, trust = OPENSSL["4.0"], ["-CAfile", "root.crt"]
    chain = ["verify", *trust, "-untrusted", "issuing.crt", "-crl_check", "-CRLfile", "issuing.crl"]
    run(stock, *chain, "web.crt")
    run(stock, "cms", "-verify", "-binary", "-inform", "DER", "-in", "document.p7s", *trust,
        "-content", "document")  # fmt: skip

    def public(name):
        return pyca(name, folder=own_keys).public_key()

    for name, issuer in (("root", "root"), ("issuing", "root"), ("web", "issuing")):
        certificate = x509.load_pem_x509_certificate(Path(f"{name}.crt").read_bytes())
        public(issuer).verify(certificate.signature, certificate.tbs_certificate_bytes)
        assert certificate.public_key() == public(name)
    crl = x509.load_pem_x509_crl(Path("issuing.crl").read_bytes())
    public("issuing").verify(crl.signature, crl.tbs_certlist_bytes)
    (signer,) = cms.ContentInfo.load(Path("document.p7s").read_bytes())["content"]["signer_infos"]
    covered = signer["signed_attrs"].untag().dump()
    public("web").verify(signer["signature"].native, covered)
    assert hashlib.sha512(b"a document\n").digest() in covered
    assert server.metric("signatures_total") == 7

    ours = server.environment | {"OPENSSL_CONF": "openssl.cnf"}
    port = free_port()
    identity = ["-cert", "web.crt", "-cert_chain", "issuing.crt", "-key", "sigmill:web"]
    spawn(openssl, "s_server", *identity, "-www", "-accept", f"127.0.0.1:{port}", *OURS, env=ours)
    eventually(lambda: "200 ok" in fetch(port))
    run(openssl, "ca", "-revoke", "web.crt", env=ours)
    run(openssl, "ca", "-gencrl", "-out", "issuing.crl", env=ours)
    assert "revoked" in run(stock, *chain, "web.crt", status=2).stderr


@either
def test_a_careless_request_gets_only_what_the_issuer_gives(follow_the_docs, openssl):
    ours = follow_the_docs(openssl).environment | {"OPENSSL_CONF": "openssl.cnf"}
    asked = ["basicConstraints=CA:true", "keyUsage=keyCertSign", "subjectAltName=DNS:bank.example"]
    run(openssl, "req", "-new", "-key", "sigmill:k44", "-subj", "/CN=Example Issuing CA", "-out",
        "web.csr", *(word for each in asked for word in ("-addext", each)), env=ours)  # fmt: skip
    (documented,) = re.findall("^openssl (ca -batch.*)", recipes("openssl.md", "sh")[2], re.M)
    for command in (documented, "ca -batch -notext -in web.csr -out web.crt"):
        run(openssl, *command.split(), env=ours)
        issued = x509.load_pem_x509_certificate(Path("web.crt").read_bytes())
        extension = issued.extensions.get_extension_for_class
        assert not extension(x509.BasicConstraints).value.ca
        assert not extension(x509.KeyUsage).value.key_cert_sign
        assert b"bank.example" not in issued.tbs_certificate_bytes
        assert command != documented or issued.subject != issued.issuer

    crl = x509.load_pem_x509_crl(Path("issuing.crl").read_bytes())
    assert crl.extensions.get_extension_for_class(x509.CRLNumber).value.crl_number == 1
    assert crl.extensions.get_extension_for_class(x509.AuthorityKeyIdentifier)


@either
@pytest.mark.parametrize("command", ["cms", "smime"])
def test_a_signature_without_attributes_is_right_or_refused(
    follow_the_docs, pyca, own_keys, openssl, command
):
    ours = follow_the_docs(openssl).environment | {"OPENSSL_CONF": "openssl.cnf"}
    sign = [openssl, command, "-sign", "-binary", "-noattr", "-md", "sha512", "-in", "document"]
    sign += ["-signer", "web.crt", "-inkey", "sigmill:web", "-outform", "DER"]
    done = subprocess.run(sign, env=ours, capture_output=True, check=False)
    if (openssl, command) == (OPENSSL["4.0"], "cms"):
        assert done.returncode != 0, "it asks the first provider, which cannot use this key"
        alone = ours | {"OPENSSL_CONF": ""}
        done = subprocess.run(sign + OURS_FIRST, env=alone, capture_output=True, check=True)
    if done.returncode == 0:
        (signer,) = cms.ContentInfo.load(done.stdout)["content"]["signer_infos"]
        pyca("web", folder=own_keys).public_key().verify(
            signer["signature"].native, b"a document\n"
        )
    else:
        assert done.stderr


def test_nginx_through_a_reload_and_a_restart(follow_the_docs, guarded, cli, own_keys, tmp_path):
    server, port = follow_the_docs(OPENSSL["3.6"]), free_port()
    Path("client.toml").write_text(f'server = "{server.address}"\ntoken = "all"\n')
    configuration = Path("openssl.cnf")
    named = f"[sigmill]\nsettings = {tmp_path}/client.toml\n"
    configuration.write_text(configuration.read_text().replace("[sigmill]\n", named))
    site = recipes("openssl.md", "nginx")[0].replace("8443 ssl", f"{port} ssl reuseport")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    Path("nginx.conf").write_text(
        "user nobody nogroup; worker_processes 2; pid pid; error_log errors; events {}\n"
        f"http {{ access_log off; {''.join(f'{kind}_temp_path temp;' for kind in kinds)}\n"
        + site.replace(r"\n", " in $pid")
        + "}"
    )

    def workers():
        """Each of these handshakes must succeed."""
        return {fetch(port).split("signed by Sigmill in ")[1] for _ in range(24)}

    nginx = [TOOLS / "hosts/bin/nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "errors"]
    run(*nginx, env={"OPENSSL_CONF": configuration.resolve()})  # it becomes a daemon
    master = int(eventually(lambda: Path("pid").exists() and Path("pid").read_text()))
    try:
        first = workers()
        assert len(first) == 2
        os.kill(master, signal.SIGHUP)
        eventually(lambda: not any(Path("/proc", worker).exists() for worker in first))
        assert len(workers() - first) == 2

        server.stop()
        assert fetch(port) == ""
        assert "the server is unavailable" in eventually(Path("errors").read_text)
        server = guarded()
        eventually(lambda: fetch(port))
        assert len(workers()) == 2
        assert server.metric("signatures_total") >= 24

        cli.run("key", "disable", "web", "--keys", own_keys)
        eventually(lambda: not fetch(port) and "is disabled" in Path("errors").read_text())
    finally:
        os.kill(master, signal.SIGTERM)


@either
@pytest.mark.parametrize("size", [5, 3 * 2**20])
def test_dgst_and_pkeyutl(guarded, pyca, tmp_path, monkeypatch, openssl, size):
    monkeypatch.chdir(tmp_path)
    settings = guarded().environment
    Path("m").write_bytes(message := os.urandom(size))
    key, option = "sigmill:two?version=1", "context-string:c"
    for command in (
        ["dgst", *FLAGS, "-sign", key, "-sigopt", option, "-out", "sig", "m"],
        ["pkeyutl", *FLAGS, "-sign", "-inkey", key, "-pkeyopt", option, "-out", "sig", "-in", "m"],
    ):
        assert run(openssl, *command, env=settings).stderr == ""
        pyca("two").public_key().verify(Path("sig").read_bytes(), message, b"c")
    verify = [openssl, "pkeyutl", *FLAGS, "-verify", "-pubin", "-inkey", key, "-sigfile", "sig"]
    run(*verify, "-in", "m", "-pkeyopt", option, env=settings)
    run(*verify, "-in", "m", env=settings, status=1)


@either
@pytest.mark.parametrize("form", ["seed-only", "priv-only"])
def test_key_files_give_openssls_own_bytes(tmp_path, monkeypatch, openssl, form):
    monkeypatch.chdir(tmp_path)
    Path("m").write_bytes(os.urandom(64))
    for level in (44, 65, 87):
        make = ["-algorithm", f"ML-DSA-{level}", "-pkeyopt", f"hexseed:{os.urandom(32).hex()}"]
        make += ["-provparam", f"default:ml-dsa.output_formats={form}"]
        Path("key").write_text(run(openssl, "genpkey", *make).stdout)
        assert run(openssl, "genpkey", *FLAGS, *make).stdout == Path("key").read_text()
        usual = run(openssl, "genpkey", *make[:4]).stdout
        assert run(openssl, "genpkey", *FLAGS, *OURS, *make[:4]).stdout == usual
        sealed = run(openssl, "genpkey", *FLAGS, *OURS, *make[:4], "-aes256", "-pass", "pass:word")
        assert "ENCRYPTED" in sealed.stdout
        assert run(openssl, "pkey", "-passin", "pass:word", input=sealed.stdout).stdout == usual
        for option in ("context-string:c", "mu:1", "message-encoding:0"):
            both = ["-inkey", "key", "-in", "m", "-pkeyopt", option]
            sign = ["-sign", *both, "-pkeyopt", "deterministic:1", "-hexdump"]
            ours = run(openssl, "pkeyutl", *FLAGS, *OURS, *sign).stdout
            assert ours == run(openssl, "pkeyutl", *sign).stdout
            run(openssl, "pkeyutl", "-sign", *both, "-out", "sig")
            run(openssl, "pkeyutl", *FLAGS, *OURS, "-verify", *both, "-sigfile", "sig")
    # Only ours refuses this, which shows who has been signing.
    fixed = [openssl, "pkeyutl", *FLAGS, *sign, "-pkeyopt", f"hextest-entropy:{'00' * 32}"]
    assert "test-entropy" in run(*fixed, *OURS, status=1).stderr
    run(*fixed)


@either
def test_a_certificate_beside_the_key_and_no_private_key(guarded, own_keys, openssl):
    file = own_keys / "k65.v1.crt"
    run(openssl, "req", "-x509", "-key", own_keys / "k65.v1.pem", "-subj", "/CN=k", "-out", file)
    (own_keys / "k44.v1.crt").write_bytes(file.read_bytes())
    server = guarded()
    assert "k44.v1.crt: it certifies another key" in server.log.read_text()

    def read(command, key, *flags, status=0):
        named = [openssl, command, *FLAGS, "-in", f"sigmill:{key}", *flags]
        return run(*named, env=server.environment, status=status).stdout

    assert read("x509", "k65") == file.read_text()
    assert read("pkey", "k65", "-pubout") == read("x509", "k65", "-pubkey", "-noout")
    assert read("x509", "k44", status=1) == read("pkey", "k65", "-outform", "DER", status=1) == ""
    assert "PRIVATE" not in read("pkey", "k65")


@either
def test_a_file_refers_to_one_version(follow_the_docs, cli, own_keys, pyca, openssl):
    server = follow_the_docs(openssl)
    ours = server.environment | {"OPENSSL_CONF": "openssl.cnf"}
    cli.run("key", "rotate", "web", "--keys", own_keys)
    server.reload()
    reference, chain = Path("web.key").read_bytes(), Path("chain.crt").read_bytes()
    for contents in (reference, reference.replace(b"\n", b"\r\n"), chain + reference + chain):
        Path("saved").write_bytes(contents)
        run(
            openssl,
            "pkeyutl",
            "-sign",
            "-inkey",
            "saved",
            "-in",
            "document",
            "-out",
            "sig",
            env=ours,
        )
        pyca("web", 1, own_keys).public_key().verify(Path("sig").read_bytes(), b"a document\n")
    server.stop()
    assert run(openssl, "pkey", "-in", "web.key", "-pubout", env=ours, status=1).stdout == ""


@pytest.mark.parametrize("files", [("chain.crt", "web.key"), ("both.pem",)])
def test_pythons_ssl_serves_with_such_a_file(follow_the_docs, spawn, files):
    server, port = follow_the_docs(OPENSSL["3.6"]), free_port()
    Path("both.pem").write_text(Path("chain.crt").read_text() + Path("web.key").read_text())
    script = f"""
import http.server, ssl
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(*{files})
web = http.server.HTTPServer(("127.0.0.1", {port}), http.server.SimpleHTTPRequestHandler)
web.socket = context.wrap_socket(web.socket, server_side=True)
web.serve_forever()
"""
    newer = {"OPENSSL_CONF": "openssl.cnf", "LD_LIBRARY_PATH": TOOLS / "hosts/lib"}
    python = spawn(sys.executable, "-c", script, env=server.environment | newer)
    eventually(lambda: python.poll() is not None or "a document" in fetch(port, "/document"))
    assert python.poll() is None


@either
def test_each_failure_is_named(cli, guarded, own_keys, openssl):
    cli.run("key", "disable", "k65", "--keys", own_keys)
    settings = guarded().environment
    for change, words in (
        ({}, "is disabled"),
        ({"SIGMILL_TOKEN": "wrong"}, "the token or passphrase is refused"),
        ({"SIGMILL_TOKEN": "sign"}, "public_key"),
        ({"SIGMILL_SERVER": f"127.0.0.1:{free_port()}"}, "the server is unavailable"),
    ):
        command = [openssl, "pkeyutl", *FLAGS, "-sign", "-inkey", "sigmill:k65", "-in", __file__]
        assert words in run(*command, env=settings | change, status=1).stderr
