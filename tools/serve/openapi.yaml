# The API of `mayfly serve`. tests/e2e/server.py holds every answer in the tests against it.
openapi: 3.1.0
info:
  title: mayfly
  version: "1"
  license: {name: MIT, identifier: MIT}
  description: |
    Runs untrusted code in sandboxes. docs/serve.md is the manual.

    A request with a field that is not listed here is refused, and a null counts as absent.
    Answers may gain fields, and streams may gain types of event, so ignore those you do not know.
    Where bytes are not UTF-8, an answer has U+FFFD in `NAME` and the exact bytes in `NAME_base64`.
    A request can give `NAME_base64` in place of `NAME`, with each of its strings in base64.
security: [{}, {token: []}]

paths:
  /healthz:
    get:
      summary: Whether the server takes work. It is 503 while draining, and needs no token
      security: []
      responses:
        "200":
          description: It does
          content:
            application/json:
              schema: {type: object, required: [status], properties: {status: {const: ok}}}
        default: &error {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      summary: Gauges and counters for Prometheus
      responses:
        "200": {description: The text format, content: {text/plain: {}}}
        default: *error
  /v1/info:
    get:
      summary: The server's version, capacity and ceilings
      responses:
        "200":
          description: They do not change while it runs
          content: {application/json: {schema: {$ref: "#/components/schemas/Info"}}}
        default: *error

  /v1/run:
    post:
      summary: Run one command in a sandbox of its own. Hanging up ends both
      requestBody:
        required: true
        content:
          application/json:
            schema:
              unevaluatedProperties: false
              allOf:
                - $ref: "#/components/schemas/Program"
                - $ref: "#/components/schemas/Limits"
                - $ref: "#/components/schemas/Machine"
              properties:
                module_base64: {type: string, description: "The wasm tier's: what `cmd` names"}
                module: {type: string, description: "The same, if its bytes are UTF-8"}
      responses:
        "200":
          description: The command has ended, in whatever way
          content: {application/json: {schema: {$ref: "#/components/schemas/Result"}}}
        default: *error

  /v1/sandboxes:
    post:
      summary: Start a sandbox that lives until it is deleted, or its time is up
      requestBody:
        content:
          application/json:
            schema:
              unevaluatedProperties: false
              allOf: [{$ref: "#/components/schemas/Machine"}]
              properties:
                name: {$ref: "#/components/schemas/Name", description: Stands for its id in any path}
                ttl: &ttl
                  $ref: "#/components/schemas/Duration"
                  description: How long from now it may live. 0 is for ever
      responses:
        "201": &sandbox
          description: The sandbox
          content: {application/json: {schema: {$ref: "#/components/schemas/Sandbox"}}}
        default: *error
    get:
      summary: The live sandboxes, oldest first, without those of /v1/run
      responses:
        "200":
          description: The list
          content:
            application/json:
              schema: {type: object, required: [sandboxes],
                       properties: {sandboxes: {type: array, items: {$ref: "#/components/schemas/Sandbox"}}}}
        default: *error
  /v1/sandboxes/{id}:
    parameters:
      - &id {name: id, in: path, required: true, description: Its id or its name, schema: {type: string}}
    get:
      summary: Describe a sandbox
      responses: {"200": *sandbox, default: *error}
    patch:
      summary: Give a sandbox more time, or less
      requestBody:
        content:
          application/json:
            schema: {type: object, additionalProperties: false, properties: {ttl: *ttl}}
      responses: {"200": *sandbox, default: *error}
    delete:
      summary: End a sandbox now. Its running commands get a result with the status `error`
      responses: &done {"204": {description: Done}, default: *error}
  /v1/sandboxes/{id}/fork:
    parameters: [*id]
    post:
      summary: Copy a sandbox as of one instant, with its processes and its network rules
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                count: {$ref: "#/components/schemas/Count", default: 1}
                ttl: *ttl
      responses:
        "201":
          description: All of them were made
          content:
            application/json:
              schema: {type: object, required: [ids],
                       properties: {ids: {type: array, items: {type: string}}}}
        default: *error
  /v1/sandboxes/{id}/ports:
    parameters: [*id]
    post:
      summary: Carry a port of the server's 127.0.0.1 to the guest's loopback, until the sandbox ends
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [guest_port]
              properties:
                guest_port: {$ref: "#/components/schemas/Count"}
                host_port: {$ref: "#/components/schemas/Count", description: From 1024, default: 0}
      responses:
        "201":
          description: It is listening
          content: {application/json: {schema: {$ref: "#/components/schemas/Port"}}}
        default: *error
  /v1/sandboxes/{id}/snapshot:
    parameters: [*id]
    post:
      summary: Save a sandbox, which runs on. This replaces any snapshot of the same name
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties: {name: {$ref: "#/components/schemas/Name", description: By default a random one}}
      responses:
        "201":
          description: It is on disk
          content: {application/json: {schema: {$ref: "#/components/schemas/Snapshot"}}}
        default: *error
  /v1/snapshots:
    get:
      summary: The saved snapshots, with their names in lower case
      responses:
        "200":
          description: The list
          content:
            application/json:
              schema: {type: object, required: [snapshots],
                       properties: {snapshots: {type: array, items: {$ref: "#/components/schemas/Snapshot"}}}}
        default: *error
  /v1/snapshots/{name}:
    parameters: [{name: name, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Delete a snapshot. Sandboxes that were started from it run on
      responses: *done

  /v1/sandboxes/{id}/exec:
    parameters: [*id]
    post:
      summary: Run a program
      requestBody:
        required: true
        content:
          application/json:
            schema:
              unevaluatedProperties: false
              allOf:
                - $ref: "#/components/schemas/Program"
                - $ref: "#/components/schemas/Limits"
                - $ref: "#/components/schemas/Delivery"
              properties:
                open_stdin:
                  type: boolean
                  description: Keep stdin open for more. It needs `stream` or `detach`
      responses: &started
        "200":
          description: The result or, with `stream`, one event a line
          content:
            application/json: {schema: {$ref: "#/components/schemas/Result"}}
            application/x-ndjson: &events {schema: {$ref: "#/components/schemas/Event"}}
        "201":
          description: With `detach`, the exec's id
          content:
            application/json:
              schema: {type: object, required: [id], properties: {id: {type: string}}}
        default: *error
  /v1/sandboxes/{id}/shell:
    parameters: [*id]
    post:
      summary: Run a script in a shell that keeps its directory and variables
      requestBody:
        required: true
        content:
          application/json:
            schema:
              unevaluatedProperties: false
              allOf: &script
                - $ref: "#/components/schemas/Script"
                - $ref: "#/components/schemas/Limits"
                - $ref: "#/components/schemas/Delivery"
      responses: *started
  /v1/sandboxes/{id}/code:
    parameters: [*id]
    post:
      summary: Run code in an interpreter that keeps its variables
      requestBody:
        required: true
        content:
          application/json:
            schema:
              unevaluatedProperties: false
              allOf: *script
              properties:
                language: {type: string, default: python, examples: [python]}
      responses: *started

  /v1/sandboxes/{id}/execs:
    parameters: [*id]
    get:
      summary: The commands that were started with `stream` or `detach`, and are still remembered
      responses:
        "200":
          description: Oldest first
          content:
            application/json:
              schema:
                type: object
                required: [execs]
                properties:
                  execs:
                    type: array
                    items:
                      type: object
                      required: [id, running]
                      properties: {id: {type: string}, running: {type: boolean}}
        default: *error
  /v1/sandboxes/{id}/execs/{exec}:
    parameters: &exec [*id, {name: exec, in: path, required: true, schema: {type: string}}]
    delete:
      summary: Kill a command if it is running, and forget it
      responses: *done
  /v1/sandboxes/{id}/execs/{exec}/events:
    parameters: *exec
    get:
      summary: Attach to an exec, in place of any other reader
      parameters:
        - name: after
          in: query
          description: The `seq` of the last event that you have
          schema: {type: integer, default: 0}
      responses:
        "200": {description: One event a line, content: {application/x-ndjson: *events}}
        default: *error
  /v1/sandboxes/{id}/execs/{exec}/stdin:
    parameters: *exec
    post:
      summary: Send to an open stdin, as fast as the command reads. Read its events meanwhile
      parameters: [{name: close, in: query, description: End stdin after this, schema: {type: boolean}}]
      requestBody: &bytes {content: {application/octet-stream: {}}}
      responses: *done
  /v1/sandboxes/{id}/execs/{exec}/signal:
    parameters: *exec
    post:
      summary: Signal the command's process group. SIGKILL ends all its descendants
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [signal]
              properties: {signal: {type: [integer, string], examples: [15, SIGTERM, int]}}
      responses: *done
  /v1/sandboxes/{id}/execs/{exec}/resize:
    parameters: *exec
    post:
      summary: Set the size of the command's terminal
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [rows, columns]
              properties:
                rows: {$ref: "#/components/schemas/Count"}
                columns: {$ref: "#/components/schemas/Count"}
      responses: *done

  /v1/sandboxes/{id}/files:
    parameters: &path
      - *id
      - name: path
        in: query
        required: true
        description: In the guest, as any bytes. A relative one starts at the image's directory
        schema: {type: string}
    get:
      summary: Read a regular file. If that fails midway, the body is broken off without its end
      responses:
        "200": {description: Its bytes, content: {application/octet-stream: {}}}
        default: *error
    put:
      summary: Write a file in place, or make a directory or a link. Missing parents are made
      parameters:
        - {name: type, in: query, schema: {enum: [file, directory, symlink], default: file}}
        - name: mode
          in: query
          description: In octal, for a file (644) or a directory (755) that does not exist yet
          schema: {type: string}
        - {name: append, in: query, description: Add to a file's end, schema: {type: boolean}}
        - {name: target, in: query, description: A link's, schema: {type: string}}
      requestBody: *bytes
      responses: *done
    delete:
      summary: Remove a file, a link or an empty directory
      parameters: [{name: recursive, in: query, description: Or a whole tree, schema: {type: boolean}}]
      responses: *done
  /v1/sandboxes/{id}/stat:
    parameters: *path
    get:
      summary: Describe a path, not following a link at its end
      responses:
        "200":
          description: The entry
          content: {application/json: {schema: {$ref: "#/components/schemas/Entry"}}}
        default: *error
  /v1/sandboxes/{id}/list:
    parameters: *path
    get:
      summary: Describe what is in a directory, in up to 32 MiB
      responses:
        "200":
          description: In no order
          content:
            application/json:
              schema: {type: object, required: [entries],
                       properties: {entries: {type: array, items: {$ref: "#/components/schemas/Entry"}}}}
        default: *error

components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: Needed only over TCP}

  responses:
    Error:
      description: |
        400 invalid_request. 401 unauthorized. 403 over_ceiling. 404 no_such_*.
        405 method_not_allowed. 409 conflict or file_error. 410 sandbox_ended, during the request.
        413 too_large. 422 unsupported, by the tier. 429 busy. 500 failed.
        501 unavailable, for a tier that the host lacks. 503 draining.
      headers:
        Retry-After: {description: "With 429 and 503, in seconds", schema: {type: integer}}
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}

  schemas:
    Size: {type: [number, string], description: Bytes unless it has a unit, examples: [4096, 1.5GiB]}
    Duration: {type: [number, string], description: Seconds unless it has a unit, examples: [0.5, 2m]}
    Count: {type: [integer, string]}
    Name: {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9._:-]{0,99}$"}
    Strings: {type: array, items: {type: string}}
    Settings:
      description: An object, or an array of KEY=VALUE
      oneOf:
        - {type: object, additionalProperties: {type: [string, number]}}
        - $ref: "#/components/schemas/Strings"

    Machine:
      type: object
      properties:
        image: {$ref: "#/components/schemas/Name", default: default}
        snapshot: {$ref: "#/components/schemas/Name", description: It has its own image and shape}
        cpus: {$ref: "#/components/schemas/Count", default: 1}
        memory: {$ref: "#/components/schemas/Size", default: 512M}
        disk: {$ref: "#/components/schemas/Size", description: A scratch disk for written files}
        allow: {$ref: "#/components/schemas/Strings", description: The rules of docs/network.md}
        cold: {type: boolean, description: Boot instead of cloning}
        tier:
          type: string
          description: One of those in /v1/info. By default what `risk` chooses, or else the first
          examples: [microvm, gvisor, container, wasm]
        risk:
          type: string
          description: Chooses the cheapest tier on offer that is strong enough, or checks `tier`
          examples: [low, high]
    Program:
      type: object
      anyOf: [{required: [cmd]}, {required: [cmd_base64]}]
      properties:
        cmd: {$ref: "#/components/schemas/Strings", description: No shell reads it}
        cmd_base64: {$ref: "#/components/schemas/Strings"}
        stdin: {type: string}
        stdin_base64: {type: string}
        tty: {type: boolean, description: Run on a terminal. All output is then stdout}
        rows: {$ref: "#/components/schemas/Count", default: 24}
        columns: {$ref: "#/components/schemas/Count", default: 80}
    Script:
      type: object
      description: The request that starts a session sets its env, workdir, user, pids and ulimits
      required: [code]
      properties:
        code: {type: string}
        session: {type: string, description: For more than one shell or interpreter}
    Limits:
      type: object
      properties:
        timeout:
          $ref: "#/components/schemas/Duration"
          description: 0 is none. By default 30s, or none with both `tty` and `open_stdin`
        cpu_time: {$ref: "#/components/schemas/Duration"}
        pids: {$ref: "#/components/schemas/Count", description: 0 is no limit, default: 1024}
        ulimits: {$ref: "#/components/schemas/Settings", examples: [{nofile: 256, fsize: "1M:2M"}]}
        max_output:
          $ref: "#/components/schemas/Size"
          description: For each stream. By default 16M, or no limit with `stream` or `detach`
        env: {$ref: "#/components/schemas/Settings"}
        env_base64: {$ref: "#/components/schemas/Settings"}
        workdir: {type: string, description: Made if missing}
        workdir_base64: {type: string}
        user: {type: string, description: "NAME or UID, and perhaps :GROUP"}
    Delivery:
      type: object
      description: With neither, the answer is the result, and hanging up kills the command
      properties:
        stream: {type: boolean, description: Answer with events. Hanging up leaves it running}
        detach: {type: boolean, description: Answer at once with the exec's id}

    Result:
      type: object
      required: [status, exit_code, signal, stdout_bytes, stdout_truncated, stderr_bytes,
                 stderr_truncated, wall_ms, cpu_ms, peak_memory_bytes, isolation, message, console,
                 connections, connections_dropped]
      properties:
        status: {enum: [exited, signaled, timeout, oom, error]}
        exit_code: {type: integer, description: As `mayfly run` would exit}
        signal: {type: [integer, "null"]}
        stdout: {type: string, description: It and `stderr` are absent only in an event}
        stdout_base64: {type: string}
        stdout_bytes: {type: integer, description: How much the command wrote}
        stdout_truncated: {type: boolean}
        stderr: {type: string}
        stderr_base64: {type: string}
        stderr_bytes: {type: integer}
        stderr_truncated: {type: boolean}
        wall_ms: {type: integer}
        cpu_ms: {type: integer}
        peak_memory_bytes: {type: integer}
        isolation: {type: string, examples: [kvm, emulated, gvisor, container, wasm]}
        message: {type: [string, "null"], description: "One line on an error, a timeout or an OOM"}
        console: {type: [string, "null"], description: The kernel's last lines if the guest died}
        connections:
          type: array
          items:
            type: object
            required: [destination, address, verdict, reason, bytes_sent, bytes_received]
            properties:
              destination: {type: string}
              address: {type: [string, "null"]}
              verdict: {enum: [allowed, refused, failed]}
              reason: {type: [string, "null"]}
              bytes_sent: {type: integer}
              bytes_received: {type: integer}
        connections_dropped: {type: integer}
        value: {type: [string, "null"], description: For shell and code. repr() of the last expression}
        session_ended: {type: boolean, description: For shell and code. The next starts a new one}
    Event:
      oneOf:
        - type: object
          description: Always first
          required: [type, exec]
          properties: {type: {const: attached}, exec: {type: string}}
        - type: object
          description: Output. A piece may end within a character, and then has `data_base64`
          required: [type, seq, data]
          properties:
            type: {enum: [stdout, stderr]}
            seq: {type: integer, description: Counts from 1 over both streams}
            data: {type: string}
            data_base64: {type: string}
        - type: object
          description: So many pieces of output were no longer in the buffer
          required: [type, missed]
          properties: {type: {const: gap}, missed: {type: integer}}
        - type: object
          description: After 15 seconds with nothing else
          required: [type]
          properties: {type: {const: heartbeat}}
        - type: object
          description: Last, if another reader has attached
          required: [type]
          properties: {type: {const: replaced}}
        - type: object
          description: Last, once the command has ended
          required: [type, result]
          properties: {type: {const: result}, result: {$ref: "#/components/schemas/Result"}}

    Sandbox:
      type: object
      required: [id, name, image, snapshot, parent, tier, risk, allow, isolation, cpus,
                 memory_bytes, disk_bytes, ports, created, expires_in_ms, host_memory_bytes]
      properties:
        id: {type: string}
        name: {type: [string, "null"]}
        image: {type: [string, "null"], description: Null for a snapshot or the wasm tier}
        snapshot: {type: [string, "null"]}
        parent: {type: [string, "null"], description: The id of what it was forked from}
        tier: {type: string}
        risk: {type: [string, "null"], description: As the request stated it}
        allow: {$ref: "#/components/schemas/Strings"}
        isolation: {type: string}
        cpus: {type: integer}
        memory_bytes: {type: integer}
        disk_bytes: {type: integer}
        ports: {type: array, items: {$ref: "#/components/schemas/Port"}}
        created: {type: string, format: date-time}
        expires_in_ms: {type: [integer, "null"]}
        host_memory_bytes: {type: integer, description: What it counts for under the memory cap}
    Port:
      type: object
      required: [guest_port, host_port]
      properties: {guest_port: {type: integer}, host_port: {type: integer}}
    Snapshot: {type: object, required: [name], properties: {name: {type: string}}}
    Entry:
      type: object
      required: [name, type, mode, uid, gid, size, modified_ns, target]
      properties:
        name: {type: string}
        name_base64: {type: string}
        type: {enum: [file, directory, symlink, other]}
        mode: {type: string, description: Permissions in octal, examples: ["0644"]}
        uid: {type: integer}
        gid: {type: integer}
        size: {type: integer}
        modified_ns: {type: integer, description: Since 1970}
        target: {type: [string, "null"]}
        target_base64: {type: string}
    Info:
      type: object
      required: [version, isolation, max_sandboxes, max_memory_in_use_bytes, exec_buffer_bytes,
                 ceilings]
      properties:
        version: {type: string}
        isolation: {type: string, description: Of the default tier}
        max_sandboxes: {type: integer}
        max_memory_in_use_bytes: {type: [integer, "null"]}
        exec_buffer_bytes: {type: integer}
        ceilings:
          type: object
          description: A null is no ceiling
          required: [tiers, allow, cpus, memory_bytes, disk_bytes, ports, max_output_bytes, pids,
                     timeout_ms, cpu_time_ms, ttl_ms]
          properties:
            tiers: {$ref: "#/components/schemas/Strings", description: The first is the default}
            allow: {$ref: "#/components/schemas/Strings"}
            cpus: {type: integer}
            memory_bytes: {type: integer}
            disk_bytes: {type: integer}
            ports: {type: integer}
            max_output_bytes: {type: integer}
            pids: {type: [integer, "null"]}
            timeout_ms: {type: [integer, "null"]}
            cpu_time_ms: {type: [integer, "null"]}
            ttl_ms: {type: [integer, "null"]}
    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message, field, errno]
          properties:
            code:
              enum: [invalid_request, unauthorized, over_ceiling, no_such_route, no_such_sandbox,
                     no_such_exec, no_such_image, no_such_snapshot, no_such_file,
                     method_not_allowed, conflict, file_error, sandbox_ended, too_large,
                     unsupported, busy, failed, unavailable, draining]
            message: {type: string, description: One line for a person}
            field: {type: [string, "null"], description: "The one at fault, or `body`"}
            errno: {type: [string, "null"], description: The guest's for a file, examples: [EISDIR]}
