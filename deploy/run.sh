#!/usr/bin/env bash
# `make run`: from a bare Debian or Ubuntu machine to a running Redstone with a live preview.
#
#   deploy/run.sh [FOLDER]    with FOLDER, uses the programs there instead of building them
#
# The terminal gets one line for each step. All else, the service's own log too, goes to a file.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=deploy/engine.sh
source deploy/engine.sh

bin=$(realpath -m "${1:-${CARGO_TARGET_DIR:-target}/release}")
state=${XDG_STATE_HOME:-${HOME:-/root}/.local/state}/redstone
log=$state/run.log
first_project=welcome

redstone() { "$bin/redstone" "$@"; }

# The text of the first field of that name in the JSON on standard input.
field() { sed -n "s/^ *\"$1\": \"\(.*\)\",\{0,1\}$/\1/p" | sed -n '1 { s/\\\(["\\]\)/\1/g; p }'; }

# For this user alone, since the service logs the link that makes the admin's account.
open_log() {
    own_folder "$state"
    [[ ! -e $log ]] || mv "$log" "$log.old"
    install -m 600 /dev/null "$log"
    progress=3
    exec 3>&2 2>>"$log"
}

build() {
    need_rust
    if [[ -x $bin/redstone ]]; then
        say "building what has changed"
    else
        say "building Redstone; the first build takes about 15 minutes on two cores, and less on more"
        say "to watch it, run: tail -f $log"
    fi
    cargo build --release --locked >&2 || die "the build failed"
}

# Of all that set-up says, the terminal gets a pull's progress and the warnings.
show_news() {
    local line
    while IFS= read -r line; do
        case $line in Downloaded* | warning:*) say "$line" ;; *) printf '%s\n' "$line" >&2 ;; esac
    done
}

# Set-up finds the engine as the service will, and exits with 3 if that one does not answer.
set_up() {
    local status=0
    setup=$(redstone --json setup 2> >(show_news)) || status=$?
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
    setsid setpriv --pdeathsig TERM "$bin/redstone" up </dev/null >&2 3>&- 8>&- &
    service=$!
    local deadline=$((SECONDS + 120))
    until [[ $(redstone --json status 2>/dev/null) == *'"ready": true'* ]]; do
        kill -0 "$service" 2>/dev/null || die "Redstone did not start"
        ((SECONDS < deadline)) || { redstone status >&2 || true; die "Redstone is not getting ready"; }
        sleep 0.1
    done
}

stop() {
    local status=$? last_words
    trap '' INT TERM HUP
    last_words=$(tail -n 15 "$log" | grep -v '^redstone: ') || true
    if [[ ${service:-} ]] && kill "$service" 2>/dev/null; then wait "$service" || true; fi
    if ((status != 0)); then
        [[ -z $last_words ]] || printf '\n%s\n\n' "$last_words" >&3
        say "the whole log is in $log"
    fi
    engine_release
}

welcome() {
    local projects preview='' command console invitation
    command=$(printf %q "$bin/redstone")
    [[ -z ${REDSTONE_HOME:-} ]] || command="REDSTONE_HOME=$(printf %q "$(realpath "$REDSTONE_HOME")") $command"
    projects=$(redstone --json ls)
    [[ $projects == *'"id"'* ]] || projects=$(redstone --json new "$first_project")
    if [[ $projects == *"\"name\": \"$first_project\""* ]]; then
        say "starting the example app"
        preview=$(redstone --json preview "$first_project" | field url) ||
            say "no preview started; to see why, run: $command preview $first_project"
    fi
    redstone status | grep '^warning: ' >&3 || true
    console=$(redstone --json status | field api_url)
    invitation=$(grep -o 'http[^ "]*#setup=[A-Za-z0-9_-]*' "$log" | tail -n 1) || true

    printf '\nRedstone is running. Ctrl-C stops it.\n\n'
    printf '  Commands  %s --help\n  Log       %s\n\n' "$command" "$log"
    [[ $(field provider <<<"$setup") ]] || cat <<END
To build with a model, set provider, model and api_key under [ai] in
$(field config <<<"$setup")
Then, in another terminal:

  $command reload
  $command ask $first_project "Make this a to-do list"

END
    printf 'Open in your browser:\n\n'
    [[ -z $preview ]] || printf '  Preview   %s\n' "$preview"
    printf '  Console   %s\n' "${invitation:-$console}${invitation:+  (works once, to create your account)}"
}

open_log
trap stop EXIT
trap 'exit 0' INT TERM HUP

need_packages curl:curl update-ca-certificates:ca-certificates
choose_node
if (($# == 0)); then build; fi
[[ -x $bin/redstone ]] || die "there is no redstone program in $bin"
if [[ $(redstone --json status 2>/dev/null) == *'"daemons"'* ]]; then
    die "Redstone already runs in this home; stop it with: $bin/redstone down"
fi
say "preparing the sandboxes' image"
set_up
say "starting the service"
start_service
welcome
wait "$service" || die "Redstone ended unexpectedly"
