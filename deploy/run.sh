#!/usr/bin/env bash
# `make run`: from a bare Debian or Ubuntu machine to a running Redstone with a live preview.
#
#   deploy/run.sh [FOLDER]    with FOLDER, uses the programs there instead of building them
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=deploy/engine.sh
source deploy/engine.sh

bin=$(realpath -m "${1:-${CARGO_TARGET_DIR:-target}/release}")
state=${XDG_STATE_HOME:-${HOME:-/root}/.local/state}/redstone
first_project=welcome

redstone() { "$bin/redstone" "$@"; }

# The text of the first field of that name in the JSON on standard input.
field() { sed -n "s/^ *\"$1\": \"\(.*\)\",\{0,1\}$/\1/p" | sed -n '1 { s/\\\(["\\]\)/\1/g; p }'; }

# Set-up finds the engine as the service will, and exits with 3 if that one does not answer.
set_up() {
    local status=0
    setup=$(redstone --json setup) || status=$?
    if ((status == 3)) && ! has dockerd; then
        # Under systemd, the package starts an engine, which may then answer.
        need_engine_programs
        has dockerd || die "dockerd is missing; run as root: apt-get install --reinstall docker.io"
        set_up
    elif ((status == 3)) && [[ -z ${engine_folder:-} ]]; then
        say "no Docker engine answers; starting a private one, with its state in $state/engine"
        engine_acquire "$state/engine"
        set_up
    elif ((status != 0)); then
        die "$(field message <<<"$setup")"
    fi
}

# Node builds the console, and goes into the image where no container registry answers.
choose_node() {
    node_runs_the_starters && return
    install_node "$state/node" ||
        die "cannot install Node 24; put it on PATH with its npm, as with: nvm install 24"
    PATH=$state/node/bin:$PATH
}

start_service() {
    # In a session of its own, it hears of a Ctrl-C once, from `stop`. It also ends if this script is killed.
    setsid setpriv --pdeathsig TERM "$bin/redstone" up </dev/null 8>&- &
    service=$!
    local deadline=$((SECONDS + 120))
    until [[ $(redstone --json status 2>/dev/null) == *'"ready": true'* ]]; do
        kill -0 "$service" 2>/dev/null || die "Redstone did not start"
        ((SECONDS < deadline)) || { redstone status || true; die "Redstone is not getting ready"; }
        sleep 0.1
    done
}

stop() {
    trap '' INT TERM HUP
    if [[ ${service:-} ]] && kill "$service" 2>/dev/null; then wait "$service" || true; fi
    engine_release
}

welcome() {
    local projects url='' command
    command=$(printf %q "$bin/redstone")
    [[ -z ${REDSTONE_HOME:-} ]] || command="REDSTONE_HOME=$(printf %q "$(realpath "$REDSTONE_HOME")") $command"
    projects=$(redstone --json ls)
    [[ $projects == *'"id"'* ]] || projects=$(redstone --json new "$first_project")
    if [[ $projects == *"\"name\": \"$first_project\""* ]]; then
        url=$(redstone --json preview "$first_project" | field url) ||
            say "no preview started; to see why, run: $command preview $first_project"
    fi
    printf '\nRedstone is running. Ctrl-C stops it.\n\n'
    [[ -z $url ]] || printf '  Preview   %s\n' "$url"
    printf '  Console   %s\n' "$(redstone --json status | field api_url)"
    printf '  Commands  %s --help\n\n' "$command"
    [[ -z $(field provider <<<"$setup") ]] || return 0
    cat <<END
To build with a model, set provider, model and api_key under [ai] in
$(field config <<<"$setup")
Then, in another terminal:

  $command reload
  $command ask $first_project "Make this a to-do list"

END
}

trap stop EXIT
trap 'exit 0' INT TERM HUP

need_packages curl:curl update-ca-certificates:ca-certificates
choose_node
if (($# == 0)); then
    need_rust
    cargo build --release --locked
fi
[[ -x $bin/redstone ]] || die "there is no redstone program in $bin"
if [[ $(redstone --json status 2>/dev/null) == *'"daemons"'* ]]; then
    die "Redstone already runs in this home; stop it with: $bin/redstone down"
fi
set_up
start_service
welcome
wait "$service"
