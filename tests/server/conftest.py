import pytest


@pytest.fixture(scope="session")
def verify(cli, keys, tmp_path_factory):
    """Runs `sigmill audit verify` for a log that k87 seals, and gives what it prints."""
    public = tmp_path_factory.mktemp("public") / "audit.pem"
    public.write_bytes(cli.run("key", "public", "k87", "--keys", keys).stdout)
    return lambda *words, status=0: cli.run(
        "audit", "verify", *words, "--public-key", public, status=status
    ).stdout.decode()
