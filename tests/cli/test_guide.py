"""The commands of docs/guide.md, as they stand there but for the ports."""

import os
import re
import subprocess

from harness import BIN, ROOT, free_port, read_records


def test_the_guide_works_as_typed(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/guide.md").read_text(), re.S)
    script = "".join(blocks).replace(":50051", f":{free_port()}").replace(":9464", ":0")
    as_a_reader_does = (
        "2>log &\nuntil grep -qs 'serving gRPC' log; do kill -0 $!; sleep 0.1; done\n"
    )
    subprocess.run(
        ["bash", "-ec", "trap 'kill $!; wait' EXIT\n" + script.replace("&\n", as_a_reader_does)],
        cwd=tmp_path,
        env=os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"},
        check=True,
    )
    calls = read_records(tmp_path / "audit.jsonl")
    assert sum(call["count"] for call in calls if call["caller"] == "ci") == 1001
