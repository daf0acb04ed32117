#!/usr/bin/env bash
# `make test`: installs what the tests need, then lints, builds and tests everything.
#
#   deploy/test.sh tools | lint | all [FOLDER]    with FOLDER, tests the programs there
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=deploy/engine.sh
source deploy/engine.sh

# tests/src/host.rs names the same place.
state=/var/tmp/redstone-test-$EUID

step() {
    printf '\n== %s (at %d s)\n' "$*" "$SECONDS"
    "$@"
}

tools() {
    need_rust
    need_engine_programs
    need_packages git:git openssl:openssl runsc:runsc shellcheck:shellcheck ip:iproute2
    # Newer Debian packages the client apart from the engine.
    need_packages docker:docker-cli
    has chromium-browser || has google-chrome || need_packages chromium:chromium
    own_folder "$state"
    install_node "$state/tools" || die "cannot install Node 24; unpack it into $state/tools"
    PATH=$state/tools/bin:$PATH
    if ! has grpcurl; then
        from_conda "$state/grpcurl" grpcurl ||
            die "grpcurl is missing; put it on PATH, as with: go install github.com/fullstorydev/grpcurl/cmd/grpcurl@latest"
        ln -sf "$state/grpcurl/bin/grpcurl" "$state/tools/bin/"
    fi
    [[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --ignore-scripts
    [[ web/node_modules/.package-lock.json -nt web/package-lock.json ]] || npm ci --ignore-scripts --prefix web
}

lint() {
    local scripts
    mapfile -t scripts < <(git ls-files --cached --others --exclude-standard '*.sh' .ci/run)
    step cargo fmt --all --check
    step shellcheck --external-sources "${scripts[@]}"
    step npm run --silent lint
    step npm run --silent typecheck
    step cargo clippy --workspace --all-targets --locked -- -D warnings
}

all() {
    lint
    (($#)) || step cargo build --release --locked
    REDSTONE_TEST_BIN=$(realpath "${1:-${CARGO_TARGET_DIR:-target}/release}")
    export REDSTONE_TEST_BIN
    trap engine_release EXIT
    engine_acquire "$state/engine"
    # One invocation, so that features unify and each crate is built once. Cargo runs the test
    # binaries in the order of their packages, and goes on after one fails.
    step cargo test --workspace --locked --no-fail-fast --lib --test '*' 8>&-
}

case ${1:-} in
tools) tools ;;
lint | all)
    tools
    "$@"
    ;;
*) die "usage: $0 tools | lint | all [FOLDER]" ;;
esac
