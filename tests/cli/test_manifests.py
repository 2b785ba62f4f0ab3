"""One signature for a tree, which coreutils can check too."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BIN, skip_if_sanitized

ODD = [
    "-",
    "-x",
    "a b",
    " a",
    "back\\slash",
    "new\nline",
    "return\r",
    "ü",
    "\udcff",
    "*star",
    "x.sig",
]


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree/sub").mkdir(parents=True)
    for name in ("toc", "sub/a", "sub/b.log", "sub.txt"):
        (tmp_path / "tree" / name).write_text(name)
    return tmp_path / "tree"


@pytest.fixture
def run(cli, keys, tree):
    """Gives each id's error, or None."""

    def run(command, *more, manifest="SUMS", top="tree", **options):
        words = [command, "--key", "k44", "--keys", keys, top, "--manifest", manifest, *more]
        records = cli.records(*words, cwd=tree.parent, **options)
        return {record["id"]: record.get("error") for record in records}

    return run


def sign_as_typed(cli, keys, path, text):
    path.write_bytes(text)
    cli.run("sign", "--key", "k44", "--keys", keys, path)


def line(name, path=None):
    return f"{hashlib.sha512(name.encode()).hexdigest()}  {path or name}\n".encode()


def test_coreutils_and_another_verifier_accept_it(run, tree, pyca):
    for name in ODD:
        (tree / name).write_bytes(os.fsencode(name))
    (tree / "large").write_bytes(os.urandom(700_001))
    (tree / "empty").touch()
    (tree / "link\t\n\udcff").symlink_to('a\t"b\\\n')
    (tree / "new\nline").chmod(0o4755)
    assert run("sign") == run("verify") == {"SUMS": None}
    text = (tree.parent / "SUMS").read_bytes()
    pyca("k44").public_key().verify((tree.parent / "SUMS.sig").read_bytes(), text)
    checked = subprocess.check_output(["sha512sum", "--strict", "-c", "../SUMS"], cwd=tree)
    assert checked.count(b": OK\n") == len(ODD) + 6
    names = sorted(
        os.fsencode(path.relative_to(tree)) for path in tree.rglob("*") if path.is_file()
    )
    names[names.index(b"-")] = b"./-"
    digests = b"".join(each + b"\n" for each in text.split(b"\n")[:-1] if each[:1] != b"#")
    assert digests == subprocess.check_output(["sha512sum", "--", *names], cwd=tree)


def test_each_difference_is_named(run, tree):
    run("sign")
    (tree / "toc").unlink()
    (tree / "sub/a").rename(tree / "sub/swap")
    (tree / "sub/b.log").rename(tree / "sub/a")
    (tree / "sub/swap").rename(tree / "sub/b.log")
    (tree / ".new").touch()
    assert run("verify", status=1) == {
        "tree/toc": "missing: tree/toc",
        "tree/.new": "added: tree/.new",
        "tree/sub/a": "changed: tree/sub/a",
        "tree/sub/b.log": "changed: tree/sub/b.log",
        "SUMS": "its signature is valid, but the tree differs",
    }


def test_no_file_is_judged_without_a_valid_signature(run, tree):
    run("sign", "--context", "release")
    run("verify", "--context", "release")
    (tree / "toc").write_text("sub/a")
    assert list(run("verify", status=1)) == ["SUMS"]
    sums = tree.parent / "SUMS"
    sums.write_bytes(sums.read_bytes().replace(line("toc"), line("sub/a", "toc")))
    assert list(run("verify", "--context", "release", status=1)) == ["SUMS"]
    (tree.parent / "SUMS.sig").unlink()
    assert "SUMS.sig" in run("verify", status=1)["SUMS"]


@pytest.mark.parametrize("top", ["tree", "tree/", "./tree/sub/..", "alias"])
def test_it_may_lie_in_its_tree(run, tree, top):
    (tree.parent / "alias").symlink_to("tree")
    for command in ("sign", "sign", "verify"):
        run(command, top=top, manifest="tree/SUMS")
    assert len((tree / "SUMS").read_text().splitlines()) == 6


def test_a_link_leads_to_it_but_hides_nothing(run, tree):
    run("sign", manifest="tree/SUMS")
    for name in ("SUMS", "SUMS.sig"):
        (tree.parent / name).symlink_to(tree / name)
    run("verify")
    run("sign", status=2)
    (tree / "SUMS").rename(tree / "planted")
    (tree / "SUMS").symlink_to("planted")
    assert "tree/planted" in run("verify", manifest="tree/SUMS", status=1)


STRANGERS = {
    "a link to a directory": lambda path: path.symlink_to("sub"),
    "leaves the tree": lambda path: path.symlink_to("../outside"),
    "leads nowhere": lambda path: path.symlink_to("absent"),
    "a pipe": os.mkfifo,
}


@pytest.mark.parametrize("cause", STRANGERS)
def test_under_a_list_of_files_alone_a_link_must_lead_to_one(cli, keys, run, tree, cause):
    (tree.parent / "outside").write_text("x")
    (tree / "link").symlink_to("toc")
    lines = [*map(line, ("sub.txt", "sub/a", "sub/b.log", "toc")), line("toc", "link")]
    sign_as_typed(cli, keys, tree.parent / "SUMS", b"".join(lines))
    run("verify")
    STRANGERS[cause](tree / "odd")
    assert cause in run("verify", status=1)["tree/odd"]


def replace_with_a_script(path):
    path.unlink()
    path.write_text("#!/bin/sh\n")
    path.chmod(0o755)


def point_elsewhere(path):
    path.unlink()
    path.symlink_to("/bin/sh")


@pytest.mark.parametrize("form", [[], ["--dsse"]])
def test_each_kind_of_change_to_a_venv_is_named(run, tree, form):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tree], check=True)
    (tree / "bin/tool").write_text("#!/bin/sh\n")
    (tree / "bin/tool").chmod(0o755)
    for name in ("void", "hollow"):
        (tree / name).mkdir()
    assert run("sign", *form) == run("sign", *form) == run("verify") == {"SUMS": None}
    (tree / "bin/tool").chmod(0o700)
    run("verify")
    changes = {
        "bin/python3": (replace_with_a_script, "is a file that is executable, and was a link to"),
        "bin/python": (point_elsewhere, "is a link to '/bin/sh', and was a link to"),
        "bin/tool": (
            lambda path: path.chmod(0o4755),
            "executable,setuid, and was a file that is executable",
        ),
        "toc": (lambda path: path.chmod(0o755), "and was a plain file"),
        "sub.txt": (point_elsewhere, "is a link"),
        "void": (Path.rmdir, "missing"),
        "hollow": (
            lambda path: (path.rmdir(), path.touch()),
            "is a plain file, and was a directory",
        ),
        "fresh": (Path.mkdir, "added"),
        "alias": (lambda path: path.symlink_to("toc"), "added"),
    }
    for name, (change, _) in changes.items():
        change(tree / name)
    errors = run("verify", status=1)
    assert len(errors) == len(changes) + 1
    assert [
        name for name, (_, words) in changes.items() if words not in errors[f"tree/{name}"]
    ] == []


def test_the_systems_documents_are_signed_whole(run, tree):
    shutil.copytree("/usr/share/doc", tree / "doc", symlinks=True)
    assert run("sign") == run("verify") == {"SUMS": None}
    link = next(path for path in (tree / "doc").iterdir() if path.is_symlink())
    point_elsewhere(link)
    assert list(run("verify", status=1)) == [f"tree/doc/{link.name}", "SUMS"]


@pytest.mark.parametrize("form", [[], ["--dsse"]])
def test_downloaded_files_are_checked_against_the_whole_list(cli, keys, run, tree, form):
    (tree / "toc").chmod(0o755)
    (tree / "link").symlink_to("sub.txt")
    run("sign", *form, manifest="tree/SUMS")
    (tree / "sub/b.log").unlink()
    (tree / "toc").chmod(0o644)

    def check(*files, status=0):
        words = ["verify", "--key", "k44", "--keys", keys, *files, "--manifest", "../SUMS"]
        return [
            each.get("error", "") for each in cli.records(*words, cwd=tree / "sub", status=status)
        ]

    assert check("a", tree / "toc") == ["", ""]
    (tree / "sub/new").write_text("sub/a")
    (tree / "sub.txt").write_text("changed")
    (tree / "toc").chmod(0o4755)
    errors = check("a", "new", "../sub.txt", "../toc", "../link", status=1)
    assert [each.split(":")[0] for each in errors] == ["", "not listed", *["changed"] * 3]
    check("b.log", status=2)
    check("absent/", status=2)
    check("a", "..", status=2)


@pytest.mark.parametrize("call", ["unlink", "rename"])
@pytest.mark.parametrize("which", [1, 2])
def test_a_kill_never_leaves_a_manifest_with_anothers_signature(run, keys, pyca, tree, call, which):
    run("sign")
    (tree / "toc").write_text("newer")
    sums, calls = tree.parent / "SUMS", f"?{call},?{call}at,?{call}at2".replace(",?unlinkat2", "")
    killing = ["strace", "-o", "/dev/null", "-e", f"inject={calls}:signal=KILL:when={which}"]
    sign = [BIN / "sigmill", "sign", "--key", "k44", "--keys", keys, tree, "--manifest", sums]
    killed = subprocess.run([*killing, *sign], capture_output=True, check=False).returncode != 0
    assert killed or (call, which) == ("unlink", 2)
    if (signature := tree.parent / "SUMS.sig").exists():
        pyca("k44").public_key().verify(signature.read_bytes(), sums.read_bytes())
    assert run("sign") == run("verify")
    assert sorted(os.listdir(tree.parent)) == ["SUMS", "SUMS.sig", "tree"]


def test_what_cannot_be_listed_fails_both(run, tree):
    cause = "a pipe"
    (tree.parent / "outside").write_text("x")
    run("sign")
    before = (tree.parent / "SUMS.sig").read_bytes()
    STRANGERS[cause](tree / "odd")
    for command in ("sign", "verify"):
        assert cause in run(command, status=1)["tree/odd"]
    assert (tree.parent / "SUMS.sig").read_bytes() == before
    assert sorted(os.listdir(tree.parent)) == ["SUMS", "SUMS.sig", "outside", "tree"]
    for command in ("verify", "sign"):
        run(command, "--exclude", "odd")


def test_exclude_forgives_only_what_is_not_listed(run, tree):
    run("sign", "--exclude", tree / "sub/*.log")
    assert "tree/sub/b.log" in run("verify", status=1)
    run("verify", "--exclude", "sub")
    (tree / "sub/a").write_text("changed")
    assert list(run("verify", "--exclude", "sub", status=1)) == ["tree/sub/a", "SUMS"]


def test_a_list_from_other_tools_is_read(cli, keys, run, tree):
    lines = [
        line("toc", "./toc"),
        b"\n# note\n",
        line("sub.txt").replace(b"  ", b" *"),
        line("sub/b.log"),
    ]
    text = b"\xef\xbb\xbf" + b"".join([*lines, line("sub/a")]).replace(b"\n", b"\r\n")
    sign_as_typed(cli, keys, tree.parent / "SUMS", text.rstrip())
    run("verify")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(
            (line("toc", path), "not a plain path")
            for path in ("../tree/toc", "/toc", "sub/../toc")
        ),
        (line("toc") + line("toc", "./toc"), "twice"),
        (line("toc") + line("toc")[2:], "line 2: it is not a SHA-512 digest"),
        (line("toc")[64:], "SHA-256"),
        (b"SHA512 (toc) = " + line("toc")[:128], "--tag"),
        (line("toc").decode().encode("utf-16"), "UTF-16"),
        (line("toc").replace(b"\n", b"\r") * 2, "carriage return"),
        (b"\\" + line("toc", "a\\x"), "an escape"),
        (b"", "lists no file"),
        (b"#sigmill-manifest 3\n" + line("toc"), "a newer release"),
        (b"#sigmill-manifest 2\n#link\ttoc\tx\n" + line("toc"), "twice"),
    ],
    ids=range(13),
)
def test_a_signed_list_that_is_unsound_is_refused(cli, keys, tree, text, cause):
    sign_as_typed(cli, keys, tree.parent / "SUMS", text)
    words = ["verify", "--key", "k44", "--keys", keys, tree, "--manifest", tree.parent / "SUMS"]
    assert cause in cli.run(*words, status=2).stderr


def test_a_list_takes_little_more_memory_than_its_size(cli, keys, tree):
    skip_if_sanitized()
    manifest, count = tree.parent / "SUMS", 500_000
    sign_as_typed(cli, keys, manifest, b"".join(b"%0128d  %0400d\n" % (0, n) for n in range(count)))
    words = ["verify", "--key", "k44", "--keys", keys, tree, "--manifest", manifest, "--threads=1"]

    def within(mib):
        command = ["prlimit", f"--data={mib << 20}", BIN / "sigmill", *words]
        return subprocess.run(command, stdout=subprocess.DEVNULL, stderr=-1, text=True, check=False)

    enough, short = within(253 + 160), within(200)
    assert (enough.returncode, f"{count} missing" in enough.stderr) == (1, True), enough.stderr
    assert (short.returncode, "not enough memory" in short.stderr) == (2, True), short.stderr


def test_slips_cost_nothing(cli, own_keys, tree):
    (tree / "void").mkdir()
    (tree / "theirs.sig").write_text("GPG")
    for cause, *words in [
        ("is not a manifest", tree, "--manifest", tree / "toc"),
        ("not an ML-DSA signature", tree, "--manifest", tree / "theirs"),
        ("overwrite a key", tree, "--manifest", own_keys / "k44.v1.pem", "--force"),
        ("one directory", tree / "toc", "--manifest", tree / "SUMS"),
        ("a path is empty", "", "--manifest", tree / "SUMS"),
        ("a path is empty", ""),
        ("one directory", tree, tree, "--manifest", tree / "SUMS"),
        ("No such file", tree / "absent", "--manifest", tree / "SUMS"),
        ("regular file", tree, "--manifest", "-"),
        ("regular file", tree, "--manifest", tree),
        ("no file to list", tree / "void", "--manifest", tree / "SUMS"),
    ]:
        assert cause in cli.run("sign", "--key", "k44", "--keys", own_keys, *words, status=2).stderr
    assert sorted(os.listdir(tree)) == ["sub", "sub.txt", "theirs.sig", "toc", "void"]
    assert (tree / "toc").read_text() == "toc"


def test_a_large_one_is_signed_by_a_server(cli, server, pyca, tree):
    for number in range(4000):
        (tree / f"{number:0200}").touch()
    sums = tree.parent / "SUMS"
    for command in ("sign", "verify"):
        cli.run(command, "--key", "two", "--server", server.address, tree, "--manifest", sums)
    assert sums.stat().st_size > 1 << 20
    pyca("two", 2).public_key().verify((tree.parent / "SUMS.sig").read_bytes(), sums.read_bytes())
