#!/usr/bin/env bash
# Makes an arm64 image called default on a machine that cannot run the packages' scripts. It has the
# default image's packages, and of what their scripts make, the users and Python's bytecode.
# (`mayfly image build default`, under `run.sh --network`, takes too long for a test.)
#
# usage: make-image.sh MAYFLY_IMAGE DATA_DIR
set -euo pipefail

tool=$1
export MAYFLY_DATA_DIR=$2
checkout=$(dirname "$(realpath "$0")")/../..
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

IFS=, read -ra included < <(sed -n 's/.*"--include=\(.*\)",/\1/p' "$checkout/tools/image/debian.c")
"$checkout/tools/setup/unpack-packages.sh" arm64 "$work/unpacked" '?essential' "${included[@]}"
cp -a "$work/unpacked/" "$work/root"
cp "$work/root/usr/share/base-passwd/passwd.master" "$work/root/etc/passwd"
cp "$work/root/usr/share/base-passwd/group.master" "$work/root/etc/group"
mkdir "$work/root"/{mnt,usr/share/doc}
/usr/bin/python3 -m compileall -q -s "$work/root" -p / "$work/root"/usr/lib/python3.*
tar -c -C "$work/root" --owner 0 --group 0 . | "$tool" import default -
