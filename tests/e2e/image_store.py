"""Runs mayfly-image on a store of its own, and looks into images with erofs-utils."""

import os
import re
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

TOOL = Path(__file__).resolve().parents[2] / "build/lib/mayfly/mayfly-image"
PATIENCE = 120  # seconds, after which something has hung
PROGRESS = re.compile(r"mayfly: \[ *\d+ s\] ")


def output_of(*argv):
    environment = os.environ | {"TZ": "UTC"}
    return subprocess.run(argv, env=environment, capture_output=True, check=True).stdout


class Image:
    def __init__(self, path, scratch):
        self.path = path
        self.scratch = scratch
        self._top = None

    @property
    def top(self):
        """The image, checked and extracted. Only root can extract devices."""
        if not self._top:
            self._top = Path(tempfile.mkdtemp(dir=self.scratch)) / "top"
            output_of("fsck.erofs", f"--extract={self._top}", "--no-preserve-owner", self.path)
        return self._top

    @property
    def root(self):
        return self.top / "root"

    def config(self):
        *records, rest = (self.top / "config").read_text().split("\0")
        assert rest == ""
        return records

    def contents(self):
        """Maps each path to a file's text, to "-> target", or for a directory to None."""
        found = {}
        for parent, directories, files in os.walk(self.root):
            for path in (Path(parent, name) for name in directories + files):
                name = str(path.relative_to(self.root))
                if path.is_symlink():
                    found[name] = f"-> {os.readlink(path)}"
                else:
                    found[name] = None if path.is_dir() else path.read_text()
        return found

    def stat(self, path):
        text = output_of("dump.erofs", f"--path=/root/{path}", self.path).decode()

        def field(name, base=10):
            return int(re.search(name + r": (\d+)", text)[1], base)

        return SimpleNamespace(
            kind=re.search(r"On-disk size: \d+ +(.*)", text)[1],
            inode=field("NID"),
            links=field("Links"),
            owner=(field("Uid"), field("Gid")),
            permissions=field("Access", 8),
            xattr_size=field("Xattr size"),
        )


class Store:
    def __init__(self, home, tool=TOOL, **process_options):
        self.home = home
        self.images = home / "data/images"
        self.tool = tool
        self.process_options = process_options
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "MAYFLY_DATA_DIR": str(home / "data"),
        }

    def start(self, *arguments, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        options = pipes | self.process_options | options
        return subprocess.Popen([self.tool, *arguments], env=self.environment, **options)

    def run(self, *arguments, input=b"", **options):
        process = self.start(*arguments, **options)
        try:
            stdout, stderr = process.communicate(input, timeout=PATIENCE)
        finally:
            process.kill()
        return process.returncode, stdout.decode(), stderr.decode(errors="replace")

    def succeed(self, *arguments, **options):
        status, stdout, stderr = self.run(*arguments, **options)
        assert status == 0, stderr
        return stdout

    def refuse(self, *arguments, **options):
        """Checks that a command fails with one line and changes nothing. Returns the line."""
        before = self.files()
        status, stdout, stderr = self.run(*arguments, **options)
        lines = [line for line in stderr.splitlines() if not PROGRESS.match(line)]
        assert (status, stdout, len(lines)) == (125, "", 1), stderr
        assert lines[0].startswith("mayfly: ")
        assert self.files() == before
        return lines[0]

    def load(self, source, name="test"):
        """Imports a path, or bytes through a pipe."""
        if isinstance(source, bytes):
            self.succeed("import", name, "-", input=source)
        else:
            self.succeed("import", name, source)
        return self.image(name)

    def refuse_to_load(self, data):
        return self.refuse("import", "test", "-", input=data)

    def image(self, name):
        return Image(self.images / f"{name}.img", self.home)

    def files(self):
        return sorted(os.listdir(self.images)) if self.images.exists() else []

    def replace_program(self, name, script):
        """Puts a shell script first in the tool's PATH."""
        program = self.home / "bin" / name
        program.parent.mkdir(exist_ok=True)
        program.write_text("#!/bin/sh\n" + script)
        program.chmod(0o755)
        self.environment["PATH"] = f"{program.parent}:{os.environ['PATH']}"
