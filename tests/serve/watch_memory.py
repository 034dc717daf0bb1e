"""On a host with KVM: what a server counts as memory in use, and what it does at the cap."""

import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tools/load"))
from load import Server, wait_until  # noqa: E402

CAP = 64 << 20

with tempfile.TemporaryDirectory() as home:
    server = Server(Path(home), 10, "--max-memory-in-use", str(CAP), "--queue", "0", "--pool", "0")
    try:
        ids = [server.do("POST", "/v1/sandboxes")["id"] for _ in range(3)]
        seen = {"idle": server.gauge("memory_in_use_bytes")}
        hog = f"/v1/sandboxes/{ids[0]}"
        fill = ["sh", "-c", f"head -c {CAP} /dev/zero >/fill"]
        server.do("POST", hog + "/exec", {"cmd": fill, "timeout": 0})
        wait_until(lambda: server.gauge("memory_in_use_bytes") >= CAP, "the cap")
        seen["hog"] = server.do("GET", hog)["host_memory_bytes"]
        seen["at the cap"] = server.ask("POST", "/v1/sandboxes")
        server.do("DELETE", hog)
        seen["after"] = server.ask("POST", "/v1/sandboxes")[0]

        for monitor in server.monitors():
            server.kill_monitor(monitor)
        wait_until(lambda: not server.do("GET", "/v1/sandboxes")["sandboxes"], "the dead to go")
        seen["dead"] = server.ask("GET", f"/v1/sandboxes/{ids[1]}")
        seen["left"] = [server.gauge("sandboxes"), server.gauge("memory_in_use_bytes")]
    finally:
        server.process.kill()
print(json.dumps(seen))
