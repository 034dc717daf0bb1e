"""What an agent would do with a sandbox, from start to end, with Debian's own tools."""

import subprocess

import pytest
from libmayfly import Sandbox

PROJECT = {
    "Makefile": "check: test\n\t./test\ntest: test.o leap.o\n",
    ".gitignore": "*.o\n/test\n",
    "leap.c": "int is_leap(int year)\n{\n    return year % 4 == 0;\n}\n",
    "test.c": """int is_leap(int year);

int main(void)
{
    return is_leap(2023) || !is_leap(2024) || is_leap(1900) || !is_leap(2000);
}
""",
}

ATTEMPTS = [
    "year % 4 == 0 && year % 100",
    "year % 4 == 0 && (year % 100 || year % 400 == 0)",
    "year % 4 == 0 && (",
]


@pytest.fixture(scope="module")
def dev(home):
    with Sandbox(image="dev") as box:
        yield box


def test_three_forks_try_a_fix_each_and_the_one_that_passes_comes_out(dev, keep, tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    for name, text in PROJECT.items():
        (project / name).write_text(text)

    dev.copy_in(project, "/src")
    commit = "git -c user.name=Test -c user.email=test@example.invalid commit -qm Start"
    result = dev.shell(f"cd /src && git init -q && git add . && {commit} && make CC=gcc test")
    assert result.exit_code == 0, result
    assert dev.shell("./test").exit_code == 1

    forks = [keep(fork) for fork in dev.fork(3)]
    for fork, attempt in zip(forks, ATTEMPTS, strict=True):
        fork.write(
            "/src/leap.c", fork.read("/src/leap.c").replace(b"year % 4 == 0", attempt.encode())
        )
    wrong, right, broken = (fork.shell("make CC=gcc check") for fork in forks)
    assert (wrong.exit_code, right.exit_code, broken.exit_code) == (2, 0, 2)
    assert b"check] Error 1" in wrong.err and b"error: expected expression" in broken.err
    assert b"leap.c" in right.out and b"test.c" not in right.out

    assert forks[1].shell("git diff >/fix.diff").exit_code == 0
    forks[1].copy_out("/fix.diff", tmp_path)
    subprocess.run(["patch", "-sp1", "-i", tmp_path / "fix.diff"], cwd=project, check=True)
    assert ATTEMPTS[1] in (project / "leap.c").read_text()
    subprocess.run(["make", "-s", "CC=gcc", "check"], cwd=project, check=True)
    assert dev.shell("git status --short; git log --format=%s").out == b"Start\n"


def test_a_node_server_runs_and_is_forked(dev, keep):
    script = """let visits = 0;
        require("http").createServer((_, reply) => reply.end(`visit ${++visits}`))
            .listen(8000, "127.0.0.1", () => console.log("listening"));"""
    keep(dev.start("node", "-e", script)).expect(b"listening")

    def visit(box):
        fetch = r"exec 3<>/dev/tcp/127.0.0.1/8000; printf 'GET / HTTP/1.0\r\n\r\n' >&3; cat <&3"
        return box.output("bash", "-c", fetch).splitlines()[-1]

    assert visit(dev) == "visit 1"
    fork = keep(dev.fork()[0])
    assert [visit(fork), visit(fork), visit(dev)] == ["visit 2", "visit 3", "visit 2"]
