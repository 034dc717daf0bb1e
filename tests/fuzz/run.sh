#!/bin/sh
# Runs one fuzz target, and prints one line unless it fails.
#
#   run.sh PROGRAM [LIBFUZZER OPTION...]
#
# Its log, and any input that makes it fail, are left beside the program.
set -eu

program=$(realpath "$1")
shift
began=$(date +%s)

# Most inputs are scripts of moves, and a short script reaches little: so allow any length at once.
crashes=0
"$program" -max_len=2048 -len_control=0 -timeout=60 -print_final_stats=1 \
    -artifact_prefix="$program." "$@" >"$program.log" 2>&1 </dev/null || crashes=1

[ "$crashes" -eq 0 ] || tail -n 100 "$program.log"
executions=$(sed -n 's/^stat::number_of_executed_units: *//p' "$program.log")
printf '%-20s %4d seconds %10d executions %d crashes\n' "${program##*/}" \
    $(($(date +%s) - began)) "${executions:-0}" "$crashes"
exit "$crashes"
