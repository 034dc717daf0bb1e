#!/usr/bin/env bash
# Fails unless a kernel configuration holds every line of the fragments.
# Kconfig drops an option silently when its dependencies are not met.
#
# usage: check-config.sh CONFIG FRAGMENT...
set -euo pipefail

config=$1
shift
status=0
lines=$(awk '{ sub(/\r$/, ""); print }' "$@") # cat would join a last line to the next file's first

while IFS= read -r line; do
    case $line in
    CONFIG_*)
        grep -qxF -- "$line" "$config" && continue
        ;;
    "# CONFIG_"*" is not set")
        name=${line#\# }
        grep -q "^${name%% *}=" "$config" || continue
        ;;
    *) continue ;;
    esac
    echo "check-config: the kernel's configuration dropped: $line" >&2
    status=1
done <<<"$lines"

exit "$status"
