"""A player at a tmux terminal."""

import re
import shlex
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
PATIENCE_S = 60


def wait_for(condition: Callable[[], T], explain: Callable[[], str] = str) -> T:
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)
    return result


class Screen:
    def __init__(self, text: str) -> None:
        self.text = text

    @property
    def well(self) -> list[str]:
        """The rows, with # for a block, : for the ghost and . for nothing."""
        rows = re.findall(r"[│x]((?: \.|\[\]|::|==){10})[│x]", self.text)
        return [row[1::2].replace("]", "#") for row in rows]

    def blocks(self) -> list[tuple[int, int]]:
        return [(y, x) for y, row in enumerate(self.well) for x, c in enumerate(row) if c == "#"]

    def total(self, name: str) -> int | None:
        found = re.search(name + r" +(\d+)", self.text)
        return int(found[1]) if found else None


class Player:
    """Each has a tmux server of its own, which runs one shell script."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def start(self, script: str) -> None:
        self.tmux("new-session", "-d", "-x80", "-y24", "-c", str(self.folder),
                  "bash", "--norc", "-c", f"{script}; exec sleep 600")

    def start_game(self, *command: object) -> None:
        """Notes the game's pid and status, and whether it left the terminal's modes alone."""
        game = shlex.join(map(str, command))
        self.start(f"ulimit -c 0; modes=$(stty -g); (echo $BASHPID >pid; exec {game}); status=$?;"
                   ' [ "$modes" = "$(stty -g)" ] && echo "restored, status $status."')

    @property
    def pid(self) -> int:
        return int((self.folder / "pid").read_text())

    def tmux(self, *words: str) -> str:
        command = ["tmux", "-u", "-f", "/dev/null", "-S", str(self.folder / "tmux"), *words]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8",
                              env={"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8"}).stdout

    def press(self, keys: str) -> None:
        self.tmux("send-keys", *keys.split())

    def look(self) -> Screen:
        return Screen(self.tmux("capture-pane", "-pJ"))

    def sees(self, wanted: str | Callable[[Screen], object]) -> Screen:
        def matching() -> Screen | None:
            screen = self.look()
            matches = wanted in screen.text if isinstance(wanted, str) else wanted(screen)
            return screen if matches else None

        screen = wait_for(matching, lambda: self.look().text)
        assert screen
        return screen

    def sees_game(self) -> Screen:
        return self.sees(lambda screen: len(screen.well) == 20 and screen.blocks())

    def sees_terminal_restored(self, status: int) -> Screen:
        screen = self.sees(f"restored, status {status}.")
        modes = "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}"
        assert self.tmux("display-message", "-p", modes).split() == ["0", "1", "0"]
        return screen
