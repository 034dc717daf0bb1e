#!/usr/bin/env bash
# Runs a command as root in a fresh emulated host, which has a working /dev/kvm and no network.
# It sees this machine's files read-only, except for the current directory.
#
# The exit status is the command's, 124 after the timeout, and 125 if the emulated host failed.
set -euo pipefail

checkout=$(realpath "$(dirname "$(realpath "$0")")/../..")
launcher=$checkout/build/lib/mayfly/emuhost-qemu
cpus=1
memory=4096
seconds=0

die() {
    echo "run.sh: $*" >&2
    exit 125
}

usage() {
    die "usage: run.sh [--cpus N] [--memory MiB] [--timeout SECONDS] -- COMMAND [ARG...]"
}

while [ "${1-}" != -- ]; do
    [[ ${2-} =~ ^[0-9]+$ ]] || usage
    case $1 in
    --cpus) cpus=$2 ;;
    --memory) memory=$2 ;;
    --timeout) seconds=$2 ;;
    *) usage ;;
    esac
    shift 2
done
shift
[ $# -gt 0 ] || usage
[ -x "$launcher" ] || die "the emulated host is not built; run make"
directory=$(pwd -P)
[ "$directory" != / ] || die "the current directory is shared writable, so it cannot be /"

job=$(mktemp -d)
qemu=
trap '[ -z "$qemu" ] || kill "$qemu" 2>/dev/null; rm -rf "$job"' EXIT

# inner/command.c reads these three lists and writes the three files after them.
printf '%s\0' "$directory" "$checkout" >"$job/directory"
[ ! -d "${MAYFLY_DATA_DIR-}" ] || realpath --zero "$MAYFLY_DATA_DIR" >>"$job/directory"
printf '%s\0' "$@" >"$job/arguments"
env -0 | { grep -zE '^(HOME|PATH|MAYFLY_[A-Za-z0-9_]*)=' || true; } >"$job/environment"
touch "$job/stdout" "$job/stderr" "$job/status"

devices=()
share() {
    devices+=(-fsdev "local,id=$1,path=${2//,/,,},security_model=none,multidevs=remap,readonly=$3"
        -device "virtio-9p-device,fsdev=$1,mount_tag=$1")
}
share root / on
share directory "$directory" off
share job "$job" off

setpriv --pdeathsig TERM timeout --foreground --kill-after 5 "$seconds" \
    "$launcher" "$cpus" "$memory" "${devices[@]}" </dev/null >"$job/console" 2>&1 &
qemu=$!
follow=(tail --bytes +1 --follow --sleep-interval 0.05 --pid "$qemu")
"${follow[@]}" "$job/stdout" &
"${follow[@]}" "$job/stderr" >&2 &
verdict=0
wait "$qemu" || verdict=$?
qemu=
wait

if [ -s "$job/status" ]; then
    exit "$(<"$job/status")"
elif [ "$verdict" = 124 ]; then
    echo "run.sh: timed out after $seconds s" >&2
    exit 124
fi
tail -n 40 "$job/console" >&2
die "the emulated host stopped before the command ended"
