"""make install, deb and static, in a clone of the last commit that is gone before anything runs."""
import http.client
import json
import os
import re
import shlex
import shutil
import subprocess
import time

import pytest

from install_support import ENVIRONMENT, ROOT, TOOLS, files_under, run

pytestmark = pytest.mark.host

FLAGS = {"CFLAGS": "-O1 -fstack-protector-strong", "CPPFLAGS": "-D_FORTIFY_SOURCE=2", "LDFLAGS": "-Wl,-z,now"}
STAGE = "a stage"
PAGES = ["man6/bpftetris.6", "man8/kfootprint.8", "man8/usdtprobe.8", "man8/xdpprobe.8"]
EXAMPLES = ["usdtprobe.service", "daemonset.yaml", *(path.relative_to(ROOT) for pattern in (
    "questions/*.questions", "signatures/*.d") for path in ROOT.glob(pattern))]


def layout(prefix, zsh="site-functions", page_suffix=""):
    each_tool = ["bin/{}", "share/bash-completion/completions/{}", f"share/zsh/{zsh}/_{{}}"]
    return {f"{prefix}/{path}" for path in [
        *(place.format(tool) for place in each_tool for tool in TOOLS),
        *(f"share/man/{page}{page_suffix}" for page in PAGES),
        *(f"share/usdtprobe/{example}" for example in EXAMPLES), "include/usdtprobe/sdt.h"]}


def write_script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    clone = folder / "clone"
    (folder / ".gitconfig").write_text("[safe]\ndirectory = *\n")
    run("git", "clone", "--quiet", ROOT.as_uri(), clone, env={**ENVIRONMENT, "HOME": str(folder)})
    write_script(folder / "cc", f'echo "$*" >>{folder}/cc.log; exec gcc "$@"')
    done = run("make", f"-j{os.cpu_count()}", f"CC={folder}/cc", *map("=".join, FLAGS.items()),
               f"DESTDIR={folder / STAGE}", "PREFIX=/opt/probes", "install", "deb", "static",
               cwd=clone, umask=0o077, timeout=230)
    assert "warning" not in done.stderr
    assert run("git", "status", "--porcelain", cwd=clone).stdout == ""
    (package,) = clone.glob("build/usdtprobe_*.deb")
    package.rename(folder / "package.deb")
    (clone / "build/static/usdtprobe").rename(folder / "static")
    shutil.rmtree(clone)
    run("dpkg-deb", "--raw-extract", folder / "package.deb", folder / "unpacked")
    return folder


def records(text, kind):
    return [record for record in map(json.loads, re.findall(r"^\{.*", text, re.M)) if record["type"] == kind]


def test_install_puts_everything_in_place_for_all_to_read(made):
    assert files_under(made / STAGE) == layout("opt/probes")
    for path in (made / STAGE).rglob("*"):
        assert path.stat().st_mode & 0o777 == (0o755 if path.is_dir() or path.parent.name == "bin" else 0o644)


def test_the_compiler_and_its_flags_are_the_callers(made):
    calls = (made / "cc.log").read_text().splitlines()
    compiles = [call for call in calls if " -c " in call]
    links = [call for call in calls if " -lbpf" in call]
    assert compiles and all(FLAGS["CFLAGS"] in call and FLAGS["CPPFLAGS"] in call for call in compiles)
    assert len(links) == len(TOOLS) + 1
    assert all(FLAGS["CFLAGS"] in call and FLAGS["LDFLAGS"] in call for call in links)


def test_uninstall_removes_its_own_and_nothing_else(made, tmp_path):
    stage = shutil.copytree(made / STAGE, tmp_path / STAGE)
    (stage / "opt/probes/bin/other").touch()
    for _ in range(2):
        run("make", "uninstall", f"DESTDIR={stage}", "PREFIX=/opt/probes", cwd=ROOT)
    assert files_under(stage) == {"opt/probes/bin/other"}
    assert list(stage.rglob("usdtprobe")) == []


def test_the_installed_header_widens_markers(made, tmp_path):
    run("gcc", "-I", made / STAGE / "opt/probes/include", "-include", "usdtprobe/sdt.h",
        "-o", tmp_path / "wide", ROOT / "targets/target-sample.c")
    hits = run(made / STAGE / "opt/probes/bin/usdtprobe", "-n", 1, "test-probe", "--", tmp_path / "wide")
    assert 'arg0=1 arg1="hello"' in hits.stdout
    if os.uname().machine == "x86_64":
        assert bytes.fromhex("90662e0f1f840000000000") in (tmp_path / "wide").read_bytes()


def test_the_package_is_whole(made):
    tree = made / "unpacked"
    assert files_under(tree) == layout("usr", "vendor-completions", ".gz") | {"DEBIAN/control", "DEBIAN/md5sums"}
    run("md5sum", "--check", "DEBIAN/md5sums", cwd=tree)
    for line in run("dpkg-deb", "--contents", made / "package.deb").stdout.splitlines():
        assert re.match(r"(.rwxr-xr-x|-rw-r--r--) root/root", line)
    depends = run("dpkg-deb", "--field", made / "package.deb", "Depends").stdout
    assert all(name in depends for name in ["libbpf1 (>=", "libdw1", "libevent", "libpcap", "libseccomp2", "libtracefs1"])
    assert "Inst usdtprobe" in run("apt-get", "--simulate", "install", made / "package.deb").stdout


@pytest.mark.parametrize("place", [f"{STAGE}/opt/probes/bin", "unpacked/usr/bin"], ids=["install", "deb"])
def test_the_tools_run_without_the_checkout(made, build, tmp_path, place):
    tools = made / place
    with subprocess.Popen([shutil.copy(build / "target-sample", tmp_path)], stdout=subprocess.PIPE) as sample:
        try:
            sample.stdout.readline()
            assert 'arg1="hello"' in run(tools / "usdtprobe", "-p", sample.pid, "-n", 1, "test-probe", cwd="/").stdout
        finally:
            sample.kill()
    assert re.search(r"^true +[1-9]", run(tools / "kfootprint", "--syscalls", "--", "true", cwd="/").stdout, re.M)
    packets = run("unshare", "--net", "sh", "-ec", 'ip link add v0 type veth peer v1; exec "$0" stats --dev v0 -d 10ms',
                  tools / "xdpprobe", cwd="/")
    assert "XDP_PASS" in packets.stdout
    assert run(tools / "bpftetris", "--version", cwd="/").stdout.startswith("bpftetris ")


@pytest.mark.parametrize("goal, package", [("install", "libbpf-dev"), ("deb", "dpkg-dev"), ("static", "liblzma-dev")])
def test_a_missing_package_is_named_before_anything_is_built(tmp_path, goal, package):
    write_script(tmp_path / "bin/dpkg-query", f'{shutil.which("dpkg-query")} "$@" | grep -vw -- {package}')
    done = run("make", goal, f"BUILD={tmp_path}/build", f"DESTDIR={tmp_path}/stage", status=2, cwd=ROOT,
               env={"PATH": f"{tmp_path}/bin:{ENVIRONMENT['PATH']}"})
    assert f"Missing packages: {package}\n" in done.stderr
    assert files_under(tmp_path) == {"bin/dpkg-query"}


class EmptyRoot:
    """Holds the static usdtprobe and a static sample, and has /proc and /sys as a container does."""

    def __init__(self, folder, tool):
        self.folder = folder
        for path in (folder, folder / "proc", folder / "sys"):
            path.mkdir(exist_ok=True)
            path.chmod(0o755)
        shutil.copy(tool, folder / "usdtprobe")
        run("gcc", "-O2", "-static", "-o", folder / "sample", ROOT / "targets/target-sample.c", umask=0o022)
        self.usdtprobe = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec",
                          'mount -t proc proc "$0/proc"; mount -t sysfs -o ro sysfs "$0/sys"; exec chroot "$0" "$@"',
                          str(folder), "/usdtprobe"]

    def first_hit(self, *words):
        done = run(*self.usdtprobe, "-n", 1, "--format", "json", *words, "--", "/sample")
        return records(done.stdout, "hit")[0]


@pytest.fixture
def empty(made, tmp_path):
    return EmptyRoot(tmp_path / "root", made / "static")


def test_static_traces_with_a_stack(empty):
    hit = empty.first_hit("--stack", "test-probe")
    assert hit["args"] == {"arg0": 1, "arg1": "hello"} and hit["stack"] == ["main"]


def test_static_traces_a_tracepoint(empty):
    hit = empty.first_hit("tracepoint:raw_syscalls:sys_enter")
    assert hit["comm"] == "sample" and list(hit["args"])[0] == "id"


@pytest.mark.parametrize("host", ["127.0.0.1", "metrics.test"])
def test_static_serves_metrics(empty, host):
    (empty.folder / "etc").mkdir()
    (empty.folder / "etc/hosts").write_text("# 127.0.0.3 metrics.test\n\n127.0.0.2 other\n127.0.0.1\tfirst metrics.test\n")
    command = [*empty.usdtprobe, "count", "--listen", f"{host}:0", "test-probe", "--", "/sample"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as tracer:
        try:
            served = re.fullmatch(r"usdtprobe: serving http://(127.0.0.1:\d+)/metrics\n", tracer.stderr.readline())
            assert served and "usdtprobe: tracing" in tracer.stderr.readline()
            connection = http.client.HTTPConnection(served[1], timeout=30)
            connection.request("GET", "/metrics")
            assert 'usdtprobe_lost_total{probes="test-probe"} 0' in connection.getresponse().read().decode()
        finally:
            tracer.kill()
    assert "cannot listen on absent.test:0" in run(*empty.usdtprobe, "count", "--listen", "absent.test:0", "test-probe",
                                                   "--", "/sample", status=1).stderr


def test_static_finds_nothing_amiss(empty):
    assert "FAIL" not in run(*empty.usdtprobe, "doctor", "-b", "/sample").stdout


@pytest.mark.parametrize("user", ["app", "4321"])
def test_static_takes_users_from_the_files_alone(empty, user):
    (empty.folder / "etc").mkdir()
    (empty.folder / "etc/passwd").write_text("root:x:0:0::/:/x\napp:x:4321:4322::/:/x\n")
    assert empty.first_hit("--user", user, "--print", "uid", "test-probe")["args"] == {"uid": 4321}
    assert "no such user" in run(*empty.usdtprobe, "--user", "ap", "test-probe", "--", "/sample", status=1).stderr


def test_static_gives_a_user_their_groups(made, tmp_path):
    (tmp_path / "group").write_text("yes:x:4001:other,nobody\nno:x:4002:nobodyelse\nalso:x:4003:nobody\n")
    done = run("unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /etc/group; exec "$@"', tmp_path / "group",
               made / "static", "count", "-o", tmp_path / "counts", "--user", "nobody",
               "tracepoint:sched:sched_process_exec", "--", "id", "-G")
    assert done.stdout == "65534 4001 4003\n"


def test_static_top_needs_no_terminal_database(empty, tmp_path):
    tmux = ["tmux", "-f", "/dev/null", "-S", tmp_path / "tmux"]
    command = shlex.join([*empty.usdtprobe, "top", "-i", "100ms", "--by", "arg1", "test-probe", "--", "/sample"])

    def wait_for(pattern):
        deadline = time.monotonic() + 30
        while not re.search(pattern, screen := run(*tmux, "capture-pane", "-p").stdout, re.S):
            assert time.monotonic() < deadline, screen
            time.sleep(0.02)

    run(*tmux, "new-session", "-d", "sh", "-c", f"{command}; echo status=$?; read _")
    try:
        wait_for(r"^usdtprobe top: [1-9].*hello")
        run(*tmux, "send-keys", "q")
        wait_for("status=0")
    finally:
        run(*tmux, "kill-server")
