"""SignLarge, and the CLI's use of it wherever mu is not allowed."""

import hashlib
import os
import queue

import pytest
from grpc import StatusCode
from harness import eventually, read_records, refusal
from harness.pki import bearer, tokens

DATA = os.urandom(3 * 2**20 + 5)
AUDITED = '[audit]\nfile = "audit"\n'
ONE_STREAM = "[limits]\nstreams_per_caller = 1\n"
CALLER = f"[caller.a]\n{tokens('t')}\n"


@pytest.mark.parametrize(
    "config",
    [
        '[key.k65]\ncontext = "c"',
        '[key.k65]\nmode = "pure"',
        CALLER + 'sign = ["*"]',
        CALLER + 'sign = ["*"]\nsign_mu = ["*"]',
    ],
)
def test_a_large_file_where_mu_is_not_allowed(cli, keys, pyca, serve, tmp_path, config):
    server = serve(config=AUDITED + config)
    file, signature = tmp_path / "file", tmp_path / "file.sig"
    file.write_bytes(DATA)
    flags = ["sign", "--key", "k65", "--context", "c", "--deterministic"]
    there, token = ["--server", server.address], {"SIGMILL_TOKEN": "t"}
    cli.run(*flags, *there, file, env=token)
    pyca("k65").public_key().verify(signature.read_bytes(), DATA, b"c")
    (line,) = [line for line in read_records(tmp_path / "audit") if line["count"]]
    assert (line["method"], line["digests"]) == ("SignLarge", [hashlib.sha256(DATA).hexdigest()])
    for where in (there, ["--keys", keys]):
        assert cli.run(*flags, *where, "-", stdin=DATA, env=token).stdout == signature.read_bytes()


def test_a_pinned_key_resumes_and_refuses_another_context(cli, serve, tmp_path):
    server = serve(config='[key.k65]\ncontext = "c"')
    file = tmp_path / "file"
    flags = ["--key", "k65", "--server", server.address, file, "--context"]
    for data, kept in ((DATA, 0), (DATA, 1), (DATA + b"!", 0)):
        file.write_bytes(data)
        assert f"{kept} kept" in cli.run("sign", *flags, "c", "--resume").stderr
        cli.run("verify", *flags, "c")
    assert "pinned to the context" in cli.run("sign", *flags, "other", status=1).stderr


def test_only_a_whole_message_is_signed(api, serve):
    server = serve()
    piece = api.SignLargeRequest
    first, last = piece(key="k44", data=b"a"), piece(data=b"b", last=True)
    for requests, cause in (
        ([], "cut off"),
        ([first], "cut off"),
        ([first, last, last], "follows the last"),
        ([first, piece(context=b"c"), last], "only the first"),
        ([first, piece(key="k65"), last], "only the first"),
        ([piece(key="k44", context=bytes(256), last=True)], "context has 256"),
    ):
        code, words = refusal(server.stub.SignLarge, iter(requests))
        assert (code, cause in words) == (StatusCode.INVALID_ARGUMENT, True), words
    assert server.metric("signatures_total") == 0


def open_upload(api, server, **fields):
    """A call that the server has admitted, and the queue of its further requests."""
    uploads = {}
    for _ in range(2):  # under ONE_STREAM one is refused, and so the other is open
        requests = queue.Queue()
        requests.put(api.SignLargeRequest(key="k44", data=b"a", **fields))
        uploads[server.stub.SignLarge.future(iter(requests.get, None), **bearer("t"))] = requests
    refused = eventually(lambda: [call for call in uploads if call.done()])[0]
    assert refused.code() == StatusCode.RESOURCE_EXHAUSTED
    uploads.pop(refused).put(None)
    return uploads.popitem()


@pytest.mark.parametrize("pinned", ["c", "other"])
def test_a_reload_judges_an_upload_by_its_context(api, pyca, serve, tmp_path, pinned):
    config = ONE_STREAM + CALLER + 'sign = ["*"]\n'
    server = serve(config=config)
    call, requests = open_upload(api, server, context=b"c")
    (tmp_path / "sigmill.toml").write_text(f'{config}[key.k44]\ncontext = "{pinned}"')
    server.reload()
    requests.put(api.SignLargeRequest(data=b"b", last=True))
    requests.put(None)
    if pinned == "c":
        pyca("k44").public_key().verify(call.result().signature, b"ab", b"c")
    else:
        assert "pinned to the context" in call.details()


@pytest.mark.parametrize("change", ["disable", "revoke", "cancel", "stop"])
def test_a_change_during_an_upload(api, cli, own_keys, serve, tmp_path, change):
    config = AUDITED + "[shutdown]\ndrain_seconds = 1\n" + ONE_STREAM
    server = serve("--keys", own_keys, config=config + CALLER + 'sign = ["*"]')
    call, requests = open_upload(api, server)
    if change == "disable":
        cli.run("key", "disable", "k44", "--keys", own_keys)
        server.reload()
        requests.put(api.SignLargeRequest(last=True))
        requests.put(None)
        assert call.code() == StatusCode.FAILED_PRECONDITION
    elif change == "revoke":
        (tmp_path / "sigmill.toml").write_text(config + f"[caller.a]\n{tokens('other')}")
        assert call.code() == StatusCode.UNAUTHENTICATED
    elif change == "cancel":
        call.cancel()
    else:
        server.terminate()
        assert call.code() == StatusCode.UNAVAILABLE
    requests.put(None)
    server.stop()
    assert "OK" not in {line["outcome"] for line in read_records(tmp_path / "audit")}
