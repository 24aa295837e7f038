"""Runs usdtprobe on a terminal of tmux's."""
import contextlib
import re
import shlex
import subprocess

from usdt_lab import USDTPROBE, wait_until


class Screen:
    def __init__(self, lab, words, lines):
        self.tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(lab.folder / "tmux")]
        command = shlex.join(map(str, [USDTPROBE, *words]))
        self.control("new-session", "-d", "-x", "100", "-y", str(lines), "-e", "LC_ALL=C.UTF-8", "sh", "-c",
                     f'trap : INT; before=$(stty -g); {command}; echo status=$?; [ "$before" = "$(stty -g)" ] && echo restored; read _')

    def control(self, *words):
        return subprocess.run([*self.tmux, *words], capture_output=True, text=True, check=True).stdout

    @property
    def text(self):
        return self.control("capture-pane", "-p")

    def wait_for(self, pattern):
        try:
            wait_until(lambda: re.search(pattern, self.text, re.M), pattern)
        finally:
            print(self.text)


@contextlib.contextmanager
def open_screen(lab, *words, lines=24):
    screen = Screen(lab, words, lines)
    try:
        yield screen
    finally:
        screen.control("kill-server")
