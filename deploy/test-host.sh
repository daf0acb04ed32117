#!/usr/bin/env bash
# `make test-host`: boots Debian 13 in an emulator that has no network, and runs tests/host/steps.sh in it.
#
#   deploy/test-host.sh [shell]    with `shell`, opens one in the guest instead; `poweroff` ends it
#
# BIN names the programs to pack, and OLD_BIN those of the release to upgrade from. Each is built if not named.
set -euo pipefail
bin=${BIN:+$(realpath "$BIN")} old_bin=${OLD_BIN:+$(realpath "$OLD_BIN")}
cd "$(dirname "$0")/.."
# shellcheck source=deploy/host.sh
source deploy/host.sh

old_release=83539a2
packages=(systemd-sysv udev dbus kmod tiny-initramfs linux-image-cloud-amd64 apparmor ca-certificates e2fsprogs
    docker.io docker-cli curl jq procps iproute2 nginx-light podman rootlesskit slirp4netns uidmap dbus-user-session)
# tests/src/host.rs names the same place.
state=/var/tmp/redstone-test-$EUID
cache=$state/guest
# Unpacking is slow in an emulator.
export DPKG_DEB_COMPRESSOR_TYPE=none

# cached NAME MAKER has MAKER fill the folder NAME of the cache, unless an earlier run did.
cached() {
    [[ ! -d $cache/$1 ]] || return 0
    say "making $1, which later runs reuse"
    mkdir "$work/$1"
    "$2" "$work/$1"
    mv "$work/$1" "$cache/"
}

make_system() {
    local root=$work/root
    mmdebstrap --quiet --variant=apt --include="${packages[*]}" trixie "$root"
    echo guest >"$root/etc/hostname"
    echo '127.0.0.1 localhost guest npm.test' >"$root/etc/hosts"
    : >"$root/etc/resolv.conf"
    cp tests/host/test-host.service "$root/etc/systemd/system/"
    systemctl --quiet --root "$root" enable test-host.service
    systemctl --quiet --root "$root" disable nginx.service podman{,-auto-update,-clean-transient,-restart}.service
    systemctl --quiet --root "$root" mask getty.target timers.target e2scrub_reap.service
    cp "$root"/boot/vmlinuz-* "$1/kernel"
    mkfs.ext4 -q -E lazy_itable_init=0 -d "$root" "$1/disk" 16G >/dev/null
}

make_old_package() {
    mkdir "$work/old"
    git archive "$old_release" | tar -x -C "$work/old"
    CARGO_TARGET_DIR=$work/old/target "$work/old/deploy/deb.sh" "$old_bin" "$1/old.deb" >/dev/null
}

# Stand-ins for the makers' images, which set-up assembles here. The guest must make the cluster itself.
make_layers() {
    # shellcheck disable=SC2016 # The inner shell expands these.
    REDSTONE_HOME=$work/home REDSTONE_SANDBOX_IMAGE_SOURCE=host deploy/engine.sh "$state/engine" bash -euo pipefail -c '
        for role in node postgres; do
            image=$("$0" --json image update "$role" | jq -r .image)
            docker run --rm --network=none "$image" tar c --exclude=var/tmp/postgres \
                bin lib lib64 usr etc tmp var >"$1/$role.tar"
        done' "$bin/redstone" "$1"
}

# stored FOLDER FILE files FILE under its digest, and prints its descriptor.
stored() {
    local digest
    digest=sha256:$(sha256sum <"$2" | cut -d' ' -f1)
    mkdir -p "$1"
    ln -f "$2" "$1/$digest"
    jq -n --arg digest "$digest" --argjson size "$(stat -c %s "$2")" '{$digest, $size}'
}

# publish_image REPOSITORY TAG LAYER CONFIG lays an image out as a registry serves it.
publish_image() {
    local folder=$payload/served/v2/$1 kind=application/vnd.oci.image layer config
    layer=$(stored "$folder/blobs" "$3")
    jq --argjson config "$4" '{os: "linux", architecture: "amd64", $config,
        rootfs: {type: "layers", diff_ids: [.digest]}}' <<<"$layer" >"$folder/config-$2"
    config=$(stored "$folder/blobs" "$folder/config-$2")
    mkdir -p "$folder/manifests"
    jq --arg kind "$kind" --argjson config "$config" '{schemaVersion: 2, mediaType: "\($kind).manifest.v1+json",
        config: ($config + {mediaType: "\($kind).config.v1+json"}),
        layers: [. + {mediaType: "\($kind).layer.v1.tar"}]}' <<<"$layer" >"$folder/manifests/$2"
    stored "$folder/manifests" "$folder/manifests/$2" >/dev/null
}

publish_package() {
    local tarball=$payload/served/greeting.tgz manifest='{"name": "greeting", "version": "1.0.0"}'
    mkdir "$work/package"
    echo "$manifest" >"$work/package/package.json"
    echo 'module.exports = "hello";' >"$work/package/index.js"
    tar -czf "$tarball" -C "$work" package
    jq --arg hash "$(openssl dgst -sha512 -binary "$tarball" | base64 -w0)" '{name, "dist-tags": {latest: .version},
        time: {(.version): "2020-01-01T00:00:00Z"}, versions: {(.version): (. + {dist:
        {tarball: "https://npm.test:8443/greeting.tgz", integrity: "sha512-\($hash)"}})}}' \
        <<<"$manifest" >"$payload/served/greeting"
}

make_certificate() {
    local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2)
    "${new[@]}" -subj /CN=authority -keyout "$work/authority.key" -out "$payload/authority.pem"
    "${new[@]}" -subj /CN=server -keyout "$payload/server.key" -out "$payload/server.pem" \
        -CA "$payload/authority.pem" -CAkey "$work/authority.key" \
        -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:npm.test,DNS:api.test
} 2>/dev/null

# The guest's second disk, with all that changes from run to run.
make_payload() {
    payload=$work/payload
    cp -r tests/host "$payload"
    cp tests/fixtures/sql-server.mjs "$cache/$old_release/old.deb" "$payload/"
    deploy/deb.sh "$bin" "$payload/new.deb" >/dev/null
    publish_image node 24 "$cache/layers/node.tar" '{}'
    publish_image node moved "$cache/layers/node.tar" '{"Labels": {"release": "later"}}'
    publish_image private/postgres latest "$cache/layers/postgres.tar" '{"Volumes": {"/var/lib/postgresql/data": {}}}'
    publish_package
    make_certificate
    mkfs.ext4 -q -O ^has_journal -d "$payload" "$work/payload.disk" 8G >/dev/null
}

# boot MODE [OPTION...]. The kernel has NVMe built in, so it needs no initramfs.
# The guest's clock counts its instructions, so its deadlines hold however busy this machine is.
boot() {
    local options="root=/dev/nvme0n1 rw console=ttyS0 quiet panic=-1 mitigations=off no_timer_check"
    timeout --foreground 3h qemu-system-x86_64 -nodefaults -display none -nic none \
        -accel tcg,tb-size=1024 -icount shift=0 -machine q35 -cpu Nehalem -smp 1 -m 3G \
        -kernel "$cache/$system/kernel" -append "$options systemd.setenv=MODE=$1" \
        -drive "file=$work/disk,format=raw,if=none,id=system,cache=unsafe" -device nvme,serial=system,drive=system \
        -drive "file=$work/payload.disk,format=raw,if=virtio,readonly=on" -device virtio-rng-pci \
        -chardev "file,id=console,path=$cache/console.log,append=on" -serial chardev:console \
        -chardev stdio,id=steps -device virtio-serial-pci -device virtconsole,chardev=steps "${@:2}"
}

((EUID == 0)) || die "making the guest's disk needs root"
[[ $(uname -m) == x86_64 ]] || die "the guest is x86-64, and so must this machine be"
need_packages qemu-system-x86_64:qemu-system-x86 mmdebstrap:mmdebstrap mkfs.ext4:e2fsprogs systemctl:systemd \
    jq:jq openssl:openssl git:git curl:curl docker:docker.io
own_folder "$state"
install_node "$state/tools" || die "cannot install Node 24; unpack it into $state/tools"
PATH=$state/tools/bin:$PATH
if [[ -z $bin ]]; then
    need_rust
    cargo build --release --locked
    bin=$(realpath "${CARGO_TARGET_DIR:-target}/release")
fi

umask 022
mkdir -p "$cache"
work=$(mktemp -d -p "$cache")
trap 'rm -rf --one-file-system "$work"' EXIT
system=system-$({ declare -p packages && declare -f make_system && cat tests/host/test-host.service; } | sha256sum | cut -c1-12)
cached "$system" make_system
cached layers make_layers
cached "$old_release" make_old_package
make_payload
cp --reflink=auto --sparse=always "$cache/$system/disk" "$work/"
: >"$cache/console.log"

if [[ ${1:-} == shell ]]; then
    boot shell
else
    # The emulator ends at the reboot, so that a kernel which panics does not start for ever.
    for _ in before after; do boot steps -no-reboot; done </dev/null | tee "$cache/steps.log"
    grep -q '^Every step passed' "$cache/steps.log" ||
        die "the guest failed; see $cache/steps.log, and its console in $cache/console.log"
fi
