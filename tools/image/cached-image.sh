#!/usr/bin/env bash
# Builds an image for the tests, unless it is there already and its recipe has not changed.
#
# usage: cached-image.sh MAYFLY_IMAGE DATA_DIR NAME [OPTION...]
set -euo pipefail

tool=$1
export MAYFLY_DATA_DIR=$2
name=$3
shift 3

recipe=$({ echo "$@" && cat "$(dirname "$0")"/{debian,apt}.c; } | sha256sum)
stamp=$MAYFLY_DATA_DIR/$name.recipe

mkdir -p "$MAYFLY_DATA_DIR"
exec 9>>"$stamp"
flock 9
if [ "$(<"$stamp")" = "$recipe" ]; then
    "$tool" build --if-missing "$name" "$@" 9>&-
else
    "$tool" build "$name" "$@" 9>&-
    echo "$recipe" >"$stamp"
fi
