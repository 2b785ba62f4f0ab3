"""A server without callers is for its own user and root, and not for web pages."""

import os
import socket
import subprocess
import tempfile
import tomllib
from pathlib import Path

import pytest
from harness import API, BIN, ROOT, eventually, read_records, web
from harness.pki import tokens

NOBODY, ANOTHER = 65534, 65533
REQUEST = (
    b"POST /v1/transit/sign/k44 HTTP/1.1\r\nHost: localhost\r\nContent-Length: 12\r\n\r\n"
    b'{"input":""}'
)
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can be another user")


@pytest.fixture
def commons():
    """A folder that every user can reach, with the program in it."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        subprocess.run(["cp", BIN / "sigmill", name], check=True)
        yield Path(name)


def sign_as(user, cli, commons, address, **options):
    command = ["sign", "--key", "k44", "--server", address, "--lines", "-", "--timeout", 5]
    return cli.run(*command, program=commons / "sigmill", stdin=b"m", user=user, **options).stderr


def post_as(user, address):
    """The status line, from a child that has become that user."""
    script = 'exec 3<>"/dev/tcp/$0/$1"; cat >&3; head -1 <&3'
    host, port = address.rsplit(":", 1)
    command = ["bash", "-c", script, host.strip("[]"), port]
    return subprocess.check_output(command, input=REQUEST, user=user).split()[1]


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


@as_root
@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
def test_another_user_is_refused_on_every_port(cli, commons, serve, tmp_path, host):
    if host == "[::1]" and not has_ipv6():
        pytest.skip("this machine has no IPv6")
    audit = '[audit]\nfile = "audit"\n'
    server = serve("--listen", f"{host}:0", "--api", f"{host}:0", config=audit)
    assert "own user and root" in sign_as(NOBODY, cli, commons, server.address, status=2)
    assert post_as(NOBODY, server.api_address) == b"403"
    assert {line["outcome"] for line in read_records(tmp_path / "audit")} == {"UNAUTHENTICATED"}
    sign_as(0, cli, commons, server.address)
    assert post_as(0, server.api_address) == b"200"

    (tmp_path / "sigmill.toml").write_text(f'{audit}[caller.a]\n{tokens("a")}\nsign = ["*"]')
    server.reload()
    sign_as(NOBODY, cli, commons, server.address, env={"SIGMILL_TOKEN": "a"})


@as_root
def test_its_own_user_and_root_on_a_socket_that_all_may_open(cli, commons, keys, serve):
    subprocess.run(["cp", "-r", keys, commons / "keys"], check=True)
    subprocess.run(["chown", "-R", str(NOBODY), commons / "keys"], check=True)
    under = ["setpriv", f"--reuid={NOBODY}"]
    flags = ["--keys", commons / "keys", "--listen", f"unix:{commons}/socket", *API]
    server = serve(*flags, program=commons / "sigmill", under=under)
    (commons / "socket").chmod(0o777)
    for user in (0, NOBODY):
        sign_as(user, cli, commons, server.address)
        assert post_as(user, server.api_address) == b"200"
    sign_as(ANOTHER, cli, commons, server.address, status=3)
    assert post_as(ANOTHER, server.api_address) == b"403"
    assert "another user was refused" in server.log.read_text()


@as_root
def test_a_user_who_has_hung_up_is_not_taken_for_root(own_keys, serve, tmp_path):
    server = serve(*API, "--manage-keys", "--keys", own_keys, config='[audit]\nfile = "audit"')
    rotate = b"POST /v1/transit/keys/k44/rotate HTTP/1.1\r\n\r\n"
    command = ["bash", "-c", 'cat >"/dev/tcp/$0/$1"', *server.api_address.split(":")]
    with server.frozen():
        subprocess.run(command, input=rotate, user=NOBODY, check=True)
    (line,) = eventually(lambda: read_records(tmp_path / "audit"))
    assert line["outcome"] == "UNAUTHENTICATED"


@as_root
def test_allow_insecure_admits_anyone(cli, commons, serve):
    server = serve(*API, "--allow-insecure")
    sign_as(NOBODY, cli, commons, server.address)
    assert post_as(NOBODY, server.api_address) == b"200"


@pytest.mark.parametrize("callers", ["", f'[caller.a]\n{tokens("a")}\nsign = ["*"]'])
def test_loopback_answers_to_its_own_names(serve, callers):
    server = serve(*API, config=f'host_names = ["Signer.example"]\n{callers}')

    def statuses(host):
        ask, headers = web.session().request, {"Host": host, "X-Vault-Token": "a"}
        url = f"http://{server.api_address}/v1/transit/sign/k44"
        replies = [ask("POST", url, json={"input": ""}, headers=headers)]
        for path in ("metrics", "static/report.json", ".well-known/jwks.json"):
            replies.append(ask("GET", f"http://{server.http}/{path}", headers=headers))
        return [reply.status_code for reply in replies]

    for host in ("example.org", "127.0.0.1.example.org:80", "localhost.example.org", "10.0.0.1"):
        assert statuses(host) == [403, 403, 403, 200], host
    for host in ("LocalHost:1", "127.0.0.1", "[::1]", "[::1]:8200", "signer.example:443"):
        assert statuses(host) == [200] * 4, host


def test_the_packaged_configuration_has_an_audit_log():
    packaged = tomllib.loads((ROOT / "deploy/sigmill.toml").read_text())
    assert f"\n{packaged['audit']['file']} {{" in (ROOT / "deploy/logrotate.conf").read_text()
    assert "allow_insecure" not in packaged
