"""sigmill sign, verify, selftest and info."""

import base64
import json
import os
import socket


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def test_lines(cli, pyca, where, tmp_path):
    text = b"\xef\xbb\xbffirst\r\n\n\xff\x00 not text\n" + b"x" * (2**20 + 1) + b"\nlast\r"
    messages = [b"first", b"", b"\xff\x00 not text", b"x" * (2**20 + 1), b"last\r"]
    flags = ["--key", "k65", *where, "--context", "ctx", "--lines", "-"]
    out = tmp_path / "out.jsonl"
    done = cli.run("sign", *flags, "--out", out, stdin=text)
    assert done.stdout == b""
    assert "5 signed, 0 failed" in done.stderr
    records = [json.loads(line) for line in out.read_text().splitlines()]
    for number, (record, message) in enumerate(zip(records, messages, strict=True), 1):
        assert list(record) == ["id", "signature", "key_version"]
        assert (record["id"], record["key_version"]) == (str(number), 1)
        pyca("k65").public_key().verify(base64.b64decode(record["signature"]), message, b"ctx")
    verdicts = cli.records("verify", *flags, "--signatures", out, stdin=text)
    assert verdicts == [{"id": str(number), "valid": True} for number in range(1, 6)]


def test_many_lines_keep_their_order(cli, where, tmp_path):
    (tmp_path / "in").write_text("".join(f"line {n}\n" for n in range(7000)))
    flags = ["--key", "k44", *where, "--lines", tmp_path / "in"]
    signed = cli.run("sign", *flags).stdout
    verdicts = cli.records("verify", *flags, "--signatures", "-", stdin=signed)
    assert verdicts == [{"id": str(number), "valid": True} for number in range(1, 7001)]


def test_a_bad_json_line_costs_only_itself(cli, pyca, where):
    lines = [
        (b'{"id":"a","text":"caf\\u00e9","context":"c"}', "a", "café".encode(), b"c"),
        (b'{"id":7,"message":"_-8"}', "7", b"\xff\xef", b""),
        (b'{"text":""}', "3", b"", b""),
        (b'{"text":"cut', "4", "line 4: it is not valid JSON", None),
        (b'{"id":"b"}', "b", "line 5: it needs exactly one", None),
        (b'{"text":"x","message":"eA=="}', "6", "exactly one", None),
        (b'{"message":"!"}', "7", "not base64", None),
        (b'{"mu":"AAAA"}', "8", "mu has 3 bytes", None),
        (b'{"text":"x","context":"%s"}' % (b"c" * 256), "9", "context has 256 bytes", None),
        (b'{"text":"a","text":"b"}', "10", "appears twice", None),
        (b'{"text":"\xff"}', "11", "UTF-8", None),
        (b'{"text":5}', "12", "must be a string", None),
        (b"[" * 100_000, "13", "not a JSON object", None),
        (b'{"text":"x","id":1e999}', "14", "out of range", None),
        (b'{"text":"a"}\0{"text":"b"}', "15", "not valid JSON, at byte 13", None),
        (b'{"message":"hello world"}', "16", 'plain text goes in "text"', None),
        (b'{"text":"x","Context":"pay"}', "17", "does not cover", None),
        (b'\n  \n{"text":"end"}', "20", b"end", b""),
    ]
    text = b"\n".join(line[0] for line in lines)
    records = cli.records("sign", "--key", "k65", *where, "--jsonl", "-", stdin=text, status=1)
    for record, (_, name, expected, context) in zip(records, lines, strict=True):
        assert record["id"] == name
        if context is None:
            assert expected in record["error"]
        else:
            signature = base64.b64decode(record["signature"])
            pyca("k65").public_key().verify(signature, expected, context)


def test_records_that_do_not_pair_up_are_invalid(cli, where, tmp_path):
    (tmp_path / "in").write_text("a\nb\nc\n")
    flags = ["--key", "k44", *where, "--lines", tmp_path / "in"]
    a, b, c = cli.records("sign", *flags)
    for records, expected in (
        ([a, b], [True, True, False]),
        ([a, b, c, c], [True, True, True, False]),
        ([b, a, c], [False, False, True]),
        ([a, b | {"id": "9"}, c], [True, False, True]),
        ([a, b | {"signature": a["signature"]}, c], [True, False, True]),
        ([a, {"id": "2", "error": "no"}, c], [True, False, True]),
        ([a, b | {"key_version": 5}, c], [True, False, True]),
        ([a, "junk", c], [True, False, True]),
    ):
        verdicts = cli.records(
            "verify", *flags, "--signatures", "-", stdin=jsonl(records), status=1
        )
        assert [verdict["valid"] for verdict in verdicts] == expected


def test_verify_picks_the_version(cli, where, tmp_path):
    (tmp_path / "in").write_bytes(b"small\n" + bytes([1]) * 2**21)
    flags = ["--key", "two", *where, "--lines", tmp_path / "in"]
    old = cli.records("sign", *flags, "--key-version", 1)
    assert [record["key_version"] for record in old + cli.records("sign", *flags)] == [1, 1, 2, 2]
    bare = [{"id": record["id"], "signature": record["signature"]} for record in old]
    for records, more, status in ((old, [], 0), (bare, [], 0), (old, ["--key-version", 2], 1)):
        cli.run("verify", *flags, *more, "--signatures", "-", stdin=jsonl(records), status=status)


def test_files_and_directories(cli, pyca, where, tmp_path):
    contents = {"empty": b"", "sub/large": os.urandom(3 * 2**20 + 5), "sub/small": b"\r\n"}
    (tmp_path / "sub").mkdir()
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    flags = [tmp_path, "--key", "k87", *where, "--context", "files"]
    for _ in range(2):  # the second run does not sign the signatures
        assert [r["id"] for r in cli.records("sign", *flags)] == [
            str(tmp_path / n) for n in contents
        ]
    for name, data in contents.items():
        pyca("k87").public_key().verify((tmp_path / f"{name}.sig").read_bytes(), data, b"files")
    cli.run("verify", *flags)

    (tmp_path / "sub/large").write_bytes(contents["sub/large"] + b"!")
    (tmp_path / "empty.sig").unlink()
    assert [r["valid"] for r in cli.records("verify", *flags, status=1)] == [False, False, True]


def test_an_unreadable_file_does_not_cost_the_others(cli, keys, tmp_path):
    (tmp_path / "good").write_text("good")
    done = cli.run(
        "sign", "--key", "k44", "--keys", keys, tmp_path / "no", tmp_path / "good", status=2
    )
    assert f"cannot read {tmp_path / 'no'}: No such file" in done.stderr
    assert (tmp_path / "good.sig").stat().st_size == 2420


def test_a_signature_is_never_written_through_a_link_or_over_an_input(cli, keys, tmp_path):
    file, signature, other = tmp_path / "file", tmp_path / "file.sig", tmp_path / "other"
    file.write_text("file")
    other.write_text("other")
    signature.symlink_to(other)
    for command in (["sign", "--force"], ["verify"]):
        records = cli.records(*command, "--key", "k44", "--keys", keys, file, signature)
        assert [record["id"] for record in records] == [str(file)]
    assert other.read_text() == "other"


def test_standard_input_as_a_file(cli, keys, pyca):
    data = bytes(2**21)
    signature = cli.run("sign", "--key-file", keys / "k44.v1.pem", "-", stdin=data).stdout
    pyca("k44").public_key().verify(signature, data)


def test_a_short_prehash_always_verifies_and_is_signed_on_request(
    cli, keys, serve, where, tmp_path
):
    file = tmp_path / "file"
    file.write_text("text")
    key = ["--key", "k65", "--prehash", "SHA-256", file]
    status = 2 if "--keys" in where else 1
    assert "--short-prehash" in cli.run("sign", *key, *where, status=status).stderr
    ruled = serve(config="[key.k65]\nshort_prehash = true")
    for signer in (
        ["--keys", keys, "--short-prehash"],
        ["--server", serve("--short-prehash").address],
        ["--server", ruled.address],
    ):
        cli.run("sign", *key, *signer)
        cli.run("verify", *key, *where)
        (tmp_path / "file.sig").unlink()
    cli.run("sign", "--key", "k87", *key[2:], "--server", ruled.address, status=1)


def test_resuming_deterministically_keeps_no_hedged_signature(cli, where, tmp_path):
    (tmp_path / "in").write_text("a\nb\n")
    for source, out in (([], "in.sig"), (["--out", tmp_path / "out", "--lines"], "out")):
        for form, written in (([], out), (["--jws"], out.replace(".sig", ".jws"))):
            command = ["sign", "--key", "k44", *where, *form, *source, tmp_path / "in"]
            cli.run(*command, "--deterministic")
            expected = (tmp_path / written).read_bytes()
            cli.run(*command)
            assert " 0 kept" in cli.run(*command, "--deterministic", "--resume").stderr
            assert (tmp_path / written).read_bytes() == expected
            assert " 0 signed" in cli.run(*command, "--deterministic", "--resume").stderr


def test_zeros_do_not_make_a_text_wide(cli, keys, pyca):
    line = b"a\0b\0c\0d\0"
    (record,) = cli.records("sign", "--key", "k44", "--keys", keys, "--lines", "-", stdin=line)
    pyca("k44").public_key().verify(base64.b64decode(record["signature"]), line)


def test_every_back_end_gives_the_same_bytes(cli, keys):
    rows = [line.split() for line in cli.run("info", program="sigmill-simt").stdout.splitlines()]
    available = [row[0].decode() for row in rows if row[1:2] and row[1].startswith(b"available")]
    assert {"cuda", "portable", "reference"} <= set(available)
    outputs = set()
    for backend in available:
        flags = ["--key-file", keys / "k65.v1.pem", "--deterministic", "--backend", backend]
        done = cli.run("sign", *flags, "--lines", "-", stdin=b"a\nb\nc\n", program="sigmill-simt")
        assert f"3 signed, 0 failed, on {backend} in" in done.stderr
        outputs.add(done.stdout)
    (output,) = outputs
    assert b"key_version" not in output


def test_selftest(cli):
    report = cli.run("selftest", program="sigmill-simt").stdout.decode()
    verdicts = {line.split()[0]: line.split()[1].rstrip(":") for line in report.splitlines()}
    assert verdicts["cuda"] == verdicts["portable"] == verdicts["reference"] == "passed"
    absent = "neon" if verdicts["neon"] == "skipped" else "avx2"
    assert f"{absent} cannot run" in cli.run("selftest", "--backend", absent, status=2).stderr


def test_bad_usage_is_explained(cli, keys, server, tmp_path):
    (tmp_path / "in").write_text("text\n")
    (tmp_path / "wide").write_bytes("text\n".encode("utf-16"))
    (tmp_path / "link").symlink_to("nowhere")
    key = ["--key", "k44", "--keys", keys]
    lines = ["--lines", tmp_path / "in"]
    for arguments, cause in (
        (["sign", *key], "there is no input"),
        (["sign", *lines], "--key"),
        (["sign", "--key", "k44", *lines], "--keys DIR or --server"),
        (["sign", "--key", "nope", "--keys", keys, *lines], "no key named 'nope'"),
        (["sign", "--key", "nope", "--server", server.address, *lines], "no key named 'nope'"),
        (["sign", *key, "--key-version", 9, *lines], "no version 9"),
        (["sign", *key, *lines, "--context", "c" * 256], "--context: the context has 256"),
        (["sign", *key, *lines, "--out", tmp_path / "in"], "would overwrite"),
        (["sign", *key, *lines, "--out", tmp_path / "no" / "out"], "cannot write"),
        (["sign", *key, *lines, "--out", keys / "k87.v1.pem"], "would overwrite"),
        (["sign", *key, *lines, "--backend", "portable", "--gpus", 0], "uses none"),
        (["sign", "--key", "k87", "--keys", keys, *lines, "--prehash", "SHA2-256"], "too short"),
        (["sign", *key, *lines, "--prehash", "md5"], "such as SHA2-512"),
        (["sign", "--key-file", tmp_path / "link", *lines], "a dangling link to nowhere"),
        (["bench", "--calls", "single", "--batch", 5], "leave out --batch"),
        (["sing", *key], "'sing' is not a command"),
        (["sign", *key, *lines, "--backend", "fast"], "--backend"),
        (["sign", *key, "--lines", tmp_path], "Is a directory"),
        (["sign", *key, "--lines", tmp_path / "wide", "--out", tmp_path / "out"], "UTF-16"),
        (["verify", *key, *lines], "need --signatures"),
        (["verify", *key, "--lines", "-", "--signatures", "-"], "only one input"),
    ):
        assert cause in cli.run(*arguments, status=2).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "link", "wide"]


def test_slips_that_must_not_pass_in_silence(cli, keys, pyca, tmp_path):
    key = ["--key", "k44", "--keys", keys]
    cli.run("verify", *key, tmp_path, status=1)
    file = tmp_path / "file"
    file.write_text("text")
    cli.run("sign", *key, "--context=", file)
    pyca("k44").public_key().verify((tmp_path / "file.sig").read_bytes(), b"text")
    assert "it is empty" in cli.refuses("sign", *key, "--out=", file, tmp_path / "file.sig")
    assert len(cli.run("sign", *key, file, "--out", "/dev/stdout").stdout) == 2420
    for version in ("", "0", "010"):
        cli.refuses("key", "disable", "k44", "--keys", keys, "--key-version", version)
    cli.run("sign", *key, "--jsonl", "-", "--out", file, stdin=b"not JSON", status=1)
    assert file.read_text() == "text"


def test_a_full_disk_is_an_error(cli, keys):
    with open("/dev/full", "wb") as full:
        flags = ["--key", "k44", "--keys", keys, "--lines", "-"]
        assert "No space left" in cli.run("sign", *flags, stdin=b"x", stdout=full, status=2).stderr


def test_an_unreachable_server(cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        done = cli.run("sign", "--key", "k", "--server", address, "--lines", "-", status=3)
    assert f"the server at {address} is unavailable" in done.stderr
