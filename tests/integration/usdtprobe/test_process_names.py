"""-p NAME. Each name is unique, so that only the test's own processes have it."""
import secrets

import pytest

from usdt_lab import PROGRAMS, USDTPROBE, Puppet

pytestmark = pytest.mark.host


@pytest.fixture
def name():
    return f"p{secrets.token_hex(5)}"


def named(lab, name):
    return lab.puppet(lab.copy(PROGRAMS / "puppet", name))


def traced(tracer, *puppets):
    """Those of the puppets whose hits the tracer sees."""
    for puppet in puppets:
        puppet.do("hit", 1)
    pids = [hit["pid"] for hit in tracer.stop().hits]
    assert len(pids) == len(set(pids))
    return [puppet for puppet in puppets if puppet.pid in pids]


def test_every_exact_match_is_traced_and_named(lab, name):
    first, second, longer = named(lab, name), named(lab, name), named(lab, name + "x")
    tracer = lab.trace("-p", name, "hit")
    assert traced(tracer, first, second, longer) == [first, second]
    low, high = sorted([first.pid, second.pid])
    assert f"'{name}' names 2 processes: {low}, {high}\n" in tracer.err


def test_names_mix_with_pids_and_may_have_spaces(lab, name):
    first, spaced, numbered, other = named(lab, name), named(lab, f"a {name}"), lab.puppet(), lab.puppet()
    tracer = lab.trace("-p", f"{name},{numbered.pid} {first.pid}", "-p", f"a {name}", "hit")
    assert traced(tracer, first, spaced, numbered, other) == [first, spaced, numbered]


def test_a_name_longer_than_a_comm(lab, name):
    reader, writer = named(lab, f"{name}-long-reader"), named(lab, f"{name}-long-writer")
    (lab.folder / f"{name}-long-link").symlink_to(lab.program)
    link = lab.puppet(lab.folder / f"{name}-long-link")
    for typed, wanted in ("-long-writer", [writer]), ("-long-link", [link]), ("-lon", [reader, writer, link]):
        assert traced(lab.trace("-p", name + typed, "hit"), reader, writer, link) == wanted


def test_no_match_gets_the_nearest_names(lab, name):
    named(lab, f"{name}-long-reader")
    message = lab.refusal("-p", f"{name}-long-raeder", "hit")
    assert f"no process is named '{name}-long-raeder' (nearest: {name}-long-reader" in message


def test_usdtprobe_does_not_match_itself(lab, name):
    assert "no process is named" in lab.refusal("list", "-p", name, tool=lab.copy(USDTPROBE, name))


def test_its_own_sudo_does_not_match(lab):
    inside, _ = lab.namespace("--pid")  # where no other sudo can be
    under = [*inside, lab.copy("/bin/sh", "sudo"), "-c", '"$@"; exit $?', "sudo"]
    assert "no process is named 'sudo'" in lab.refusal("list", "-p", "sudo", under=under)


def test_following_lists_no_descendant_twice(lab, name):
    program = lab.copy(PROGRAMS / "puppet", name)
    parent = lab.spawn([lab.copy("/bin/sh", f"shell/{name}"), "-c", f"{program}; exit"])
    child = Puppet(parent)
    tracer = lab.trace("-F", "-p", name, "hit")
    assert traced(tracer, child) == [child]
    assert f"names 2 processes: {parent.pid}, and 1 that -F follows\n" in tracer.err


def test_list_takes_a_name(lab, name):
    named(lab, name)
    assert [site["file"] for site in lab.run("list", "-p", name, "two-words").records("site")] == [str(lab.folder / name)]
