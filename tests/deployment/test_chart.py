"""The Helm chart against a real kube-apiserver, and the server with what the chart renders."""

import json
import os
import subprocess

import pytest
import yaml
from harness import BIN, ROOT, TOOLS, Server, eventually, free_port
from harness.pki import bearer, tokens

PROGRAMS = TOOLS / "kubernetes" / "bin"
CHART = ROOT / "deploy" / "helm" / "sigmill"
EVERYTHING = {
    "keys": {"passphraseSecret": "passphrase"},
    "tls": {"secret": "tls", "clientCaSecret": "clients"},
    "callers": {
        "web.eu": {
            "tokens": [{"sha256": tokens("t").split('"')[1], "expires": "2999-01-31"}],
            "certificates": ["spiffe://example.org/web"],
            "sign": ["k*"],
            "signatures_per_second": 5_000_000,
        }
    },
    "keyRules": {"k44": {"context": 'a "quoted" <&> é', "deterministic": False}},
    "kms": True,
    "shutdown": {"delay_seconds": 1},
    "gpu": {"enabled": True, "runtimeClassName": "nvidia"},
    "autoscaling": {"enabled": True, "queueItems": 2_000_000},
    "serviceMonitor": {"enabled": True, "labels": {"release": "monitoring"}},
    "podAnnotations": {"a": "b"},
}

# The Prometheus operator's own is not at hand. This one knows the fields that the chart uses.
SERVICE_MONITORS = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [selector, endpoints]
              properties:
                selector:
                  type: object
                  properties: {matchLabels: {type: object, additionalProperties: {type: string}}}
                endpoints:
                  type: array
                  items:
                    type: object
                    properties: {port: {type: string}, interval: {type: string}}
"""


def run(*command, stdin=""):
    return subprocess.run(command, input=stdin, text=True, capture_output=True, check=False)


def render(values):
    done = run(
        PROGRAMS / "helm", "template", "signer", CHART, "--values", "-", stdin=json.dumps(values)
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def kubectl(spawn, pki, tmp_path):
    etcd, peer, port = (
        f"http://127.0.0.1:{free_port()}",
        f"http://127.0.0.1:{free_port()}",
        free_port(),
    )
    spawn(
        PROGRAMS / "etcd", f"--data-dir={tmp_path / 'etcd'}", f"--listen-client-urls={etcd}",
        f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}",
    )  # fmt: skip
    accounts = tmp_path / "accounts.key"
    accounts.write_text(run("openssl", "genrsa", "-traditional").stdout)
    (tmp_path / "tokens.csv").write_text("secret,admin,admin,system:masters\n")
    spawn(
        PROGRAMS / "kube-apiserver", f"--etcd-servers={etcd}", "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", f"--secure-port={port}",
        f"--tls-cert-file={tmp_path / 'server.crt'}",
        f"--tls-private-key-file={tmp_path / 'server.key'}",
        f"--service-account-key-file={accounts}", f"--service-account-signing-key-file={accounts}",
        "--service-account-issuer=test", f"--token-auth-file={tmp_path / 'tokens.csv'}",
        "--service-cluster-ip-range=10.0.0.0/24",
    )  # fmt: skip

    def call(*arguments, stdin=""):
        return run(
            PROGRAMS / "kubectl", f"--kubeconfig={os.devnull}", f"--server=https://127.0.0.1:{port}",
            f"--certificate-authority={pki.ca_file}", "--token=secret",
            f"--cache-dir={tmp_path / 'cache'}", *arguments, stdin=stdin,
        )  # fmt: skip

    eventually(lambda: call("get", "--raw=/readyz").stdout == "ok")
    return call


def test_the_api_server_accepts_it(kubectl):
    assert kubectl("apply", "-f", "-", stdin=SERVICE_MONITORS).returncode == 0
    eventually(lambda: kubectl("get", "servicemonitors").returncode == 0)
    apply = ["apply", "--validate=strict", "--warnings-as-errors", "-f", "-"]
    for namespace, values, objects in (
        ("least", {"allowInsecure": True}, 5),
        ("most", EVERYTHING, 7),
    ):
        kubectl("create", "namespace", namespace)
        kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")
        done = kubectl(*apply, "-n", namespace, stdin=render(values))
        assert (done.returncode, done.stdout.count(" created\n")) == (0, objects), done.stderr
    for right, wrong in (
        ("readinessProbe", "readynessProbe"),
        ("runAsNonRoot: true", "runAsNonRoot: false"),
    ):
        assert (
            kubectl(*apply, "-n", "most", stdin=render(EVERYTHING).replace(right, wrong)).returncode
            != 0
        )

    pod = json.loads(kubectl("get", "-n", "most", "deployment/signer-sigmill", "-o", "json").stdout)
    limits = pod["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]
    assert limits == {"memory": "8Gi", "nvidia.com/gpu": "1"}


def test_it_refuses_to_be_insecure_by_default():
    assert "allowInsecure" in run(PROGRAMS / "helm", "template", CHART).stderr
    assert (
        run(PROGRAMS / "helm", "lint", "--strict", "--set=allowInsecure=true", CHART).returncode
        == 0
    )


def test_the_server_starts_with_what_it_renders(api, cli, keys, pki, tmp_path):
    """The mounts become folders under a root of the test's, and the ports move to loopback."""
    objects = {found["kind"]: found for found in yaml.safe_load_all(render(EVERYTHING))}
    pod = objects["Deployment"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    root = tmp_path / "root"

    def moved(text):
        return text.replace("/etc/sigmill/", f"{root}/etc/sigmill/")

    sources = {
        "signer-sigmill": {
            n: moved(text).encode() for n, text in objects["ConfigMap"]["data"].items()
        },
        "sigmill-keys": {file.name: file.read_bytes() for file in keys.iterdir()},
        "passphrase": {"passphrase": b"secret"},
        "tls": {"tls.crt": pki.server.chain, "tls.key": pki.server.key_pem},
        "clients": {"ca.crt": pki.root.pem},
    }
    for mount in container["volumeMounts"]:
        (volume,) = (volume for volume in pod["volumes"] if volume["name"] == mount["name"])
        source = (
            volume["secret"]["secretName"] if "secret" in volume else volume["configMap"]["name"]
        )
        folder = root / mount["mountPath"][1:]
        folder.mkdir(parents=True)
        for name, contents in sources[source].items():
            (folder / name).write_bytes(contents)

    arguments = list(map(moved, container["args"]))
    cli.run(*arguments, "--check")
    ports = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]
    assert "cuda cannot run" in cli.refuses(*arguments, *ports, env={"CUDA_VISIBLE_DEVICES": "-1"})
    server = Server(api, tmp_path / "log", [BIN / "sigmill-simt", *arguments, *ports], {})
    try:
        for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
            assert server.get(container[probe]["httpGet"]["path"])
        item = api.Item(message=b"x", context=EVERYTHING["keyRules"]["k44"]["context"].encode())
        request = api.SignRequest(key="k44", item=item)
        assert server.connect(pki.credentials()).Sign(request, **bearer("t")).signature
        assert (
            server.connect(pki.credentials(pki.root.issue("spiffe://example.org/web")))
            .Sign(request)
            .signature
        )
    finally:
        server.stop()
    assert (tmp_path / "log.out").read_text().count('"caller":"web.eu"') == 2


def test_the_compose_file_is_valid():
    done = run(
        PROGRAMS / "docker-compose", "-f", ROOT / "deploy/compose.yaml", "config", "--format=json"
    )
    assert done.returncode == 0, done.stderr
    for service in json.loads(done.stdout)["services"].values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert all(os.path.exists(v["source"]) for v in service["volumes"] if v["type"] == "bind")


def test_the_rotation_job_rotates_a_key_that_is_due(cli, kubectl, own_keys):
    values = {
        "allowInsecure": True,
        "manageKeys": True,
        "keys": {"claim": "keyring"},
        "ports": {"api": 8200},
        "accessKeysSecret": "access",
        "rotation": {"keys": {"k44": "90d", "k65": "90d"}},
    }
    rendered = render(values)
    accepted = kubectl("apply", "--validate=strict", "--dry-run=server", "-f", "-", stdin=rendered)
    assert accepted.returncode == 0, accepted.stderr
    (own_keys / "k44.v1.created").write_text("2020-01-01T00:00:00Z\n")
    for staged in (True, False):
        for job in (each for each in yaml.safe_load_all(rendered) if each["kind"] == "CronJob"):
            (container,) = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
            cli.run(*(w.replace("/etc/sigmill/keys", str(own_keys)) for w in container["args"]))
        assert (own_keys / "k44.v2.staged").exists() == staged
        (own_keys / "k44.v2.created").write_text("2020-01-02T00:00:00Z\n")
    assert [file.name for file in own_keys.glob("k*.v2.pem")] == ["k44.v2.pem"]
