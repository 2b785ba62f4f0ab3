"""What the docs promise within a second. These are timed, so they need a quiet machine."""

import grpc
from harness import eventually, replace
from harness.pki import bearer, tokens


def signing(api, server, token="all"):
    return server.stub.Sign.future(
        api.SignRequest(key="two", item={"message": b""}), **bearer(token)
    )


def test_a_change_to_a_key_counts_within_a_second(api, cli, guarded, own_keys):
    server = guarded()
    for version in range(3, 8):
        cli.run("key", "rotate", "two", "--keys", own_keys)
        eventually(lambda v=version: signing(api, server).result().key_version == v, seconds=1)
    for verb, code in (("disable", "FAILED_PRECONDITION"), ("enable", "OK")) * 3:
        cli.run("key", verb, "two", "--keys", own_keys)
        eventually(lambda code=code: signing(api, server).code().name == code, seconds=1)


def test_a_token_is_revoked_within_a_second(api, serve, tmp_path):
    def config(token):
        return f'[caller.a]\n{tokens(str(token))}\nsign = ["*"]\n'

    server = serve(config=config(0))
    for old in range(5):
        assert signing(api, server, str(old)).code() == grpc.StatusCode.OK
        replace(tmp_path / "sigmill.toml", config(old + 1))
        eventually(
            lambda t=old: signing(api, server, str(t)).code().name == "UNAUTHENTICATED", seconds=1
        )
