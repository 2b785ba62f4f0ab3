"""--jsonl signs all that the user thinks it does, or refuses the line."""

import base64
import json

import pytest

ROWS = [{"no": n, "memo": f"invoice {n}", "amount": 10 * n} for n in (7, 8, 9)]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


@pytest.fixture
def flags(keys):
    return ["--key", "k44", "--keys", keys, "--jsonl", "-"]


@pytest.fixture
def is_of(pyca):
    public = pyca("k44").public_key()
    return lambda record, message: public.verify(base64.b64decode(record["signature"]), message)


def test_what_was_meant_for_us_is_refused(cli, flags):
    names = ["context_hex", "contextBase64", "ctx_b64", "CTX", "message_hex", "mu_hex"]
    names += ["text-b64", "prehash", "preHashAlg", "deterministic"]
    rows = jsonl({"text": "a", name: "6677"} for name in names)
    for name, record in zip(names, cli.records("sign", *flags, stdin=rows, status=1), strict=True):
        assert f'does not cover "{name}"' in record["error"]


@pytest.mark.parametrize("amount", [9, None, {"a": 1}])
def test_a_member_that_is_not_covered_is_refused(cli, flags, tmp_path, amount):
    out, row = tmp_path / "out", jsonl([{"id": 1, "text": "pay", "amount": amount}])
    assert 'does not cover "amount"' in cli.run("sign", *flags, stdin=row, status=1).stderr
    cli.run("sign", *flags, "--out", out, stdin=b'{"id":1,"text":"pay","mu":null}')
    verify = ["verify", *flags, "--signatures", out]
    (verdict,) = cli.records(*verify, stdin=row, status=1)
    assert 'does not cover "amount"' in verdict["error"]
    assert "warning" not in cli.run(*verify, "--member", "text", stdin=row).stderr


def test_only_the_id_may_stand_beside_the_message(cli, flags):
    cli.run("sign", *flags, "--id-member", "user", stdin=b'{"text":"a","user":"ada"}')
    cli.run("sign", *flags, "--id-member", "user", stdin=b'{"text":"a","user":1,"id":2}', status=1)
    cli.run("sign", *flags, "--whole-line", stdin=b'{"id":{"$oid":"1"}}')


@pytest.mark.parametrize("given", ["live", ""])
def test_a_flag_and_a_line_must_agree(cli, flags, tmp_path, given):
    out, row = tmp_path / "out", b'{"text":"a","context":"test"}'
    cli.run("sign", *flags, "--context", "test", "--out", out, stdin=row)
    cli.run("verify", *flags, "--signatures", out, stdin=row)
    for command in (["sign"], ["verify", "--signatures", out]):
        (record,) = cli.records(*command, *flags, "--context", given, stdin=row, status=1)
        assert f"its context is 'test', but --context is '{given}'" in record["error"]


def test_a_flag_and_a_record_must_agree(cli, flags, tmp_path):
    (record,) = cli.records("sign", *flags, stdin=b'{"text":"a"}')
    (tmp_path / "out").write_bytes(jsonl([record | {"key_version": 2}]))
    verify = ["verify", *flags, "--signatures", tmp_path / "out", "--key-version", 1]
    assert "names version 2" in cli.run(*verify, stdin=b'{"text":"a"}', status=1).stderr


def test_a_message_is_base64_whatever_it_looks_like(cli, flags, is_of, tmp_path):
    row = b'{"message":"shutdown"}'
    is_of(*cli.records("sign", *flags, stdin=row), base64.b64decode("shutdown"))
    is_of(*cli.records("sign", *flags, "--member", "message", stdin=row), b"shutdown")
    (record,) = cli.records("sign", *flags, "--base64", stdin=row)
    is_of(record, base64.b64decode("shutdown"))
    (tmp_path / "out").write_bytes(jsonl([record]))
    cli.run("verify", *flags, "--signatures", tmp_path / "out", stdin=row)


def test_a_named_member_or_the_whole_line(cli, flags, is_of):
    text = b"\xef\xbb\xbf" + jsonl(ROWS).replace(b"\n", b"\r\n")
    members = cli.records("sign", *flags, "--member", "memo", "--id-member", "no", stdin=text)
    lines = cli.records("sign", *flags, "--whole-line", stdin=text)
    for row, member, line in zip(ROWS, members, lines, strict=True):
        assert member["id"] == str(row["no"])
        is_of(member, row["memo"].encode())
        is_of(line, json.dumps(row).encode())
    for more, cause in (
        (["--member", "absent"], 'it has no "absent"'),
        (["--member", "amount"], "must be a string"),
        (["--whole-line", "--id-member", "absent"], 'it has no "absent"'),
        ([], "--member or --whole-line"),
    ):
        assert cause in cli.run("sign", *flags, *more, stdin=text, status=1).stderr


def test_pairing_by_id(cli, flags, tmp_path):
    flags += ["--whole-line", "--id-member", "no"]
    out = tmp_path / "out"
    a, b, c = ROWS
    x, y, z = cli.records("sign", *flags, stdin=jsonl(ROWS))
    for rows, records, expected in (
        ([c, a, b], [x, y, z], "9+ 7+ 8+"),
        ([b, c], [x, y, z], "8+ 9+ 7-"),
        ([a, b, c], [z, y], "7- 8+ 9+"),
        ([a, b | {"amount": 0}, c], [x, y, z], "7+ 8- 9+"),
        ([a, a], [x], "7+ 7-"),
        ([a], [x, x, "junk"], "7+ 7- -"),
    ):
        out.write_bytes(b"\xef\xbb\xbf" + jsonl(records).replace(b"\n", b"\r\n\n"))
        verdicts = cli.records(
            "verify", *flags, "--signatures", out, stdin=jsonl(rows), status=int("-" in expected)
        )
        assert " ".join(v["id"] + "-+"[v["valid"]] for v in verdicts) == expected


def test_json_that_is_not_json_lines_is_named(cli, flags):
    for text, cause in (
        (json.dumps(ROWS), "it is a JSON array"),
        (json.dumps(ROWS, indent=2), "it is a JSON array"),
        ("[]", "it is a JSON array"),
        (json.dumps(ROWS[0], indent=2), "its objects span lines"),
    ):
        assert cause in cli.refuses("sign", *flags, stdin=text.encode())
