"""What the tests of the Python package share: the package itself, scripts, and the manual's."""

import re
import subprocess
import sys

from harness import BUILD, PATIENCE, ROOT, environment_with

PACKAGE = ROOT / "tools/python"
sys.path.insert(0, str(PACKAGE))

NO_SERVER = dict.fromkeys(["MAYFLY_URL", "MAYFLY_SOCKET", "MAYFLY_TOKEN"])


def script_environment(**changes):
    path = f"{BUILD / 'bin'}:{environment_with({})['PATH']}"
    usual = {"PATH": path, "PYTHONPATH": PACKAGE, "PYTHONDONTWRITEBYTECODE": 1}
    return environment_with(NO_SERVER | usual | changes)


def run_command(*command, cwd=None, **env):
    return subprocess.run(
        command,
        cwd=cwd,
        env=script_environment(**env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=3 * PATIENCE,
    )


def printed_by(*command, **options):
    done = run_command(*command, **options)
    assert done.returncode == 0, f"{done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def printed(script, **options):
    return printed_by(sys.executable, "-c", script, **options)


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text()
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)
    assert found
    return found


def examples(page):
    """A page's Python as one script, and what the comments after its print() calls promise."""
    script = "\n".join(blocks(page, "python"))
    return script, re.findall(r"print\(.*\)  # (.*)", script)
