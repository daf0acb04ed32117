#!/usr/bin/env bash
# A private Docker engine that leaves the host's networking alone, and runs only while it is in use.
#
#   deploy/engine.sh FOLDER COMMAND...    runs COMMAND with DOCKER_HOST set; the state stays in FOLDER
#
# Each user of an engine holds a shared lock on FOLDER/lease. A supervising shell, which runs as
# root, waits for the exclusive lock and then stops the engine. So the engine ends with its last user
# however that one dies, and stopping it needs no second password.
set -euo pipefail
engine_script=$(realpath "${BASH_SOURCE[0]}")
# shellcheck source=deploy/host.sh
source "${engine_script%/*}/host.sh"

engine_answers() { curl -fs --max-time 5 --noproxy '*' --unix-socket "$1" http://engine/_ping >/dev/null; }

# Sockets go under /run, since a socket's path holds 108 bytes and FOLDER's may be longer.
engine_name() { echo "redstone-engine-$(sha256sum <<<"$1" | cut -c1-12)"; }

has_interface() { grep -q "^ *$1:" /proc/net/dev; }

# An interface's name holds 15 bytes.
decoy_name() { engine_name "$1" | sed s/redstone-engine-/rs-/; }

# Sandboxes need no bridge, but with `--bridge none` dockerd deletes any docker0, whoever made it. So
# beside a docker0 it is given a decoy, with no port and no route, which goes once it has started.
# Prints the value for --bridge.
make_decoy() {
    remove_decoy "$1"
    has_interface docker0 || { echo none && return; }
    ip link add "$1" type bridge &&
        ip address add 198.51.100.1/30 dev "$1" noprefixroute &&
        echo "$1"
}

remove_decoy() { ! has_interface "$1" || ip link delete "$1"; }

# An engine that is killed while it makes a container forgets it. That container never starts, and
# holds on to its volumes.
end_forgotten_containers() {
    local shim
    for shim in $(pgrep --full "^[^ ]*containerd-shim[^ ]* -namespace $1 "); do
        pkill -KILL --parent "$shim" || true
        kill -KILL "$shim" 2>/dev/null || true
    done
}

engine_supervise() {
    local folder=$1 group=$2 name run runtimes='' dockerd decoy bridge deadline=$((SECONDS + 120))
    name=$(engine_name "$folder")
    run=/run/$name
    exec 8<"$folder/lease"
    install -d -m 755 "$run"
    # dockerd would take a killed predecessor's containerd, while that is a zombie, for a live one.
    rm -f "$run/pid" "$run/exec/containerd/containerd.pid"
    if has runsc; then
        runtimes="\"runsc\": {\"path\": \"$(command -v runsc)\", \"runtimeArgs\": [\"--network=none\", \"--host-uds=all\"]}"
    fi
    echo "{\"runtimes\": {$runtimes}}" >"$run/daemon.json"
    decoy=$(decoy_name "$folder")
    bridge=$(make_decoy "$decoy")
    # It would load br_netfilter, which sends the traffic of the host's bridges through the firewall.
    setpriv --bounding-set -sys_module \
        dockerd --config-file "$run/daemon.json" --data-root "$folder/data" --exec-root "$run/exec" \
        --pidfile "$run/pid" --host "unix://$run/docker.sock" --group "$group" \
        --containerd-namespace "$name" --containerd-plugins-namespace "$name-plugins" \
        --bridge "$bridge" --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false \
        --shutdown-timeout 5 8<&- 9<&- &
    dockerd=$!
    while has_interface "$decoy" && ((SECONDS < deadline)) && kill -0 "$dockerd" 2>/dev/null; do
        if engine_answers "$run/docker.sock"; then break; else sleep 0.1; fi
    done
    remove_decoy "$decoy"
    flock --exclusive 8 &
    # Either the last user has gone, or the engine has died.
    ! kill -0 "$dockerd" 2>/dev/null || wait -n || true
    kill "$dockerd" $! 2>/dev/null || true
    wait "$dockerd" || true
    # An engine that was killed leaves its pid file, and containers that only this state lets the
    # next one find and end.
    [[ ! -e $run/pid ]] || return 0
    end_forgotten_containers "$name"
    umount "$run/exec/netns/default" 2>/dev/null || true
    rm -rf --one-file-system "$run"
}

# engine_acquire FOLDER starts that engine unless it runs, and exports DOCKER_HOST.
engine_acquire() {
    own_folder "$1"
    engine_folder=$(realpath "$1")
    local socket group=docker deadline=$((SECONDS + 120))
    socket=/run/$(engine_name "$engine_folder")/docker.sock
    exec 8>>"$engine_folder/lease" 7>>"$engine_folder/starting"
    flock --shared 8
    flock 7
    if ! engine_answers "$socket"; then
        need_engine_programs 7>&- 8>&-
        ((EUID == 0)) || group=$(id -g)
        : >>"$engine_folder/running"
        : >"$engine_folder/log"
        # shellcheck disable=SC2016 # The inner shell expands these.
        as_root bash -c 'exec 9<"$1/running" && flock -w 30 9 && setsid -f "$0" --supervise "$@" </dev/null &>>"$1/log"' \
            "$engine_script" "$engine_folder" "$group" 3>&- 7>&- 8>&- ||
            die "a private Docker engine needs root; use sudo, or set DOCKER_HOST to an engine that you may use"
        until engine_answers "$socket" && ! has_interface "$(decoy_name "$engine_folder")"; do
            if ((SECONDS > deadline)) || flock --nonblock "$engine_folder/running" true; then
                tail -n 5 "$engine_folder/log" >&2
                die "the private Docker engine did not start; its log is $engine_folder/log"
            fi
            sleep 0.1
        done
    fi
    exec 7>&-
    export DOCKER_HOST=unix://$socket
}

# Gives up the lease, and waits for the engine to end unless somebody else still uses it.
engine_release() {
    [[ ${engine_folder:-} ]] || return 0
    flock --unlock 8
    lease_is_shared || flock --timeout 60 "$engine_folder/running" true ||
        die "the private Docker engine has not stopped; its log is $engine_folder/log"
}

# Only a user's lock bars an exclusive lock and yet admits a shared one.
lease_is_shared() {
    ! flock --nonblock --exclusive "$engine_folder/lease" true && flock --nonblock --shared "$engine_folder/lease" true
}

if [[ ${BASH_SOURCE[0]} == "$0" ]]; then
    (($# >= 2)) || die "usage: $0 FOLDER COMMAND..."
    if [[ $1 == --supervise ]]; then
        engine_supervise "$2" "$3"
    else
        trap engine_release EXIT
        engine_acquire "$1"
        "${@:2}" 8>&-
    fi
fi
