"""A real Prometheus, with the rules and the Grafana dashboard of deploy/."""

import json
import re
import subprocess
import urllib.error
import urllib.parse

import yaml
from harness import ROOT, TOOLS, eventually, free_port, http_get, refusal
from harness.load import Load
from harness.pki import Pki, tokens

PROGRAMS = TOOLS / "debian" / "usr" / "bin"
DEPLOY = ROOT / "deploy"
RULES = DEPLOY / "prometheus" / "alerts.yml"
SIGNED_ON_A_GPU = "rate(sigmill_gpu_signatures_total[1m]) > 0"


def promtool(*arguments, stdin=""):
    done = subprocess.run(
        [PROGRAMS / "promtool", *arguments],
        input=stdin,
        text=True,
        capture_output=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_rules():
    promtool("check", "config", DEPLOY / "prometheus" / "prometheus.yml")
    promtool("test", "rules", RULES.with_name("alerts_test.yml"))
    for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]:
        assert rule["annotations"]["action"]
        assert f'alertname="{rule["alert"]}"' in RULES.with_name("alerts_test.yml").read_text()


def test_every_query_of_the_dashboard_returns_data(api, serve, spawn, pki, nvml, tmp_path):
    config = (
        f'{Pki.CONFIG}[audit]\nfile = "audit"\nkey = "k87"\n[monitoring]\n{tokens("watch")}\n'
        '[caller."a \\"b\\"\\n\\\\"]\ncertificates = ["spiffe://x/a"]\n'
        'sign = ["*"]\nverify = ["*"]\n'
        "signatures_per_second = 1_000_000"
    )
    server = serve("--gpu-min-batch", 9, config=config, program="sigmill-simt", **nvml)
    server.monitoring_token = "watch"
    credentials = pki.credentials(pki.root.issue("spiffe://x/a"))
    stub = server.connect(credentials)
    stub.Verify(api.VerifyRequest(key="k44", item=api.Item(message=b"")))
    for n in range(20):
        refusal(stub.Sign, api.SignRequest(key=f"stranger-{n}"))

    config = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())
    config |= {"global": {"scrape_interval": "500ms"}, "rule_files": [str(RULES)]}
    config["scrape_configs"][0]["static_configs"] = [{"targets": [server.http]}]
    config["scrape_configs"][0]["authorization"] = {"credentials": "watch"}
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    address = f"127.0.0.1:{free_port()}"
    spawn(
        PROGRAMS / "prometheus", f"--config.file={tmp_path / 'prometheus.yml'}",
        f"--storage.tsdb.path={tmp_path / 'data'}", f"--web.listen-address={address}",
    )  # fmt: skip

    def values(query):
        query = query.replace("$instance", ".*").replace("$__rate_interval", "1m")
        query = query.replace("$__range", "5m")
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        return [float(r["value"][1]) for r in json.loads(http_get(url))["data"]["result"]]

    def scraped():
        try:
            return values(
                f"{SIGNED_ON_A_GPU} and on () count_over_time(sigmill_signatures_total[1m]) > 3"
            )
        except urllib.error.URLError:
            return False

    with Load(api, lambda: server.connect(credentials), "k44"):
        eventually(scraped)
    for panel in json.loads((DEPLOY / "grafana" / "dashboard.json").read_text())["panels"]:
        for target in panel["targets"]:
            found = values(target["expr"])
            assert any(value >= 0 for value in found), target  # an idle series gives NaN
    eventually(
        lambda: values("sum(sigmill_signatures_total)") == [server.metric("signatures_total")]
    )

    text = server.get("/metrics")
    promtool("check", "metrics", stdin=text)
    assert "stranger" not in text
    for name in re.findall(r"sigmill_\w+", RULES.read_text()):
        assert re.search(rf"^{name}[ {{]", text, re.M), name
    documented = re.findall(r"^\| `(sigmill_\w+)`", (ROOT / "docs/monitoring.md").read_text(), re.M)
    assert sorted(documented) == sorted(re.findall(r"^# TYPE (\w+)", text, re.M))
