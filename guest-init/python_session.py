"""Runs inside the guest as a persistent interpreter. session.h describes what init sends it."""

import sys

# The working directory may hold a types.py or a signal.py of the user's.
user_path, sys.path = sys.path, [entry for entry in sys.path if entry]
try:
    import ast
    import linecache
    import os
    import signal
    import traceback
    import types
    from contextlib import suppress
finally:
    sys.path = user_path

VALUE_LIMIT = 60_000


def reseed() -> None:
    """Gives a new clone generators of its own. Ones that the user made are the user's to seed."""
    for name in ("random", "numpy.random"):
        with suppress(KeyError, AttributeError):
            sys.modules[name].seed()


def redirect(path: str, fd: int) -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()
    opened = os.open(path, os.O_RDWR if fd == 0 else os.O_WRONLY)
    if opened != fd:
        os.dup2(opened, fd)
        os.close(opened)
    os.set_inheritable(fd, True)


def evaluate(source: bytes, name: str, scope: "dict[str, object]") -> "str | None":
    """Runs the code, and returns the repr of its last line if that is an expression."""
    linecache.cache[name] = (
        len(source),
        None,
        source.decode(errors="replace").splitlines(True),
        name,
    )
    module = compile(source, name, "exec", ast.PyCF_ONLY_AST)
    last = module.body.pop() if module.body and isinstance(module.body[-1], ast.Expr) else None
    exec(compile(module, name, "exec"), scope)
    value = eval(compile(ast.Expression(last.value), name, "eval"), scope) if last else None
    if value is None:
        return None
    scope["_"] = value
    return repr(value)


def run(path: str, name: str, scope: "dict[str, object]") -> bytes:
    """Returns the answer for init. SystemExit passes through, and ends the session."""
    with open(path, "rb") as code:
        source = code.read()
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            os.close(os.open(path + ".0", os.O_WRONLY))
            value = evaluate(source, name, scope)
        finally:
            signal.signal(signal.SIGINT, lambda *_: None)
    except SystemExit:
        raise
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return b"130\n" if isinstance(error, KeyboardInterrupt) else b"1\n"
    if value is None:
        return b"0\n"
    text = value.encode(errors="backslashreplace")
    if len(text) > VALUE_LIMIT:
        text = text[:VALUE_LIMIT].decode(errors="ignore").encode() + b"..."
    return b"0\n=" + text


def serve() -> None:
    commands = os.fdopen(os.dup(0))
    redirect(os.devnull, 0)
    # The user's code gets a __main__ of its own, where pickle and multiprocessing will look.
    main = types.ModuleType("__main__")
    sys.modules["_mayfly_session"], sys.modules["__main__"] = sys.modules["__main__"], main
    process, known_epoch = os.getpid(), None

    for number, line in enumerate(commands, 1):
        path, epoch = line.split()
        if epoch != known_epoch:
            reseed()
            known_epoch = epoch
        redirect(path + ".1", 1)
        redirect(path + ".2", 2)
        answer = run(path, f"<command {number}>", vars(main))
        redirect(os.devnull, 1)
        redirect(os.devnull, 2)
        if os.getpid() != process:
            os._exit(0)
        with open(path + ".3", "wb") as status:
            status.write(answer)


serve()
