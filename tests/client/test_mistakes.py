"""A client that cannot call is told why."""

from concurrent.futures import ThreadPoolExecutor

from grpc import StatusCode
from harness import read_records
from harness.pki import Identity, Pki, tokens

SIGN = ["sign", "--key", "k44", "--lines", "-", "--timeout", 1]


def test_each_mistake_about_tls_is_named(cli, keys, pki, serve, server, tmp_path):
    secure = ["--server", serve(config=Pki.CONFIG).address]
    trusting = [*secure, "--tls-ca", pki.ca_file]
    certificate, _ = pki.root.issue("client.example").write(tmp_path / "client")
    other_ca, other_key = Identity().write(tmp_path / "other")
    stranger = Identity().issue("client.example").write(tmp_path / "stranger")
    cases = [
        (secure, 3, "it speaks TLS; give --tls"),
        (["--server", server.address, "--tls-ca", pki.ca_file], 3, "does not speak TLS"),
        ([*secure, "--tls-ca", other_ca], 3, "not trusted"),
        ([*trusting, "--tls-name", "other.example"], 3, "not for other.example"),
        ([*trusting, "--tls-cert", stranger[0], "--tls-key", stranger[1]], 3, "tls.client_ca"),
        ([*trusting, "--tls-cert", certificate, "--tls-key", other_key], 2, "is not the key of"),
        ([*trusting, "--tls-cert", certificate, "--tls-key", keys / "k44.v1.pem"], 2, "ML-DSA"),
        ([*secure, "--tls-ca", other_key], 2, "whole certificates"),
    ]
    with ThreadPoolExecutor(len(cases)) as pool:
        said = pool.map(lambda case: cli.run(*SIGN, *case[0], status=case[1]).stderr, cases)
        for words, (_, _, cause) in zip(said, cases, strict=True):
            assert cause in words


def test_a_server_with_an_ml_dsa_key_for_tls_is_told_so(cli, keys, pki, tmp_path):
    (pki.folder / "server.key").write_bytes((keys / "k44.v1.pem").read_bytes())
    (tmp_path / "sigmill.toml").write_text(Pki.CONFIG)
    assert "ML-DSA" in cli.refuses(
        "serve", "--check", "--keys", keys, "--config", tmp_path / "sigmill.toml"
    )


def test_a_denial_is_audited_as_one(cli, serve, tmp_path):
    server = serve(config=f'[audit]\nfile = "audit"\n[caller.a]\n{tokens("t")}\nsign = ["k65"]')
    said = cli.refuses(*SIGN, "--server", server.address, stdin=b"x", env={"SIGMILL_TOKEN": "t"})
    assert "lacks the permission sign on key 'k44'" in said
    line = read_records(tmp_path / "audit")[-1]
    assert (line["method"], line["key"], line["outcome"]) == (
        "SignBatch",
        "k44",
        "PERMISSION_DENIED",
    )


def test_a_server_marks_its_own_faults(api, serve, tmp_path):
    broken = tmp_path / "openssl.cnf"
    broken.write_text("openssl_conf = init\n[init]\nrandom = source\n[source]\nrandom = ABSENT\n")
    request = api.SignRequest(key="k44", item=api.Item(message=b""))
    call = serve(OPENSSL_CONF=broken).stub.Sign.future(request)
    assert call.code() == StatusCode.INTERNAL
    assert dict(call.trailing_metadata())["sigmill-server-fault"] == "1"
