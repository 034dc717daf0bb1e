"""A `mayfly serve` for a test, and a client that holds each exchange against the OpenAPI file."""

import base64
import http.client
import json
import re
import socket
import tempfile
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

import jsonschema
import yaml
from harness import PATIENCE, ROOT, start, wait_until
from prometheus_client.parser import text_string_to_metric_families

API = yaml.safe_load((ROOT / "tools/serve/openapi.yaml").read_text())


def closed(node):
    """To clients the file promises that answers may grow. To us, that they hold nothing else."""
    if isinstance(node, dict):
        node = {key: closed(value) for key, value in node.items()}
        if node.get("type") == "object" and "properties" in node:
            node["additionalProperties"] = False
    return [closed(each) for each in node] if isinstance(node, list) else node


CLOSED_API = closed(API)


def validate(value, schema, api):
    jsonschema.Draft202012Validator(schema | {"components": api["components"]}).validate(value)


def operation_of(method, path, api=API):
    for pattern, item in api["paths"].items():
        if re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), path):
            return item.get(method.lower())
    return None


def documented_content(method, path, status):
    responses = (operation_of(method, path, CLOSED_API) or {"responses": {}})["responses"]
    if status >= 400:
        return CLOSED_API["components"]["responses"]["Error"]["content"]
    return responses[str(status)].get("content", {"": {}})


def exact(fields, name):
    """The bytes of a field that may not be UTF-8."""
    encoded = fields.get(name + "_base64")
    return base64.b64decode(encoded) if encoded else fields[name].encode()


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: object

    def refusal(self):
        return self.status, self.body["error"]["code"], self.body["error"]["field"]

    @property
    def message(self):
        return self.body["error"]["message"]


class Exchange:
    """A request that has been sent, whose answer can be had whole or event by event."""

    def __init__(self, connection, method, path):
        self.connection, self.method, self.path = connection, method, path
        self.response = None

    def schema(self):
        self.response = self.response or self.connection.getresponse()
        kind = self.response.headers.get("Content-Type", "").split(";")[0]
        return documented_content(self.method, self.path, self.response.status)[kind].get("schema")

    def answer(self):
        with self:
            schema, body = self.schema(), self.response.read()
        if schema:
            body = json.loads(body)
            validate(body, schema, CLOSED_API)
        return Answer(self.response.status, self.response.headers, body)

    def __iter__(self):
        return self

    def __next__(self):
        schema = self.schema()
        assert self.response.status == 200, self.response.read()
        while line := self.response.readline():
            event = json.loads(line)
            validate(event, schema, CLOSED_API)
            if event["type"] != "heartbeat":
                return event
        raise StopIteration

    def output_until(self, wanted):
        output = b""
        while wanted not in output:
            output += exact(next(self), "data")
        return output

    def rest(self):
        """All the output that is left, and the result."""
        with self:
            *events, last = self
        return b"".join(exact(event, "data") for event in events if "seq" in event), last["result"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.response:
            self.response.close()
        self.connection.close()


class Server:
    def __init__(self, *flags, socket_path=None, **options):
        self.directory = tempfile.TemporaryDirectory()
        self.home = Path(self.directory.name)
        self.socket = socket_path or self.home / "s"
        with open(self.home / "log", "wb") as log, open(self.home / "said", "wb") as said:
            options = {"stdout": log, "stderr": said} | options
            self.process = start("serve", "--socket", self.socket, *flags, **options)
        wait_until(lambda: f"on {self.socket}" in self.said() or self.process.poll() is not None)
        assert self.process.poll() is None, self.said()

    def said(self):
        return (self.home / "said").read_text()

    def log(self):
        return [json.loads(line) for line in (self.home / "log").read_text().split("\n")[:-1]]

    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(self.socket))
        connection.settimeout(PATIENCE)
        return connection

    def begin(self, method, route, body=None, headers=None, connection=None, **query):
        """A dict goes as JSON, and anything else as it is."""
        if not connection:
            connection = http.client.HTTPConnection("localhost")
            connection.sock = self.connect()
        sent = json.dumps(body) if isinstance(body, dict) else body
        target = route + ("?" + urlencode(query) if query else "")
        connection.request(method, target, sent, headers or {})
        return Exchange(connection, method, route)

    def ask(self, method, route, body=None, **more):
        return self.begin(method, route, body, **more).answer()

    def do(self, method, route, body=None, **more):
        """The body of an answer that must be a success, to a request that must be documented."""
        if isinstance(body, dict):
            content = operation_of(method, route)["requestBody"]["content"]
            validate(body, content["application/json"]["schema"], API)
        answer = self.ask(method, route, body, **more)
        assert answer.status < 300, answer.body
        return answer.body

    def run(self, *cmd, **fields):
        return self.do("POST", "/v1/run", {"cmd": list(cmd), "timeout": PATIENCE} | fields)

    def create(self, **fields):
        return Box(self, self.do("POST", "/v1/sandboxes", fields)["id"])

    def ids(self):
        return [each["id"] for each in self.do("GET", "/v1/sandboxes")["sandboxes"]]

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.do("GET", "/metrics").decode())
        (value,) = (
            sample.value
            for family in families
            for sample in family.samples
            if (sample.name, sample.labels) == ("mayfly_" + name, labels)
        )
        return value

    def __enter__(self):
        return self

    def __exit__(self, *_):
        crashed = self.process.poll() not in (None, 0, -9)
        self.process.kill()
        self.process.wait()
        if self.process.stdout:
            self.process.stdout.close()
        said = self.said()
        self.directory.cleanup()
        assert not crashed, said


class Box:
    def __init__(self, server, id):
        self.server, self.id, self.route = server, id, f"/v1/sandboxes/{id}"

    def ask(self, method, route="", body=None, **more):
        return self.server.ask(method, self.route + route, body, **more)

    def do(self, method, route="", body=None, **more):
        return self.server.do(method, self.route + route, body, **more)

    def begin(self, method, route, body=None, **more):
        return self.server.begin(method, self.route + route, body, **more)

    def exec(self, *cmd, **fields):
        return self.do("POST", "/exec", {"cmd": list(cmd), "timeout": PATIENCE} | fields)

    def sh(self, script):
        result = self.exec("sh", "-ec", script)
        assert result["exit_code"] == 0, result
        return result["stdout"]

    def stream(self, script, **fields):
        """The events of a script, and its exec's route."""
        body = {"cmd": ["sh", "-c", script], "timeout": PATIENCE, "stream": True} | fields
        events = self.begin("POST", "/exec", body)
        return events, "/execs/" + next(events)["exec"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.ask("DELETE")
