#!/usr/bin/env bash
# Prints the man page. Its commands and flags are the program's own --help, so they cannot drift.
#
# usage: write-manual.sh MAYFLY
# RUN_BUILT is what runs it, if it was cross-compiled.
set -euo pipefail

mayfly=$1

# mayfly runs other programs for most commands, so each gets a script that stands in for it.
if [ -n "${RUN_BUILT-}" ]; then
    MAYFLY_LIBEXEC_DIR=$(mktemp -d)
    export MAYFLY_LIBEXEC_DIR
    trap 'rm -rf "$MAYFLY_LIBEXEC_DIR"' EXIT
    for program in "$mayfly" "${mayfly%/*}"/../lib/mayfly/mayfly-*; do
        printf '#!/bin/sh\nexec %s %q "$@"\n' "$RUN_BUILT" "$program" |
            install /dev/stdin "$MAYFLY_LIBEXEC_DIR/${program##*/}"
    done
    mayfly=$MAYFLY_LIBEXEC_DIR/mayfly
fi

as_roff() {
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/^[.']/\\\\\\&&/"
}

# A line that is indented and has a gap is a flag and its meaning. After a long flag, the gap is
# one space, and the meaning starts in column 33.
describe() {
    "$mayfly" "$1" --help | sed -E -e '/^  (-.,|   ) --/s/^(.{31}) ([^ ])/\1  \2/' | as_roff |
        sed -E -e 's/^ +([^ ]+( [^ ]+)*)  +(.*)/.TP\n.B \1\n\3/' -e 's/^ +//' -e 's/^$/.PP/'
}

cat <<END
.TH MAYFLY 1 "" "$("$mayfly" --version)"
.SH NAME
mayfly \\- run untrusted code in a Linux microVM
.SH SYNOPSIS
.B mayfly
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
Each sandbox is a copy-on-write clone of a booted guest.
.B \\-\\-tier
chooses another boundary instead: gVisor, which needs no KVM, a container, which shares the host's
kernel, or WebAssembly.
.B \\-\\-risk
chooses the cheapest that is strong enough. No tier is ever replaced by a weaker one.
.B mayfly doctor
says what this host can do.
.SH COMMANDS
END

"$mayfly" --help | sed -n 's/^  \([a-z]\)/\1/p' | while read -r command summary; do
    printf '.SS mayfly %s\n%s.\n.PP\n' "$command" "$(as_roff <<<"$summary")"
    describe "$command" </dev/null
done

cat <<'END'
.SH EXIT STATUS
That of the command in the sandbox, or 128+N if signal N ended it (137 when out of memory).
124 is a timeout, 125 a failure of mayfly's own, 126 a command that is not executable,
and 127 one that was not found.
.SH ENVIRONMENT
.TP
.B MAYFLY_TIER
The default for
.BR \-\-tier ,
unless a risk is given.
.TP
.B MAYFLY_ACCEL
The default for
.BR \-\-accel .
.TP
.B MAYFLY_DATA_DIR
Images and snapshots (~/.local/share/mayfly).
.TP
.B MAYFLY_CACHE_DIR
Templates and scratch disks (~/.cache/mayfly).
.TP
.B MAYFLY_RUNTIME_DIR
Sockets ($XDG_RUNTIME_DIR/mayfly, or /tmp/mayfly\-UID).
.SH SEE ALSO
The full manual is in share/doc/mayfly, under the prefix that mayfly was installed in.
END
