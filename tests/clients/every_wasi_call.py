"""Writes a module that calls all of WASI preview 1, and then exits with 42."""

import wasmtime

WASI = "wasi_snapshot_preview1"
ROOT, FILE, ALL_RIGHTS = 3, 4, (1 << 28) - 1

# Places in its memory, and the operands that point to them.
OUT, VECTOR, POLL = 1024, "16 1", 64
NAME, OTHER, DIRECTORY = "0 1", "1 1", "2 1"
MEMORY = r"""(memory (export "memory") 1) (data (i32.const 0) "fgd")
    (data (i32.const 16) "\00\08\00\00\01")
    (data (i32.const 72) "\01") (data (i32.const 80) "\04")"""

FIRST = f"""
    args_get {OUT} 2048; args_sizes_get {OUT} {OUT}; environ_get {OUT} 2048
    environ_sizes_get {OUT} {OUT}; random_get {OUT} 8; sched_yield; proc_raise 15
    clock_res_get 0 {OUT}; clock_time_get 1 0 {OUT}; clock_time_get 2 0 {OUT}
    path_open {ROOT} 0 {NAME} 1 {ALL_RIGHTS} 0 0 {OUT}; poll_oneoff {POLL} {OUT} 1 2048
    path_open {ROOT} 1 {NAME} 8 {ALL_RIGHTS} 0 5 {OUT}; fd_renumber 5 {FILE}
    path_create_directory {ROOT} {DIRECTORY}; path_open {ROOT} 0 {DIRECTORY} 2 0 0 0 {OUT}
    path_symlink {NAME} {ROOT} {OTHER}; path_readlink {ROOT} {OTHER} {OUT} 9 2048
    path_filestat_get {ROOT} 0 {OTHER} {OUT}; path_filestat_get {ROOT} 1 {OTHER} {OUT}
    path_filestat_set_times {ROOT} 0 {OTHER} 0 0 10; path_filestat_set_times {ROOT} 1 {OTHER} 0 0 10
    path_unlink_file {ROOT} {OTHER}; path_unlink_file {ROOT} {DIRECTORY}
    path_link {ROOT} 0 {NAME} {ROOT} {OTHER}; path_rename {ROOT} {OTHER} {ROOT} {NAME}
    path_remove_directory {ROOT} {DIRECTORY}
"""

ON_EACH_DESCRIPTOR = f"""
    fd_advise 0 1 1; fd_allocate 0 1; fd_datasync; fd_sync; fd_fdstat_get {OUT}
    fd_fdstat_set_flags 4; fd_fdstat_set_rights 0 0; fd_filestat_get {OUT}; fd_filestat_set_size 9
    fd_filestat_set_times 0 0 10; fd_pread {VECTOR} 0 {OUT}; fd_pwrite {VECTOR} 0 {OUT}
    fd_read {VECTOR} {OUT}; fd_write {VECTOR} {OUT}; fd_prestat_get {OUT}
    fd_prestat_dir_name {OUT} 9; fd_readdir {OUT} 512 0 2048; fd_seek 0 2 {OUT}; fd_tell {OUT}
    sock_accept 0 {OUT}; sock_recv {VECTOR} 0 {OUT} {OUT}; sock_send {VECTOR} 0 {OUT}
    sock_shutdown 1; fd_close
"""


def calls_in(text):
    return [call.split() for call in text.strip().replace("\n", ";").split(";")]


def every_wasi_call():
    calls = calls_in(FIRST)
    for descriptor in (0, 1, FILE, ROOT):
        calls += [[name, descriptor, *rest] for name, *rest in calls_in(ON_EACH_DESCRIPTOR)]

    store = wasmtime.Store()
    linker = wasmtime.Linker(store.engine)
    linker.define_wasi()
    imports, body = {}, []
    for name, *operands in calls:
        types = [str(each) for each in linker.get(store, WASI, name).type(store).params]
        signature = f"(param {' '.join(types)}) (result i32)"
        imports[name] = f'(import "{WASI}" "{name}" (func ${name} {signature}))'
        constants = (f"({kind}.const {value})" for kind, value in zip(types, operands, strict=True))
        body.append(f"(drop (call ${name} {' '.join(constants)}))")
    return f"""(module {" ".join(imports.values())}
        (import "{WASI}" "proc_exit" (func $exit (param i32))) {MEMORY}
        (func (export "_start") {" ".join(body)} (call $exit (i32.const 42))))"""
