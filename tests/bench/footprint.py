"""How much kfootprint slows a service, beside ftrace's function_graph, in the same QEMU guest.

Each time is a whole job, kfootprint's first and costliest moments included. function_graph has
it easy: it follows the same processes, and nothing reads or filters what it records.
"""
import contextlib
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("BUILD", "build")
TRACEFS = Path("/sys/kernel/tracing")
TARGET = 0.2
NGINX_PORT, REDIS_PORT = 8080, 6379
NGINX_SETTINGS = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{ access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
uwsgi_temp_path .; scgi_temp_path .; server {{ listen 127.0.0.1:{port}; root .; }} }}"""


@dataclass
class Job:
    name: str
    service: "subprocess.Popen[bytes]"
    run: Callable[[], object]


def shell_job(name: str, script: str) -> Job:
    """The service is a shell, which runs the script for each line of its input."""
    loop = f"while read -r _; do {script}; echo; done"
    shell = subprocess.Popen(["sh", "-c", loop], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def run() -> None:
        assert shell.stdin and shell.stdout
        shell.stdin.write(b"\n")
        shell.stdin.flush()
        shell.stdout.readline()

    return Job(name, shell, run)


def server_job(name: str, server: list[str], port: int, client: str) -> Job:
    process = subprocess.Popen(server, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            break
        time.sleep(0.1)
    return Job(name, process,
               lambda: subprocess.run(client.split(), check=True, capture_output=True))


def start_jobs(folder: Path) -> list[Job]:
    (folder / "nginx.conf").write_text(NGINX_SETTINGS.format(port=NGINX_PORT))
    (folder / "index.html").write_text("x" * 4096)
    steps = BUILD / "tests/kfootprint/steps"
    return [
        shell_job("files and memory",
                  f"'{steps}' times=5000 read=/proc/version write={folder}/file memory"),
        shell_job("fork and exec", "for i in $(seq 400); do /bin/true; done"),
        server_job("nginx", ["nginx", "-p", str(folder), "-e", "stderr", "-c", "nginx.conf"],
                   NGINX_PORT, f"ab -q -k -c 8 -n 8000 http://127.0.0.1:{NGINX_PORT}/"),
        server_job("Redis",
                   ["redis-server", "--bind", "127.0.0.1", "--save", "", "--dir", str(folder)],
                   REDIS_PORT, "redis-benchmark -q -c 8 -n 10000 -t set,get"),
    ]


def seconds(job: Job) -> float:
    started = time.monotonic()
    job.run()
    return time.monotonic() - started


@contextlib.contextmanager
def function_graph(pid: int) -> Iterator[None]:
    (TRACEFS / "set_ftrace_pid").write_text(str(pid))
    (TRACEFS / "options/function-fork").write_text("1")
    (TRACEFS / "current_tracer").write_text("function_graph")
    yield
    (TRACEFS / "current_tracer").write_text("nop")
    (TRACEFS / "set_ftrace_pid").write_text("")


@contextlib.contextmanager
def kfootprint(pid: int) -> Iterator[None]:
    with subprocess.Popen([BUILD / "kfootprint", f"service={pid}"], stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE, text=True) as tool:
        assert tool.stderr
        messages = tool.stderr.readline()
        if "measuring" in messages:
            yield
        tool.send_signal(signal.SIGINT)
        messages += tool.stderr.read()
    if tool.returncode:
        sys.exit(messages)


def compare(job: Job) -> bool:
    job.run()
    alone = [seconds(job)]
    with kfootprint(job.service.pid):
        ours, ours_later = seconds(job), seconds(job)
    alone.append(seconds(job))
    with function_graph(job.service.pid):
        peer = seconds(job)
    alone.append(seconds(job))
    base = statistics.median(alone)
    ratio = (ours - base) / (peer - base)
    print(f"{job.name:17} {base:5.1f} s {peer / base - 1:+15.0%} {ours / base - 1:+11.0%} "
          f"{ours_later / base - 1:+11.0%} {ratio:6.2f}  {'met' if ratio <= TARGET else 'MISSED'}",
          flush=True)
    return ratio <= TARGET


def measure_in_guest() -> bool:
    subprocess.run(["mount", "-t", "tracefs", "tracefs", TRACEFS], check=True)
    print(f"Linux {os.uname().release}; target: at most {TARGET} of function_graph's slowdown")
    print("job                 alone  function_graph  kfootprint  second job  ratio", flush=True)
    return all([compare(job) for job in start_jobs(Path(tempfile.mkdtemp()))])


def measure_in_both_guests() -> bool:
    return not any([
        subprocess.call([ROOT / "tests/vm/run", "--kernel", kernel, "/usr/bin/python3",
                         Path(__file__).resolve()])
        for kernel in os.environ.get("KERNELS", "6.1 6.12").split()])


if __name__ == "__main__":
    measure = measure_in_guest if "USDTPROBE_GUEST" in os.environ else measure_in_both_guests
    sys.exit(not measure())
