# shellcheck shell=bash
# Installs what this machine lacks, or names the command that would. Sourced by the other scripts.

progress=

# A script that sends its standard error to a log names the terminal's descriptor in $progress.
say() {
    printf 'redstone: %s\n' "$*" >&2
    [[ -z $progress ]] || printf 'redstone: %s\n' "$*" >&"$progress"
}
die() { say "$*" && exit 1; }
has() { command -v "$1" >/dev/null; }

# An ordinary user's PATH lacks dockerd, and a new shell's may lack a Rust that rustup just installed.
PATH=$PATH:/usr/sbin:/sbin:${CARGO_HOME:-${HOME:-/root}/.cargo}/bin

as_root() {
    if ((EUID == 0)); then "$@"; elif has sudo; then sudo "$@"; else return 1; fi
}

# Makes a folder that is certainly this user's, even in a place where others can write.
own_folder() {
    mkdir -p "$1"
    [[ -O $1 && ! -L $1 ]] || die "$1 belongs to another user; remove it and try again"
}

# need_packages PROGRAM:PACKAGE... installs the Debian package of each program that is missing.
need_packages() {
    local pair missing=()
    for pair; do
        has "${pair%%:*}" || missing+=("${pair#*:}")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    local apt=(as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
    # One stale source fails the update, though the others may well have the packages.
    "${apt[@]}" update >&2 || true
    "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 ||
        die "cannot install them; run as root: apt-get update && apt-get install ${missing[*]}"
}

need_engine_programs() {
    need_packages dockerd:docker.io ip:iproute2 pgrep:procps
    # Where the kernel enforces AppArmor, the engine starts no container without the parser.
    if grep -qs Y /sys/module/apparmor/parameters/enabled; then need_packages apparmor_parser:apparmor; fi
}

# at_least VERSION MINIMUM
at_least() { printf '%s\n' "$2" "$1" | sort --check=quiet --version-sort; }

rust_is_at_least() { has cargo && at_least "$(rustc --version 2>/dev/null | cut -d' ' -f2)" "$1"; }

need_rust() {
    local version rustup
    version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
    need_packages cc:build-essential curl:curl update-ca-certificates:ca-certificates
    rust_is_at_least "$version" && return
    say "installing Rust $version"
    if ! has rustup; then
        rustup="curl --proto =https -fsS https://sh.rustup.rs | sh -s -- -y --no-modify-path --default-toolchain none"
        bash -o pipefail -c "$rustup" >&2 || die "cannot install rustup; run: $rustup"
    fi
    # rustup's cargo must win over an older one from the distribution. Its default toolchain stays.
    PATH=$(dirname "$(command -v rustup)"):$PATH
    export RUSTUP_TOOLCHAIN=$version
    rustup toolchain install "$version" --profile minimal -c clippy -c rustfmt >&2 ||
        die "cannot install Rust; run: rustup toolchain install $version"
}

# from_conda FOLDER PACKAGE
from_conda() { has micromamba && micromamba create -qy -p "$1" -c conda-forge "$2" >&2; }

node_from_its_makers() {
    local folder=$1 release=https://nodejs.org/dist/latest-v24.x processor sum file
    processor=$(uname -m | sed 's/x86_64/x64/; s/aarch64/arm64/')
    read -r sum file < <(curl -fsS "$release/SHASUMS256.txt" | grep -- "-linux-$processor.tar.gz$") &&
        mkdir -p "$folder" &&
        curl -fsS -o "$folder/$file" "$release/$file" &&
        sha256sum --check --quiet <<<"$sum  $folder/$file" &&
        tar -xzf "$folder/$file" -C "$folder" --strip-components=1 --no-same-owner &&
        rm "$folder/$file"
}

# install_node FOLDER gives FOLDER/bin Node 24 and npm, and leaves the system's own Node alone.
install_node() {
    [[ -x $1/bin/node && -x $1/bin/npm ]] && return
    say "installing Node 24 in $1"
    from_conda "$1" nodejs=24 || node_from_its_makers "$1"
}

# Vite sets the floor: 20.19, or 22.12 and later.
node_runs_the_starters() {
    local version
    has npm && version=$(node -p process.versions.node 2>/dev/null) || return 1
    at_least "$version" 22.12 || { [[ $version == 20.* ]] && at_least "$version" 20.19; }
}
