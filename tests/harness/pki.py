"""Real certificates and tokens."""

import hashlib
import time
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


class Identity:
    """A key with its certificate. Without an issuer it is a root."""

    def __init__(self, *names, issuer=None, authority=False, life=timedelta(days=30)):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name.from_rfc4514_string(f"CN=test {x509.random_serial_number()}")
        self.expiry = datetime.now(UTC).replace(microsecond=0) + life
        signer = issuer or self
        builder = x509.CertificateBuilder(
            signer.name, self.name, self.key.public_key(), x509.random_serial_number(),
            self.expiry - timedelta(days=90), self.expiry,
        ).add_extension(x509.BasicConstraints(authority or not issuer, None), True)  # fmt: skip
        if names:
            builder = builder.add_extension(x509.SubjectAlternativeName(map(san, names)), False)
        self.pem = builder.sign(signer.key, hashes.SHA256()).public_bytes(PEM)
        self.chain = self.pem + issuer.chain if issuer else b""
        self.key_pem = self.key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )

    def issue(self, *names, **options):
        return Identity(*names, issuer=self, **options)

    def write(self, stem):
        """Writes STEM.crt and STEM.key, and returns their paths."""
        paths = stem.with_suffix(".crt"), stem.with_suffix(".key")
        for path, contents in zip(paths, (self.chain or self.pem, self.key_pem), strict=True):
            path.write_bytes(contents)
        return paths


def san(name):
    if ":" in name:
        return x509.UniformResourceIdentifier(name)
    return x509.IPAddress(ip_address(name)) if name[0].isdigit() else x509.DNSName(name)


class Pki:
    """An authority and a server's certificate, in a folder beside the configuration."""

    CONFIG = '[tls]\ncertificate = "server.crt"\nprivate_key = "server.key"\nclient_ca = "ca.crt"\n'

    def __init__(self, folder):
        self.folder, self.root = folder, Identity()
        self.ca_file, _ = self.root.write(folder / "ca")
        self.server = self.root.issue("127.0.0.1", "signer.example")
        self.server.write(folder / "server")

    def credentials(self, client=None):
        own = (client.key_pem, client.chain) if client else ()
        return grpc.ssl_channel_credentials(self.root.pem, *own)


def tokens(token, more=""):
    """The line for the configuration."""
    return f'tokens = [{{ sha256 = "{hashlib.sha256(token.encode()).hexdigest()}"{more} }}]'


def bearer(token):
    return {"metadata": [("authorization", f"Bearer {token}")]}


class Rotation:
    """A server with TLS, and the files of a client whose credential is replaced."""

    KINDS = ("token", "certificate")

    def __init__(self, serve, pki, kind, *arguments):
        self.pki, self.kind, self.files = pki, kind, {"tls_ca": pki.ca_file}
        self.server = serve(*arguments, config=self.issue("first"))

    def issue(self, name):
        """Gives the configuration that admits only this one."""
        if self.kind == "token":
            self.files["token_file"] = self.pki.folder / "token"
            self.files["token_file"].write_text(name + "\r\n", encoding="utf-8-sig")
            line = tokens(name)
        else:
            pair = self.pki.root.issue(f"spiffe://x/{name}").write(self.pki.folder / "own")
            self.files["tls_cert"], self.files["tls_key"] = pair
            line = f'certificates = ["spiffe://x/{name}"]'
        return f'{Pki.CONFIG}[caller.a]\n{line}\nsign = ["*"]\npublic_key = ["*"]\n'

    def check(self, call):
        assert call()
        for name in ("second", "third"):
            (self.pki.folder / "sigmill.toml").write_text(self.issue(name))
            self.server.reload()
            assert call(), "the first call after the change"
        if self.kind == "token":
            self.files["token_file"].write_text("")
        else:
            self.files["tls_key"].write_bytes(Identity().key_pem)
        time.sleep(1.1)
        assert call(), "while the files are being written"
