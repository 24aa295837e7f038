"""A real PostgreSQL, watched as docs/monitoring.md says: by Prometheus, the systemd unit and the DaemonSet."""
import http.client
import json
import re
import shlex
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest

from metrics_lab import Exporter, check_with_promtool, parse_samples, question_file, serve
from test_postgres import Server, server  # noqa: F401
from usdt_lab import ROOT, USDTPROBE, wait_until

pytestmark = pytest.mark.host
MANUAL = (ROOT / "docs/monitoring.md").read_text()
UNIT = (ROOT / "packaging/usdtprobe.service").read_text()
DAEMONSET = (ROOT / "packaging/daemonset.yaml").read_text()


class Prometheus:
    """Debian's server, on a port of loopback that the kernel chooses."""

    def __init__(self, lab, exporter):
        (lab.folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [
            {"job_name": "usdtprobe", "scrape_interval": "1s", "static_configs": [{"targets": ["%s:%d" % exporter.addresses[0]]}]}]}))
        log = lab.folder / "prometheus.log"
        with log.open("w") as stderr:
            lab.spawn(["prometheus", "--web.listen-address=127.0.0.1:0", "--config.file=prometheus.yml",
                       "--storage.tsdb.path=data"], stderr=stderr)
        wait_until(lambda: "Server is ready" in log.read_text(), "Prometheus to start", 60)
        self.address = wait_until(lambda: re.search(r'"Listening on" address=(\S+)', log.read_text()), "its port")[1]

    def query(self, text, label=None):
        """The value of each series of the result, by one of its labels."""
        connection = http.client.HTTPConnection(self.address, timeout=30)
        try:
            connection.request("GET", f"/api/v1/query?query={quote(text)}")
            result = json.load(connection.getresponse())["data"]["result"]
        finally:
            connection.close()
        return {found["metric"].get(label): float(found["value"][1]) for found in result}


def test_prometheus_scrapes_three_questions_from_one_process(lab, server):
    questions = question_file(lab, *re.search(r"\$ cat shop.questions\n(.*?)\n\$", MANUAL, re.S)[1].split("\n"))
    exporter = serve(lab, "run", questions, "-F", "-p", server.pid)
    server.run("queries", 100)
    server.run("sql", input="create table orders(n int);\n" + "insert into orders values (1);\n" * 7 + "begin;\nrollback;\n" * 3)
    server.run("sql", "-c", "checkpoint")
    prometheus = Prometheus(lab, exporter)
    wait_until(lambda: sum(prometheus.query("usdtprobe_queries_seconds_count", "kind").values()) == 115, "a scrape", 60)
    assert prometheus.query("usdtprobe_queries_seconds_count", "kind") == {
        "select": 100, "create": 1, "insert": 7, "begin;": 3, "rollba": 3, "checkp": 1}
    assert prometheus.query("usdtprobe_rollbacks_total") == {None: 3}
    assert prometheus.query("usdtprobe_checkpoints_seconds_count") == {None: 1}
    assert prometheus.query("usdtprobe_lost_total", "question") == {"queries": 0, "rollbacks": 0, "checkpoints": 0}
    assert prometheus.query("up") == {None: 1}
    queries = re.findall(r"^[^#\n].*", re.search(r"```promql\n(.*?)```", MANUAL, re.S)[1], re.M)
    assert len(queries) == 3
    wait_until(lambda: all(map(prometheus.query, queries)), "the manual's queries to have results", 60)


def assert_counts_queries(tracer, server):
    server.run("queries", 30)
    check_with_promtool(page := Exporter(tracer).page())
    assert parse_samples(page)['usdtprobe_statements_seconds_count{shape="SELECT ?"}'] == 30


def test_the_manual_shows_the_files_as_they_are():
    assert f"```ini\n{UNIT}```" in MANUAL and f"```yaml\n{DAEMONSET}```" in MANUAL


def test_the_units_command(lab, server):
    command = re.search(r"ExecStart=\S+ ((?:.*\\\n)*.*)", UNIT)[1].replace("\\\n", " ").replace(":9464", ":0")
    tracer = lab.trace(*shlex.split(re.sub(r"/usr/lib/\S+", server.binary, command)), form=None)
    assert_counts_queries(tracer, server)


def test_systemd_accepts_the_unit(lab):
    unit = lab.folder / "usdtprobe.service"
    unit.write_text(UNIT.replace("/usr/local/bin/usdtprobe", str(USDTPROBE)))
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert checked.returncode == 0 and unit.name not in checked.stderr, checked.stderr


@pytest.mark.parametrize("pod, pod_ip", [
    ("kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1.slice/cri-containerd-1.scope", "127.0.0.1"),
    ("kubepods/burstable/pod1/1", "127.0.0.2")], ids=["systemd", "cgroupfs"])
def test_the_daemonsets_command_finds_a_pod_that_starts_later(lab, server, cgroup, pod, pod_ip):
    pods = pod.split("/")[0]
    assert re.search(rf'/host/cgroup/{pods}("|\.\n)', DAEMONSET)
    command = re.search(r"command: (\[.*?\])\n", DAEMONSET, re.S)[1].replace("$(POD_IP)", pod_ip).replace(":9464", ":0")
    words = json.loads(command.replace("/host/cgroup/kubepods.slice", str(cgroup / pods)))[1:]
    (cgroup / pod).mkdir(parents=True)
    server.run("stop")
    try:
        # As in a container, the tracer has a cgroup namespace, whose root is beside the other pods.
        tracer = lab.trace(*words, form=None, under=["sh", "-ec", f'echo $$ >{cgroup}/inner/cgroup.procs; exec "$@"', "sh",
                                                     "unshare", "--cgroup"])
        lab.shell(f"echo $$ >{cgroup / pod}/cgroup.procs; {ROOT}/tests/workloads/pg.sh {server.folder} start")
        assert_counts_queries(tracer, server)
        tracer.stop()
    finally:
        server.run("stop", check=False)
        wait_until(lambda: "populated 0" in (cgroup / pods / "cgroup.events").read_text(), "the pod to end")
        for folder in [Path(pod), *Path(pod).parents][:-1]:
            (cgroup / folder).rmdir()
        server.pid = Server(server.folder).pid
    wait_until(lambda: "populated 0" in (cgroup / "cgroup.events").read_text(), "the tracer's own children to end")
