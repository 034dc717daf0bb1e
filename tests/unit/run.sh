#!/bin/sh
# Runs every test program given, and shows the output only of those that fail.
set -u

failures=0
for program; do
    if ! output=$(timeout 300 "$program" 2>&1 </dev/null); then
        printf '%s\nFAILED: %s\n' "$output" "$program"
        failures=$((failures + 1))
    fi
done
echo "unit tests: $(($# - failures)) of $# programs passed"
[ "$failures" -eq 0 ]
