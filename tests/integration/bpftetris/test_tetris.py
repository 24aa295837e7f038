"""bpftetris, played in tmux."""

import ctypes
import mmap
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from tetris_player import Player, wait_for

SEED = 71  # deals J, L and I first, whose flat sides fill a line
FILL_A_LINE = "Left Left Left Space Right Right Right Right Space Space"


@pytest.fixture
def game(build):
    return build / "bpftetris"


@pytest.fixture
def new_player(tmp_path_factory):
    players = []

    def make():
        players.append(Player(tmp_path_factory.mktemp("player")))
        return players[-1]

    yield make
    for each in players:
        each.tmux("kill-server")


@pytest.fixture
def player(new_player):
    return new_player()


def columns(screen):
    return [x for _, x in screen.blocks()]


def test_a_whole_game(player, game):
    player.start_game(game, "--seed", SEED)
    first = player.sees_game()
    assert columns(first) == [3, 3, 4, 5]
    assert first.well[-2:] == ["...:......", "...:::...."]
    assert re.search(r"\x1b\[4[0-8][;\d]*m\[\]", player.tmux("capture-pane", "-pe")), "no colour"

    player.press(FILL_A_LINE)
    cleared = player.sees(lambda s: s.total("Lines") == 1 and s.well and "=" not in s.well[-1])
    assert cleared.well[-1].replace(":", ".") == "#........#"
    assert cleared.total("Score") > 100

    player.press("Space " * 30)
    score = player.sees("GAME OVER").total("Score")
    player.press("r")
    player.sees(lambda s: s.total("Score") == 0 and s.total("Best") == score)
    player.press("Down")
    player.sees(lambda s: s.total("Score") == 1)
    player.press("q")
    assert f"Score 1, lines 0, level 1, seed {SEED}" in player.sees_terminal_restored(0).text


def test_turning_holding_and_pausing(player, game):
    player.start_game(game, "--seed", SEED)
    player.sees_game()
    player.press("Up")
    player.sees(lambda s: columns(s) == [4, 5, 4, 4])
    player.press("c")
    player.sees(lambda s: columns(s) == [5, 3, 4, 5])
    player.press("p Space Left")
    player.sees("PAUSED")
    player.press("p Right")
    assert player.sees(lambda s: columns(s) == [6, 4, 5, 6]).total("Score") == 0


def frame_ring(pid):
    """The page of the game's ring buffer that says how much the kernel has written."""
    pidfd_getfd = 438
    infos = Path(f"/proc/{pid}/fdinfo").iterdir()
    info = next(each for each in infos if "map_type:\t27" in each.read_text())
    process = os.pidfd_open(pid)
    ring = ctypes.CDLL(None).syscall(pidfd_getfd, process, int(info.name), 0)
    page = mmap.mmap(ring, mmap.PAGESIZE, prot=mmap.PROT_READ, offset=mmap.PAGESIZE)
    os.close(ring)
    os.close(process)
    return page


def test_the_kernel_plays_on_while_the_front_end_is_stopped(player, game):
    player.start_game(game, "--level", 12)
    player.sees_game()
    os.kill(player.pid, signal.SIGSTOP)
    try:
        with frame_ring(player.pid) as page:
            before = int.from_bytes(page[:8], "little")
            wait_for(lambda: int.from_bytes(page[:8], "little") > before + 5000)
    finally:
        os.kill(player.pid, signal.SIGCONT)
    assert player.sees(lambda s: len(s.blocks()) >= 8).total("Level") == 12


def test_two_games_see_only_their_own_keys(new_player, game):
    one, other = new_player(), new_player()
    for each in one, other:
        each.start_game(game, "--seed", SEED)
    for each in one, other:
        each.sees_game()
    one.press("Down Down p")
    assert one.sees("PAUSED").total("Score") == 2
    other.press("Down p")
    assert other.sees("PAUSED").total("Score") == 1


@pytest.mark.host
def test_no_key_is_lost_to_a_tick(player, game):
    player.start_game(game, "--seed", SEED)
    player.sees_game()
    (player.folder / "keys").write_text("hhll" * 10000 + "jp")
    player.tmux("load-buffer", str(player.folder / "keys"), ";", "paste-buffer")
    player.sees("PAUSED")
    player.press("p")
    screen = player.sees_game()
    assert (columns(screen), screen.total("Score")) == ([3, 3, 4, 5], 1)


@pytest.mark.host
def test_a_move_redraws_only_what_changed(player, game):
    player.start_game(game, "--seed", SEED)
    player.sees_game()
    player.tmux("pipe-pane", f"exec cat >{player.folder}/output")
    player.press("Left p")
    output = player.folder / "output"
    wait_for(lambda: output.exists() and b"PAUSED" in output.read_bytes())
    assert not re.search(rb"\x1b\[2?J|Score|Next", output.read_bytes())


@pytest.mark.host
@pytest.mark.parametrize("name, status", [("INT", 0), ("TERM", 0), ("HUP", 0), ("QUIT", 131),
                                          ("USR1", 138), ("SEGV", 139), ("RTMIN", 162)])
def test_the_terminal_is_restored_after_a_signal(player, game, name, status):
    player.start_game(game)
    player.sees_game()
    os.kill(player.pid, getattr(signal, "SIG" + name))
    player.sees_terminal_restored(status)


@pytest.mark.host
def test_ctrl_z_pauses_and_ctrl_c_quits(player, game):
    player.start(f"set -m; {game}; echo suspended; read -r; fg; echo status $?.")
    player.sees_game()
    player.press("C-z")
    player.sees("suspended")
    player.press("Enter")
    player.sees("PAUSED")
    player.press("C-c")
    player.sees("status 0.")


@pytest.mark.host
def test_the_game_ends_with_its_terminal_even_without_sighup(player, game):
    player.start_game("env", "--ignore-signal=HUP", game)
    player.sees_game()
    status = Path(f"/proc/{player.pid}/exe")
    player.tmux("new-window", "sleep 600", ";", "kill-window", "-a")
    wait_for(lambda: not status.exists())


@pytest.mark.host
def test_a_window_too_small_pauses_the_game(player, game):
    player.start_game(game)
    player.sees_game()
    player.tmux("resize-window", "-x40", "-y10")
    player.sees("the game needs 56x22")
    player.tmux("resize-window", "-x56", "-y22")
    player.sees("PAUSED")


@pytest.mark.host
@pytest.mark.parametrize("term", ["vt100", "linux", "xterm"])
def test_plain_terminals_without_utf8(player, game, term):
    player.start_game("env", "LC_ALL=C", f"TERM={term}", game, "--seed", SEED)
    player.sees("[][][]")
    player.press("p")
    player.sees("PAUSED")


@pytest.mark.host
@pytest.mark.parametrize("term", ["dumb", "no-such-terminal"])
def test_an_unusable_terminal_is_named(player, game, term):
    player.start_game("env", f"TERM={term}", game)
    assert f"type '{term}'" in player.sees_terminal_restored(1).text


def with_only(*capabilities):
    return ["setpriv", "--inh-caps=-all", "--bounding-set=" + ",+".join(["-all", *capabilities])]


def refusal(*command):
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert not result.stdout
    return result.returncode, result.stderr


def test_least_capabilities(player, game):
    needed = ["bpf", "perfmon"]
    status, message = refusal(*with_only(*needed), game)
    assert status == 1
    if "needs a terminal" not in message:
        assert "CAP_SYS_ADMIN" in message
        needed = ["sys_admin"]
    player.start_game(*with_only(*needed), game, "--seed", SEED)
    player.sees_game()
    player.press(FILL_A_LINE)
    player.sees(lambda s: s.total("Lines") == 1)


@pytest.mark.guest
def test_only_an_old_kernel_or_debians_perf_setting_asks_for_sys_admin(game):
    setting = Path("/proc/sys/kernel/perf_event_paranoid")
    before = setting.read_text()
    setting.write_text("2")
    try:
        _, message = refusal(*with_only("bpf", "perfmon"), game)
    finally:
        setting.write_text(before)
    has_multi_link = os.environ["USDTPROBE_GUEST"] != "6.1"
    assert ("needs a terminal" if has_multi_link else "key marker") in message


@pytest.mark.parametrize("held", [[], ["bpf"], ["perfmon"]])
def test_too_few_capabilities_are_named(game, held):
    status, message = refusal(*with_only(*held), game)
    assert status == 1 and "CAP_BPF and CAP_PERFMON" in message


@pytest.mark.host
@pytest.mark.parametrize("words", [["--seed", "x"], ["--level", "16"], ["--fast"], ["--", "now"]])
def test_a_wrong_call(game, words):
    status, message = refusal(game, *words)
    assert status == 2 and words[-1] in message
