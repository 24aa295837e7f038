"""What the tests of installing share."""
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
TOOLS = ["usdtprobe", "xdpprobe", "kfootprint", "bpftetris"]
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# Without the settings of the make that runs the tests.
ENVIRONMENT = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8"}


def run(*command, status=0, **settings):
    settings = {"env": ENVIRONMENT, "stdin": subprocess.DEVNULL, "timeout": 60, **settings}
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **settings)
    assert done.returncode == status, done.stdout[-2000:] + done.stderr[-4000:]
    return done


def options_in_help(tool):
    """Each option's short name or "", its long name, and whether it takes a value."""
    found = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)( \S)?", run(tool, "--help").stdout, re.M)
    assert ("-h", "--help", "") in found and len(found) > 2
    return [(short, long, bool(value)) for short, long, value in found]


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}
