#!/usr/bin/env bash
# `make test`: installs what the tests need, then lints, builds and tests everything.
#
#   deploy/test.sh tools | lint | all [FOLDER]    with FOLDER, tests the programs there
#   deploy/test.sh schema                         the long run of schemathesis, on those in $BIN if set
#   deploy/test.sh example NAME [ARGUMENT...]     runs tests/examples/NAME.rs, on those in $BIN if set
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=deploy/host.sh
source deploy/host.sh

# tests/src/host.rs names the same place.
state=/var/tmp/redstone-test-$EUID

step() {
    printf '\n== %s (at %d s)\n' "$*" "$SECONDS"
    "$@"
}

# The programs that Debian lacks, or has too old.
own_tools() {
    own_folder "$state"
    install_node "$state/tools" || die "cannot install Node 24; unpack it into $state/tools"
    PATH=$state/tools/bin:$PATH
    if ! has grpcurl; then
        from_conda "$state/grpcurl" grpcurl ||
            die "grpcurl is missing; put it on PATH, as with: go install github.com/fullstorydev/grpcurl/cmd/grpcurl@latest"
        ln -sf "$state/grpcurl/bin/grpcurl" "$state/tools/bin/"
    fi
    if ! has cargo-deny; then
        from_conda "$state/cargo-deny" cargo-deny ||
            die "cargo-deny is missing; put it on PATH, as with: cargo install --locked cargo-deny"
        ln -sf "$state/cargo-deny/bin/cargo-deny" "$state/tools/bin/"
    fi
    local pins=tests/schemathesis/requirements.txt folder=$state/schemathesis
    if ! cmp -s $pins "$folder/requirements.txt"; then
        say "installing schemathesis in $folder"
        python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv:python3-venv
        { python3 -m venv --clear "$folder" && "$folder/bin/pip" install -q --only-binary :all: -r $pins; } >&2 ||
            die "cannot install schemathesis, which needs Python 3.11 or later"
        cp $pins "$folder/"
    fi
}

tools() {
    need_rust
    need_engine_programs
    need_packages git:git g++:g++ python3:python3 curl:curl openssl:openssl pebble:pebble runsc:runsc shellcheck:shellcheck
    need_packages mmdebstrap:mmdebstrap systemd-nspawn:systemd-container
    compgen -G '/usr/lib/postgresql/*/bin/postgres' >/dev/null || need_packages pg_ctlcluster:postgresql
    # Newer Debian packages the client apart from the engine.
    need_packages docker:docker-cli
    has chromium-browser || has google-chrome || need_packages chromium:chromium
    # Otherwise each test home would download it.
    apt-cache show chromium-headless-shell >/dev/null 2>&1 && need_packages chromium-headless-shell:chromium-headless-shell
    own_tools
    [[ node_modules/.package-lock.json -nt package-lock.json ]] || npm ci --ignore-scripts
    [[ web/node_modules/.package-lock.json -nt web/package-lock.json ]] || npm ci --ignore-scripts --prefix web
}

lint() {
    local scripts
    mapfile -t scripts < <(git ls-files --cached --others --exclude-standard '*.sh' .ci/run 'deploy/debian/p*')
    step cargo fmt --all --check
    step shellcheck --external-sources "${scripts[@]}"
    step cargo deny --locked check licenses bans sources
    step cargo deny --locked --manifest-path redstoned/agent/Cargo.toml check bans
    step npm run --silent lint
    step npm run --silent typecheck
    step npm run --silent test
    step cargo clippy --workspace --all-targets --features redstone-fuzz/targets --locked -- -D warnings
}

# Has the tests run the programs in FOLDER, or a new release build if that is empty.
use_programs() {
    [[ $1 ]] || step cargo build --release --locked
    REDSTONE_TEST_BIN=$(realpath "${1:-${CARGO_TARGET_DIR:-target}/release}")
    export REDSTONE_TEST_BIN
}

all() {
    local runner=()
    lint
    use_programs "${1:-}"
    if ((EUID != 0)); then
        # Only root can give each daemon a uid, so the tests run as root. The builds do not.
        local root=(sudo --preserve-env --set-home env "npm_config_userconfig=$HOME/.npmrc")
        "${root[@]}" "PATH=$PATH" deploy/test.sh own_tools || die "the tests need root; install sudo"
        runner=(--config "target.'cfg(unix)'.runner = [$(printf "'%s'," "${root[@]}" "PATH=$PATH")]")
    fi
    # The tests start their engine, which stops a moment after they end.
    trap 'flock --timeout 30 /var/tmp/redstone-test-0/engine/running true || true' EXIT
    # One invocation, so that features unify and each crate is built once.
    step cargo "${runner[@]}" test --workspace --locked --no-fail-fast --lib --test '*'
}

example() {
    [[ $1 != bench ]] || need_packages nginx:nginx-light wrk:wrk
    use_programs "${BIN:-}"
    cargo run --locked -p redstone-tests --example "$1" -- "${@:2}"
}

# The long run of schemathesis.
schema() {
    use_programs "${BIN:-}"
    SCHEMA_EXAMPLES=${SCHEMA_EXAMPLES:-100} cargo test --locked -p redstone-tests --test e2e api_schema -- --nocapture
}

case ${1:-} in
tools | own_tools) "$1" ;;
lint | all | schema | example)
    tools
    "$@"
    ;;
*) die "usage: $0 tools | lint | all [FOLDER] | schema | example NAME [ARGUMENT...]" ;;
esac
