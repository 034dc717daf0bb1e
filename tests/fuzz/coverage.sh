#!/bin/sh
# Prints how many of each file's lines the fuzz targets ran, and fails if the total is too low.
#
#   coverage.sh PROFILE FLOOR FOLDER OBJECT...
set -eu

profile=$1 floor=$2 folder=$3
shift 3

# llvm-cov leaves out a function that shares its name with another, and only warns. That is a failure.
for object; do
    llvm-cov export -format=lcov -summary-only -instr-profile="$profile" "$object" 2>&1 ||
        echo failed
done | awk -F: -v floor="$floor" -v folder="$folder" '
    function show(name, hit, found) {
        printf "%-28s %4d of %4d lines %6.1f %%\n", name, hit, found, 100 * hit / found
    }
    /^(failed|warning|error)/ { print; failed = 1 }
    $1 == "SF" { file = $2; sub(".*/", "", file) }
    $1 == "LF" { found = $2 }
    $1 == "LH" && file ~ /\.c$/ { show("  " file, $2, found); all_hit += $2; all_found += found }
    END {
        if (failed || !all_found)
            exit 1
        show(folder, all_hit, all_found)
        if (100 * all_hit < floor * all_found) {
            print folder " is below " floor " %"
            exit 1
        }
    }'
