#!/bin/bash
# Runs both proofs on virtio/, and then on copies of it with a check removed, where they must fail.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
shipped=$here/../../virtio
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# These say only which states Eva keeps apart. They affect precision and time, never soundness.
declare -A precision=(
    [translate]="-eva-slevel-function guest_translate:10,check_size:10
        -eva-split-return-function guest_translate:full -eva-no-memexec"
    [walk]="-eva-slevel-function guest_translate:10,virtq_activate:20,virtq_pop:10
        -eva-slevel-function check_queue:4,serve_one:10
        -eva-split-return auto -eva-auto-loop-unroll 64"
)

# analyse PROOF FOLDER: leaves Eva's report in FOLDER/log, up to the first alarm.
analyse() {
    # shellcheck disable=SC2086 # the options are words
    frama-c -c11 -machdep gcc_x86_64 -warn-invalid-pointer \
        -cpp-extra-args="-iquote '$2' -include '$here/builtins.h'" \
        "$here/$1.c" "$2/memory.c" "$2/queue.c" \
        -eva -eva-no-results -eva-stop-at-nth-alarm 1 ${precision[$1]} >"$2/log" 2>&1 </dev/null
}

copy_shipped() {
    local folder
    folder=$(mktemp -d -p "$work")
    cp "$shipped"/{memory.c,memory.h,queue.c,queue.h,buffers.h} "$folder"
    echo "$folder"
}

# Code that Eva never reached would pass for want of trying, so it must reach every statement.
prove() {
    local folder
    folder=$(copy_shipped)
    if analyse "$1" "$folder" && grep -q '^ *0 alarms generated' "$folder/log" &&
        grep -q 'statements reached.*: 100% coverage' "$folder/log" &&
        grep -q '100% of the logical properties reached have been proven' "$folder/log"; then
        echo "proof: $1.c holds" | tee -a "$work/passed"
    else
        tail -n 40 "$folder/log"
        echo "FAILED: the proof $1.c"
    fi
}

# refute PROOF FILE TEXT REPLACEMENT
refute() {
    local folder source
    folder=$(copy_shipped)
    source=$(<"$folder/$2")
    printf '%s\n' "${source/"$3"/"$4"}" >"$folder/$2"
    analyse "$1" "$folder" || true
    if [[ $source != *"$3"* ]]; then
        echo "FAILED: $2 no longer has \"$3\"; update removals.txt"
    elif ! grep -q '^\[eva:alarm\]' "$folder/log"; then
        echo "FAILED: no alarm when \"$3\" in $2 becomes \"$4\""
    else
        echo >>"$work/caught"
    fi
}

in_parallel() {
    while (($(jobs -pr | wc -l) >= $(nproc))); do
        wait -n || true
    done
    "$@" &
}

touch "$work/passed" "$work/caught"
in_parallel prove translate
in_parallel prove walk
removals=0
while IFS='|' read -r proof file text replacement; do
    in_parallel refute "$proof" "$file" "$text" "$replacement"
    removals=$((removals + 1))
done < <(grep '^[a-z]' "$here/removals.txt")
wait

caught=$(wc -l <"$work/caught")
echo "proof: $caught of $removals broken checks raise an alarm"
[[ $(wc -l <"$work/passed") -eq 2 && $caught -eq $removals ]]
