"""The PKCS#11 module under other people's clients, with the keys on a server."""

import socket
import sys
from pathlib import Path

import pkcs11
import PyKCS11
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, load_der_public_key
from harness import LIB, ROOT, TOOLS, recipes, run
from pkcs11 import Attribute, KeyType, Mechanism, ObjectClass

MODULE = LIB / "libsigmill-pkcs11.so"
HOSTS = TOOLS / "hosts"
LABELS = ["k44", "k65", "k87", "two", "two"]


def register():
    registration = (ROOT / "sdk/pkcs11/sigmill.module.in").read_text()
    (HOSTS / "share/p11-kit/modules/sigmill.module").write_text(
        registration.replace("@libraries@", str(LIB))
    )


@pytest.fixture
def server(guarded, monkeypatch):
    running = guarded()
    monkeypatch.setenv("SIGMILL_SERVER", running.address)
    return running


@pytest.fixture
def library():
    loaded = pkcs11.lib(str(MODULE))
    loaded.reinitialize()
    yield loaded
    loaded.finalize()


@pytest.fixture
def token(server, library):
    return library.get_token(token_label="sigmill")


def test_without_settings_the_slot_is_empty_and_hides_no_other_token(library, monkeypatch):
    monkeypatch.setenv("SIGMILL_SETTINGS", "/dev/null")
    assert (len(library.get_slots()), library.get_slots(token_present=True)) == (1, [])
    register()
    listed = run(
        HOSTS / "bin/p11-kit", "list-objects", "pkcs11:", env={"SIGMILL_SETTINGS": "/dev/null"}
    )
    assert listed.stderr == ""


def test_listing_does_not_wait_for_a_server(library, monkeypatch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        (tmp_path / "settings").write_text(
            f'server = "127.0.0.1:{silent.getsockname()[1]}"\ntimeout = 86400\n'
        )
        monkeypatch.setenv("SIGMILL_SETTINGS", str(tmp_path / "settings"))
        with library.get_token(token_label="sigmill").open() as session:
            assert list(session.get_objects()) == []


def test_listing_runs_no_passphrase_command(library, monkeypatch, tmp_path, keys):
    settings = f'keys = "{keys}"\npassphrase_command = "touch {tmp_path}/ran; echo word"\n'
    (tmp_path / "settings").write_text(settings)
    monkeypatch.setenv("SIGMILL_SETTINGS", str(tmp_path / "settings"))
    with library.get_token(token_label="sigmill").open() as session:
        assert len(list(session.get_objects())) == len(LABELS)
    assert not (tmp_path / "ran").exists()


def test_a_new_token_fits_a_pin(cli, tmp_path):
    cli.run("token", tmp_path / "token")
    assert len((tmp_path / "token").read_text().strip()) == 32


def test_the_recipe(cli, own_keys, guarded):
    cli.run("key", "create", "release", "--keys", own_keys)
    script = recipes("pkcs11.md", "python")[0].replace("/usr/lib", str(LIB))
    done = run(
        sys.executable, "-c", script, env={"SIGMILL_SERVER": guarded().address, "PIN": "all"}
    )
    assert (done.stdout, done.stderr) == ("True\n", "")


def test_python_pkcs11(server, token, pyca):
    with token.open() as session:
        assert list(session.get_objects()) == []
    with token.open(user_pin="all") as session:
        private = session.get_objects({Attribute.CLASS: ObjectClass.PRIVATE_KEY})
        assert sorted(key.label for key in private) == LABELS
        key, peer = (
            session.get_key(ObjectClass.PRIVATE_KEY, label="two"),
            pyca("two", 2).public_key(),
        )
        peer.verify(key.sign(b"hello"), b"hello")
        peer.verify(key.sign(iter([bytes(2**20)] * 3)), bytes(3 * 2**20))
        public = session.get_key(ObjectClass.PUBLIC_KEY, label="two")
        assert public[Attribute.VALUE] == peer.public_bytes_raw()
        assert public.verify(b"peer", pyca("two", 2).sign(b"peer"))
        assert not public.verify(b"peer", pyca("two", 1).sign(b"peer"))
        with pytest.raises(pkcs11.AttributeSensitive):
            key[Attribute.VALUE]

        stranger = {
            Attribute.CLASS: ObjectClass.PUBLIC_KEY,
            Attribute.KEY_TYPE: KeyType.ML_DSA,
            Attribute.PARAMETER_SET: 3,
            Attribute.VALUE: pyca("k87").public_key().public_bytes_raw(),
            Attribute.VERIFY: True,
        }
        assert session.create_object(stranger).verify(b"", pyca("k87").sign(b""))
    with token.open(user_pin="sign") as session:
        assert sorted(key.label for key in session.get_objects()) == LABELS[:-1]


def test_pykcs11(server, pyca):
    library = PyKCS11.PyKCS11Lib().load(str(MODULE))
    session = library.openSession(library.getSlotList(tokenPresent=True)[0])
    session.login("all")
    keys = session.findObjects([(PyKCS11.CKA_CLASS, PyKCS11.CKO_PRIVATE_KEY)])
    by_label = {session.getAttributeValue(key, [PyKCS11.CKA_LABEL])[0]: key for key in keys}
    assert (len(keys), set(by_label)) == (len(LABELS), set(LABELS))
    signature = session.sign(by_label["k87"], b"hello", PyKCS11.Mechanism(PyKCS11.CKM_ML_DSA))
    pyca("k87").public_key().verify(bytes(signature), b"hello")
    (public,) = session.findObjects(
        [(PyKCS11.CKA_CLASS, PyKCS11.CKO_PUBLIC_KEY), (PyKCS11.CKA_LABEL, "k87")]
    )
    (info,) = session.getAttributeValue(public, [PyKCS11.CKA_PUBLIC_KEY_INFO], allAsBinary=True)
    assert load_der_public_key(bytes(info)) == pyca("k87").public_key()
    session.closeSession()
    library.unload()


def test_p11_kit_lists_exports_and_carries_a_signature(server, pyca, own_keys):
    file = own_keys / "k65.v1.crt"
    make = ["req", "-x509", "-key", own_keys / "k65.v1.pem", "-subj", "/CN=k", "-outform", "DER"]
    run(HOSTS / "bin/openssl", *make, "-out", file)
    server.reload()

    def p11_kit(command, uri=""):
        named = f"pkcs11:token=sigmill{uri}?pin-value=all"
        return run(HOSTS / "bin/p11-kit", command, "--provider", MODULE, "--login", named).stdout

    listed = p11_kit("list-objects")
    assert (listed.count("class: private-key"), listed.count("class: certificate")) == (5, 1)
    exported = p11_kit("export-object", ";object=k65;type=cert")
    assert (
        x509.load_pem_x509_certificate(exported.encode()).public_bytes(Encoding.DER)
        == file.read_bytes()
    )

    # It has no command that signs, so a client signs through its proxy, by our module file.
    register()
    script = recipes("pkcs11.md", "python")[0].replace("release", "k65") + "print(signature.hex())"
    script = script.replace("/usr/lib/libsigmill-pkcs11.so", f"{HOSTS}/lib/p11-kit-proxy.so")
    settings = {"SIGMILL_SERVER": server.address, "PIN": "all"}
    valid, signature = run(sys.executable, "-c", script, env=settings).stdout.split()
    pyca("k65").public_key().verify(bytes.fromhex(signature), b"hello")
    assert valid == "True"


def test_each_failure_has_its_value_and_prints_nothing(server, token, cli, own_keys, capfd):
    with pytest.raises(pkcs11.PinIncorrect):
        token.open(user_pin="wrong")
    with token.open(user_pin="all") as session:
        key = session.get_key(ObjectClass.PRIVATE_KEY, label="k44")
        cli.run("key", "disable", "k44", "--keys", own_keys)
        server.reload()
        with pytest.raises(pkcs11.FunctionRejected):
            key.sign(b"", mechanism=Mechanism.ML_DSA)
        server.stop()
        with pytest.raises(pkcs11.DeviceError):
            key.sign(b"", mechanism=Mechanism.ML_DSA)
    assert capfd.readouterr() == ("", "")


def test_a_directorys_passphrase_is_the_pin_and_seals_a_new_key(
    cli, library, tmp_path, monkeypatch
):
    sealed = {"SIGMILL_PASSPHRASE": "secret"}
    cli.run("key", "create", "old", "--keys", tmp_path, env=sealed)
    monkeypatch.setenv("SIGMILL_KEYS", str(tmp_path))
    token = library.get_token(token_label="sigmill")
    with pytest.raises(pkcs11.PinIncorrect):
        token.open(user_pin="wrong")
    with token.open(rw=True, user_pin="secret") as session:
        _, private = session.generate_keypair(
            KeyType.ML_DSA, label="new", store=True, public_template={Attribute.PARAMETER_SET: 2}
        )
        (tmp_path / "m").write_bytes(b"hello")
        (tmp_path / "m.sig").write_bytes(private.sign(b"hello"))
    assert "ENCRYPTED" in (tmp_path / "new.v1.pem").read_text()
    cli.run("verify", "--key", "new", "--keys", tmp_path, tmp_path / "m", env=sealed)


def test_the_newer_functions_lie_where_p11_kits_header_has_them(keys, tmp_path):
    source, program = Path(__file__).with_name("interface_3_2.c"), tmp_path / "program"
    run("cc", "-Wall", "-Werror", "-isystem", HOSTS / "include/p11-kit-1", source, "-o", program)
    lines = run(program, MODULE, env={"SIGMILL_KEYS": keys}).stdout.splitlines()
    assert len(lines) == 16
    assert [line for line in lines if not line.endswith(" 0")] == [
        "C_VerifySignatureFinal 0xc0",
        "C_MessageVerifyFinal 0x54",
        "C_UnwrapKeyAuthenticated 0x54",
    ]
