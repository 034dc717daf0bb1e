#!/bin/busybox sh
# shellcheck shell=dash
# PID 1 of run.sh's machine. Its root is Debian's packages, unpacked and never configured, so this
# makes the few files that their scripts would have. If it fails, the kernel panics and QEMU ends.
set -eu
/bin/busybox --install -s /bin

share() {
    mkdir -p "/root$2"
    mount -t 9p -o "trans=virtio,msize=512000,$3" "$1" "/root$2"
}

mount_files() {
    share root / ro,cache=loose
    mount -t devtmpfs dev /root/dev
    mkdir /root/dev/pts /root/dev/shm
    ln -s /proc/self/fd /root/dev/fd
    ln -s /proc/self/fd/0 /root/dev/stdin
    mount -t devpts pts /root/dev/pts
    mount -t proc proc /root/proc
    mount -t sysfs sys /root/sys
    mount -t cgroup2 cgroup /root/sys/fs/cgroup
    echo "+cpu +memory +pids" >/root/sys/fs/cgroup/cgroup.subtree_control

    cp -a /root/etc /root/var /
    for directory in dev/shm etc run tmp var; do
        mount -t tmpfs -o size=75% scratch "/root/$directory"
    done
    cp -a /etc /var /root

    share checkout /run/checkout ro,cache=loose
    mount --bind /root/run/checkout/build/aarch64 /root/run/checkout/build
    share data /run/data rw,cache=loose
    share job /run/job rw
}

configure() {
    cd /root
    cp usr/share/base-passwd/passwd.master etc/passwd
    cp usr/share/base-passwd/group.master etc/group
    cp -r run/job/apt etc
    touch var/lib/dpkg/status
    echo "127.0.0.1 localhost" >etc/hosts
    mkdir -p run/bin run/cache/mayfly-build
    ln -s /usr/bin/mawk run/bin/awk
    ln -s /usr/bin/fakeroot-sysv run/bin/fakeroot
    ln -s /run/data run/cache/mayfly-build/test-data

    # The addresses are those of QEMU's own network.
    ip link set lo up
    if [ -e sys/class/net/eth0 ]; then
        ip address add 10.0.2.15/24 dev eth0
        ip link set eth0 up
        ip route add default via 10.0.2.2
        echo "nameserver 10.0.2.3" >etc/resolv.conf
    fi
}

# A process under chroot may make no user namespace, so the root must really be changed. The
# static library would look for its parts where it was built.
# shellcheck disable=SC2016 # the quoted script is for bash
run_command() {
    exec env -i HOME=/run PATH=/usr/sbin:/usr/bin:/run/bin LANG=C.UTF-8 XDG_CACHE_HOME=/run/cache \
        MAYFLY_LIBEXEC_DIR=/run/checkout/build/lib/mayfly PYTHONPYCACHEPREFIX=/run/data/pycache \
        /bin/switch_root /root /bin/bash -c '
        cd /run/checkout
        exec 3>/dev/hvc0
        stty -opost <&3
        bash /run/job/command </dev/null 3>&- 2>&1 | cat >&3
        echo "${PIPESTATUS[0]}" >/run/job/status
        sync
        busybox poweroff -f'
}

depmod
for module in virtio_mmio virtio_console 9pnet_virtio 9p virtio_net; do
    modprobe "$module" || true # it may be built in
done
mount_files
configure
run_command
