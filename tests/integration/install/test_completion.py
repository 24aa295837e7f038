"""Types into real shells, presses Tab, and has the shell say what words the line then holds."""
import os
import pty
import re
import secrets
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from install_support import AS_NOBODY, ENVIRONMENT, ROOT, TOOLS, options_in_help, run

pytestmark = pytest.mark.host

TAB, ALL, LEFT = "\t", "\x0f", "\x02"
HOSTILE = ["a$(>made)", "b`>made`", "c;>made", "d e'f\"g", "f\n>made", "g:h(i", "j\x1b[2J\\", "k\udcff\u202e\x85*"]
START = {
    "bash": r"""set -o emacs; bind '"\C-o": insert-completions'; . /usr/share/bash-completion/bash_completion""",
    "bash alone": r"""set -o emacs; bind '"\C-o": insert-completions'; . $XDG_DATA_DIRS/*/*/usdtprobe""",
    "zsh": r"""bindkey -e; fpath=($XDG_DATA_DIRS/zsh/site-functions $fpath); autoload compinit; compinit -u -D
               all() { _main_complete; compstate[insert]=all }; zle -C all complete-word all; bindkey '^O' all""",
}


def build_target(path, probes):
    """A program that fires these (provider, name) probes at each line of input."""
    marks = [(f"P{i}".ljust(len(os.fsencode(provider)), "_"), f"N{i}x".ljust(len(os.fsencode(name)), "_"))
             for i, (provider, name) in enumerate(probes)]
    source = "#include <sys/sdt.h>\n#include <stdio.h>\nint main(void) { while (getchar() > 0) {"
    source += "".join(f"DTRACE_PROBE({provider}, {name});" for provider, name in marks) + "} }"
    run("gcc", "-xc", "-o", path, "-", input=source, stdin=None, umask=0o022)
    image = path.read_bytes()
    for mark, probe in zip(marks, probes):
        image = image.replace(os.fsencode("\0".join(mark)), os.fsencode("\0".join(probe)))
    path.write_bytes(image)


@pytest.fixture(scope="module")
def home(build):
    # Unlike tmp_path, this is a folder that other users can enter.
    with tempfile.TemporaryDirectory(prefix="usdtprobe-test-") as name:
        home = Path(name)
        home.chmod(0o755)
        run("make", "install", f"PREFIX={home}", f"BUILD={build}",
            *(f"--old-file={build / tool}" for tool in TOOLS), cwd=ROOT)
        build_target(home / "my shop", [("shop", "order__placed"), ("shop", "order__paid"), ("till", "open")])
        build_target(home / "hostile", [*(("odd", name) for name in HOSTILE), ("-omade", "--wait")])
        yield home


@pytest.fixture(scope="module")
def pid(home):
    with subprocess.Popen([home / "my shop"], stdin=subprocess.PIPE) as shop:
        yield shop.pid


class Shell:
    def __init__(self, kind, home, under=()):
        self.terminal, inner = pty.openpty()
        command = ["zsh", "-f"] if kind == "zsh" else ["bash", "--norc"]
        settings = {**ENVIRONMENT, "PATH": f"{home}/bin:{ENVIRONMENT['PATH']}", "HOME": home, "TERM": "vt100",
                    "XDG_DATA_DIRS": home / "share", "INPUTRC": "/dev/null", "HISTFILE": ""}
        self.process = subprocess.Popen(["setsid", "--ctty", *under, *command], cwd=home, env=settings,
                                        stdin=inner, stdout=inner, stderr=inner)
        os.close(inner)
        start = "; ".join(map(str.strip, START[kind].splitlines()))
        os.write(self.terminal, f"{start}; PS1=$(printf '\\3'); show() {{ printf '\\1%s\\2' \"$@\"; }}\n".encode())
        self.read_to_prompt()

    def read_to_prompt(self, pattern=b"\3"):
        shown = b""
        while not re.search(pattern, shown, re.S):
            assert select.select([self.terminal], [], [], 30)[0], shown
            shown += os.read(self.terminal, 65536)
        return shown.decode()

    def type(self, keys):
        os.write(self.terminal, f"{keys}\x01show \n".encode())
        shown = self.read_to_prompt(b"\2.*\3")
        assert not re.search(r"(bash|usdtprobe|_arguments|sed|sudo):[ \d]", shown), shown
        return re.findall("\1(.*?)\2", shown, re.S)

    def last(self, line):
        return self.type(line + TAB)[-1]

    def choices(self, line):
        """Everything that may stand as the last word."""
        return set(self.type(line + ALL)[len(self.type(line + "x")) - 1:])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


@pytest.fixture(scope="module", params=START)
def shell(request, home):
    with Shell(request.param, home) as shell:
        yield shell


@pytest.mark.parametrize("tool", TOOLS)
def test_the_options_are_those_in_the_help(shell, build, tool):
    offered = {word.rstrip("=") for word in shell.choices(f"{tool} --")}
    assert offered == {long for _, long, _ in options_in_help(build / tool)}


@pytest.mark.parametrize("tool", TOOLS)
def test_each_option_is_known_to_take_a_value_or_not(shell, build, tool):
    for short, long, takes_value in options_in_help(build / tool):
        for name in filter(None, [short, long] * (long not in ("--help", "--version"))):
            assert shell.last(f"{tool} {name} --vers") == ("--vers" if takes_value else "--version"), name


@pytest.mark.parametrize("line, word", [
    ("usdtprobe lat", "latency"),
    ("usdtprobe count --format fo", "folded"),
    ("usdtprobe --format=js", "--format=json"),
    ("usdtprobe count --by pid,com", "pid,comm"),
    ("usdtprobe -b ./my", "./my shop"),
    ("usdtprobe list ./my", "./my shop"),
    ("usdtprobe --time wa", "wall"),
    ("usdtprobe list --a", "--all"),
    ("usdtprobe -b bpftet", "bpftetris"),
    ("usdtprobe --user nobod", "nobody"),
    ("usdtprobe hit -- bpftet", "bpftetris"),
    ("usdtprobe count tracepoint:raw_syscalls:sys_en", "tracepoint:raw_syscalls:sys_enter"),
    ("xdpprobe du", "dump"),
    ("xdpprobe stats --action dr", "drop"),
    ("xdpprobe dump --verdict drop,red", "drop,redirect"),
    ("xdpprobe dump --at ex", "exit"),
    ("xdpprobe stats --dev lo", "lo"),
    ("kfootprint -- xdppr", "xdpprobe"),
    ("kfootprint di", "diff"),
    ("kfootprint diff hos", "hostile"),
    ("kfootprint web=/sys/fs/cgrou", "web=/sys/fs/cgroup"),
])
def test_commands_and_values(shell, line, word):
    assert shell.last(line).rstrip("/") == word


@pytest.mark.parametrize("target", [
    "-p {pid}", "-p{pid}", "-Fp {pid}", "--pid={pid}", "-p {pid},{pid}", "-p $SHOP", '-p "${{SHOP}}"',
    "-b './my shop'", r"-b ~/my\ shop", '--binary="my shop"', "-p {pid} --if 'a == 1' -n 5",
])
def test_probes_come_from_the_target(shell, pid, target):
    shell.type(f"x; SHOP={pid}")
    assert shell.last(f"usdtprobe count {target.format(pid=pid)} ti") == "till:open"


@pytest.mark.parametrize("typed, word", [
    ("till:", "till:open"), ("shop:order__pl", "shop:order__placed"), ("shop:", "shop:order__p"),
    ("order__pa", "order__paid"), ("nothing", "nothing"),
])
def test_with_and_without_the_provider(shell, pid, typed, word):
    assert shell.last(f"usdtprobe -p {pid} {typed}") == word


@pytest.mark.parametrize("command", ["list", "hist", "doctor"])
def test_a_command_is_offered_the_options_in_its_own_help(shell, build, command):
    shown = re.findall(r"^  (?:-\w, |    )(--[\w-]+)", run(build / "usdtprobe", command, "--help").stdout, re.M)
    assert {word.rstrip("=") for word in shell.choices(f"usdtprobe {command} --")} == set(shown)


def test_a_process_name_completes_and_gives_its_probes(shell, home):
    name = f"p{secrets.token_hex(5)}"
    with subprocess.Popen([shutil.copy(home / "my shop", home / name)], stdin=subprocess.PIPE):
        assert shell.last(f"usdtprobe -p 1,{name[:-1]}") == f"1,{name}"
        assert shell.last(f"usdtprobe -p {name} ti") == "till:open"


def test_probes_come_from_each_file_of_list(shell):
    assert shell.last("usdtprobe list -b hostile -b 'my shop' ti") == "till:open"


def test_all_probes_are_offered(shell, pid):
    assert shell.choices(f"usdtprobe count -p {pid} ") == {"shop:order__placed", "shop:order__paid", "till:open"}


def test_inside_quotes(shell, pid):
    assert shell.last(f"usdtprobe -p {pid} 'till:o") == "till:open"


@pytest.mark.parametrize("rest", [" -b 'my shop'", " -- './my shop' -p 1"])
def test_the_target_may_follow(shell, rest):
    assert shell.type(f"usdtprobe count till:o{rest}{LEFT * len(rest)}{TAB}")[2] == "till:open"


def test_a_cgroup(shell, home):
    mount = run("findmnt", "--first-only", "-nt", "cgroup2", "-o", "TARGET").stdout.strip()
    own = re.search(r"^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.M)[1]
    with subprocess.Popen([home / "my shop"], stdin=subprocess.PIPE) as shop:
        group = Path(tempfile.mkdtemp(prefix="usdtprobe-test-", dir=Path(mount, own)))
        try:
            (group / "cgroup.procs").write_text(str(shop.pid))
            assert shell.last(f"usdtprobe --cgroup {group} ti") == "till:open"
        finally:
            shop.communicate()
            group.rmdir()


def test_a_target_that_is_not_there_says_nothing(shell):
    assert shell.last("usdtprobe count -b ./absent ti") == "ti"


def test_nothing_typed_is_run(shell, home):
    shell.type(f"usdtprobe -b \"$(>made)\" -p `>made` ti{TAB}\x15x")
    assert not (home / "made").exists()


def test_odd_names_stay_text_and_still_name_their_probes(shell, home):
    for name, start in [*((name, f"odd:{name[0]}") for name in HOSTILE), ("--wait", r"\?o")]:
        *before, word = shell.type(f"usdtprobe -b hostile {start}{TAB}")
        assert before == ["usdtprobe", "-b", "hostile"] and len(word.split(":")[1]) == len(os.fsencode(name))
        listed = run(home / "bin/usdtprobe", "list", "--format", "json", "-b", home / "hostile", word)
        assert len(listed.stdout.splitlines()) == 1
    assert not (home / "made").exists()


@pytest.mark.parametrize("kind", ["bash", "zsh"])
@pytest.mark.parametrize("tag", ["NOPASSWD", "PASSWD"])
def test_under_sudo_with_another_users_process(kind, home, pid, tag):
    rules = home / "sudoers"
    rules.write_text("Defaults !fqdn, !syslog, !pam_acct_mgmt, !pam_session, !mail_no_perms, !mail_no_user\n"
                     f"nobody ALL = {tag}: {home}/bin/usdtprobe list *\n")
    rules.chmod(0o440)
    under = ["unshare", "--mount", "sh", "-ec", 'mount --bind "$0" /etc/sudoers; exec "$@"', rules, *AS_NOBODY]
    with Shell(kind, home, under) as shell:
        assert shell.last("sudo usdtprobe -b 'my shop' till:") == "till:open"
        assert shell.last(f"usdtprobe -p {pid} till:") == "till:"
        assert shell.last(f"sudo usdtprobe -p {pid} till:") == ("till:open" if tag == "NOPASSWD" else "till:")
