#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing, and says which.
#
# usage: install-packages.sh PACKAGE...
set -euo pipefail

if ! command -v dpkg-query >/dev/null; then
    echo "This is not a Debian system. Make sure that it has the equivalents of: $*" >&2
    exit 0
fi

missing=()
for package in $(printf '%s\n' "$@" | sort -u); do
    status=$(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null || true)
    [[ $status == installed* ]] || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
[ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
apt_get=("${as_root[@]}" apt-get -qq -o DPkg::Lock::Timeout=300)

echo "Installing Debian packages: ${missing[*]}"
# One unreachable source need not be a source that we use; if it is, the install says so.
"${apt_get[@]}" update || true
"${apt_get[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
