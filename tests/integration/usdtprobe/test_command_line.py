"""Help, wrong calls, and errors that name their cause and cure."""
import re
import shlex

import pytest

from usdt_lab import AS_NOBODY, USDTPROBE

pytestmark = pytest.mark.host
COMMANDS = ["trace", "list", "count", "hist", "latency", "top", "run", "doctor"]


def test_help_has_every_command_and_option_and_examples(lab):
    tracer = lab.run("--help", form=None)
    options = ("-p -F --follow --wait -b --cgroup --user --if -n -d -i --top --stack --format -o --sig --raw "
               "--print --by --sum --of --key --over --slowest --string-max --max-keys").split()
    assert set(COMMANDS + options) <= set(re.findall(r"[-\w]+", tracer.out))
    assert "Examples:" in tracer.out and tracer.err == ""


@pytest.mark.parametrize("command, own, foreign", [
    ("trace", "--print --time --if", "--by --of --all --top --interval"),
    ("list", "--all --binary --format", "--if --duration --time --wait"),
    ("count", "--by --sum --top", "--of --print --over"),
    ("hist", "--of --by", "--sum --key"),
    ("latency", "--key --over --slowest --print --time", "--of --sum"),
    ("top", "--by --sum --of --interval", "--format --time --bars"),
    ("doctor", "--pid --cgroup", "--output --if --format"),
])
def test_each_command_has_its_own_help(lab, command, own, foreign):
    shown = lab.run(command, "--help", form=None).out
    options = set(re.findall(r"^  (?:-\w, |    )(--[\w-]+)", shown, re.M))
    assert set(own.split()) <= options and not set(foreign.split()) & options
    assert not re.search(r":\n(\n|  -h)", shown), "a heading without options"
    for example in shown.split("Examples:\n")[1].splitlines():
        words = shlex.split(example.split("usdtprobe ", 1)[1])
        assert words[0] == command and {word for word in words if re.match(r"--\w", word)} <= options
    assert lab.run("-h", command, form=None).out == shown


def test_version(lab):
    assert re.fullmatch(r"usdtprobe \d+\.\d+\.\d+\n", lab.run("--version", form=None).out)


@pytest.mark.parametrize("call, named", [
    ("--nonsense", "--nonsense"),
    ("hit -p", "-p"),
    ("hit", "-p"),
    ("-p PID", "(?i)probe"),
    ("-p , hit", "-p"),
    ("-p 99999999999 hit", "99999999999"),
    ("-p 0 hit", "0"),
    ("-b ./puppet -b ./puppet hit", "-b"),
    ("--all hit", "list"),
    ("list --all -p PID", "--all"),
    ("list --all tracepoint:sched:*", "--all"),
    ("-p PID --time local hit", "wall"),
    ("-p PID --time wall --format trace hit", "--time"),
    ("count -p PID --time wall hit", "-i"),
    ("top -p PID -i 1s --time wall hit", "--time"),
    ("-p PID -n 0 hit", "-n"),
    ("-p PID -n -3 hit", "-3"),
    ("-p PID -d soon hit", "soon"),
    ("-p PID --format yaml hit", "json"),
    ("-p PID --format prometheus hit", "prometheus"),
    ("-p PID --by arg0 hit", "--by"),
    ("-p PID --user nobody hit", "--user"),
    ("-F -b ./puppet hit", "-F|--follow"),
    ("hit --", "(?i)command"),
    ("-p PID hit -- ./puppet", "-p"),
    ("hist -p PID hit", "--of"),
    ("count -p PID --of arg0 hit", "--of"),
    ("latency -p PID", "name a span"),
    ("latency -p PID begin end hit", "END"),
    ("-p PID hit(long", r"\)"),
    ("-p PID 'hit(long n, char text[nothing])'", "nothing"),
])
def test_wrong_call(lab, call, named):
    words = shlex.split(call.replace("PID", str(lab.puppet().pid)))
    assert re.search(named, lab.refusal(*words, status=2))


def test_no_arguments_point_to_the_help(lab):
    assert re.search("--help|[Uu]sage", lab.run(status=2, form=None).err)


def test_options_stand_before_or_after_probes(lab):
    puppet = lab.puppet()
    tracer = lab.trace("trace", "hit", "-n", 2, "two-words", f"-p{puppet.pid}")
    puppet.do("hit", 1)
    puppet.do("words", 2)
    assert tracer.wait().numbers == [1, 2]


def test_no_such_process(lab):
    puppet = lab.puppet()
    puppet.finish()
    message = lab.refusal("-p", puppet.pid, "hit")
    assert str(puppet.pid) in message and re.search("no (such )?process", message, re.I)


def test_not_permitted(lab):
    puppet = lab.puppet(under=AS_NOBODY)
    message = lab.refusal("-p", puppet.pid, "hit", under=AS_NOBODY, tool=lab.copy(USDTPROBE))
    assert re.search("sudo|root", message)


def test_another_users_process(lab):
    message = lab.refusal("list", "-p", lab.puppet().pid, under=AS_NOBODY, tool=lab.copy(USDTPROBE))
    assert re.search("sudo|root", message)


def test_not_elf(lab):
    (lab.folder / "notes.txt").write_text("some words\n" * 20)
    message = lab.refusal("-b", "notes.txt", "hit")
    assert "notes.txt" in message and "ELF" in message


def test_no_such_file(lab):
    message = lab.refusal("-b", "./absent", "hit")
    assert "absent" in message and "absolute" not in message


def test_file_without_probes(lab):
    message = lab.refusal("-b", lab.copy("/bin/true"), "hit")
    assert "true" in message and re.search("no (USDT )?probes", message)


def test_process_without_probes(lab):
    cat = lab.target("cat")
    cat.send()
    cat.read_line()
    assert "--wait" in lab.refusal("-p", cat.pid, "hit")


@pytest.mark.parametrize("typed, meant", [("hti", "hit"), ("demo:recrod", "record"), ("dmeo:typed", "typed")])
def test_unknown_probe_gets_the_nearest_names(lab, typed, meant):
    message = lab.refusal("-p", lab.puppet().pid, typed)
    assert typed in message and f"demo:{meant}" in message


def test_one_unknown_probe_among_known_ones(lab):
    assert "absent" in lab.refusal("-p", lab.puppet().pid, "hit", "absent")


def test_output_that_cannot_be_opened(lab):
    assert "absent/out" in lab.refusal("-p", lab.puppet().pid, "-o", "absent/out", "hit")


def test_a_refused_run_keeps_the_old_output(lab):
    (lab.folder / "kept").write_text("yesterday's trace\n")
    lab.refusal("-p", lab.puppet().pid, "-o", "kept", "absent")
    assert (lab.folder / "kept").read_text() == "yesterday's trace\n"


def test_a_refusal_points_to_the_help_of_its_command(lab):
    assert "See 'usdtprobe latency --help'." in lab.run("latency", "--nonsense", status=2, form=None).err
    assert "See 'usdtprobe --help'." in lab.run("--nonsense", status=2, form=None).err
