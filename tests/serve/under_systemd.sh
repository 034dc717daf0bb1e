#!/usr/bin/env bash
# Boots systemd on the emulated host with the shipped unit, and prints what a sandbox gets there.
# It rearranges its host's cgroups and devices, so it is only for a host that is thrown away.
set -euo pipefail

if [ "${1-}" = probe ]; then
    export MAYFLY_SOCKET=/run/mayfly/serve.sock
    trap 'cat /run/service.log >&2; systemctl exit --force' EXIT
    for _ in {1..600}; do
        [ ! -S "$MAYFLY_SOCKET" ] || break
        sleep 0.2
    done
    sandbox=$(mayfly create --allow 127.0.0.1:9 -p 0:80)
    echo "output: $(mayfly exec --timeout 5m "$sandbox" echo hello </dev/null)"
    cgroups=(/sys/fs/cgroup/system.slice/mayfly.service/mayfly-*)
    echo "memory.max: $(<"${cgroups[0]}/memory.max")"
    while read -r pid; do
        if grep -qsx mayfly-vmm "/proc/$pid/comm"; then
            echo "user: $(stat -c %U "$MAYFLY_SOCKET")"
            echo "monitor's root: [$(ls -A "/proc/$pid/root/")]"
        fi
    done <"${cgroups[0]}/cgroup.procs"
    systemctl stop mayfly.service
    systemctl show --property Result mayfly.service
    exit
fi

if [ $$ != 1 ]; then
    unshare --pid --mount --fork --mount-proc "$0" >&2 || true
    exec cat /run/probe.log
fi
units=/run/units
mkdir -p $units/mayfly.service.d /run/local/{bin,lib}

# An installed mayfly, its account and its image.
cp build/bin/mayfly /run/local/bin
cp -r build/lib/mayfly /run/local/lib
cp "$0" /run/probe
image=$(realpath "$MAYFLY_DATA_DIR/images/default.img")
cp tools/serve/mayfly.service $units
printf '%s\n' root:x:0:0::/:/bin/sh mayfly:x:900:900::/:/bin/false >/run/passwd
printf '%s\n' root:x:0: mayfly:x:900: kvm:x:901: >/run/group
mount --bind /run/passwd /etc/passwd
mount --bind /run/group /etc/group
mount --bind /run/local /usr/local
chown 0:901 /dev/kvm
chmod 660 /dev/kvm
mount -t tmpfs none /var/lib
mount -t tmpfs none /var/cache
install -d -o 900 -g 900 /var/lib/mayfly /var/lib/mayfly/images
touch /var/lib/mayfly/images/default.img
mount --bind "$image" /var/lib/mayfly/images/default.img
cd /
mount -t tmpfs none /var/tmp

cat >$units/mayfly.service.d/test.conf <<END
[Unit]
DefaultDependencies=no
[Service]
Environment="MAYFLY_FLAGS=--pool 0 --allow 127.0.0.1:9"
StandardOutput=append:/run/service.log
END
cat >$units/probe.service <<END
[Unit]
DefaultDependencies=no
Wants=mayfly.service
[Service]
ExecStart=/bin/bash /run/probe probe
StandardOutput=append:/run/probe.log
END
exec env -i container=test SYSTEMD_UNIT_PATH=$units /lib/systemd/systemd --system \
    --unit probe.service --log-target console --show-status no
