#!/usr/bin/env bash
# Puts mayfly's files under a prefix, or takes the same files away. Run it from the checkout's top.
#
# usage: deliver.sh install|remove PREFIX BUILD PRODUCT...
# A product has the same path under PREFIX as under BUILD.
set -euo pipefail
shopt -s nullglob
umask 022

action=$1
prefix=$2
build=$3
shift 3

# `install` makes a new file, so a program that is running keeps its old one.
deliver() {
    local source=$1 target=$prefix/$2
    if [ "$action" = remove ]; then
        rm -f -- "$target"
    elif [ -L "$source" ]; then
        mkdir -p -- "$(dirname -- "$target")"
        ln -sfn -- "$(readlink "$source")" "$target"
    elif [ -x "$source" ] && [[ $source != *.so.* && $source != *vmlinux ]]; then
        install -D -m 755 -- "$source" "$target"
    else
        install -D -m 644 -- "$source" "$target"
    fi
}

manual=$(mktemp)
trap 'rm -f "$manual"' EXIT
[ "$action" = remove ] || tools/install/write-manual.sh "$build/bin/mayfly" >"$manual"

for product; do
    deliver "$build/$product" "$product"
done
for unit in tools/*/*.service; do
    deliver "$unit" "lib/systemd/system/${unit##*/}"
done
for page in docs/*.*; do
    deliver "$page" "share/doc/mayfly/${page##*/}"
done
deliver LICENSE share/doc/mayfly/LICENSE
deliver tools/install/copyright share/doc/mayfly/copyright
deliver tools/install/completion.bash share/bash-completion/completions/mayfly
deliver "$manual" share/man/man1/mayfly.1

if [ "$action" = remove ]; then
    for directory in "$prefix"/{lib,share/doc}/mayfly; do
        [ ! -d "$directory" ] || rmdir --ignore-fail-on-non-empty -- "$directory"
    done
fi
