"""Runs untrusted code in Linux microVMs.

with mayfly.Sandbox() as sandbox:
    print(sandbox.run("uname -a").stdout)
"""

from ._blocking import Process, Sandbox
from ._process import AsyncProcess
from ._sandbox import AsyncSandbox
from ._values import Entry, Output, Result

__all__ = ["AsyncProcess", "AsyncSandbox", "Entry", "Output", "Process", "Result", "Sandbox"]
