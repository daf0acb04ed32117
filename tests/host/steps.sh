#!/usr/bin/env bash
# The steps of `make test-host`, which root takes in the guest. A step that fails does not stop the others.
#
# In the guest's shell: `source /mnt/steps.sh`, then `step NAME`.

before_reboot=(host old_release upgrade doctor preview moved_tag connection memory_limit pid_limit postgres publish
    backup short_memory)
after_reboot=(reboot purge fresh_install podman rootless)
results=/root/results
settings=/etc/redstone/redstone.toml

step() {
    local began=$SECONDS status
    # Not in a condition, where `set -e` would be ignored.
    (set -euo pipefail && shopt -s inherit_errexit && "try_$1") &>"/root/$1.log" </dev/null
    status=$?
    printf '%-6s %-14s %4d s\n' "$( ((status == 0)) && echo ok || echo FAILED)" "$1" $((SECONDS - began)) | tee -a $results
    ((status != 0)) || return 0
    { grep -v ^Downloaded "/root/$1.log" | tail -n 25 && journalctl -q -n 15 _UID=2000 + SYSLOG_IDENTIFIER=redstone{,-supervisor}; } | cut -c1-400 | sed 's/^/    /'
}

# says TEXT COMMAND... passes if the command prints TEXT, whatever its status.
says() {
    local said
    said=$("${@:2}" 2>&1) || true
    [[ $said == *"$1"* ]] || { echo "expected \"$1\" of ${*:2}, and got: $said" && return 1; }
}

eventually() {
    local deadline=$((SECONDS + 180))
    until "$@"; do ((SECONDS < deadline)) && sleep 2 || return 1; done
}

is_ready() { says '"ready": true' redstone --json status; }
url_of() { redstone --json "$@" | jq -er '.url // error'; }
post() { curl -sS --max-time 300 --data-binary "$2" "$1"; }
in_app() { post "$(url_of preview app)" "$1"; }

# new_project NAME FILE MANIFEST takes FILE's text from standard input.
new_project() {
    mkdir -p "/root/$1"
    cat >"/root/$1/$2"
    echo "$3" >"/root/$1/package.json"
    redstone import "/root/$1"
}

# It answers with the value of the script that is posted to it.
new_app() {
    new_project app index.js '{"main": "index.js", "dependencies": {"greeting": "1"}}' <<'END'
const fs = require("node:fs");
require("node:http").createServer(async (request, response) => {
  try {
    response.end(String(await eval((await request.toArray()).join(""))));
  } catch (error) {
    response.end(`${error} ${error.cause}`);
  }
}).listen(process.env.PORT);
END
}

start_servers() {
    cp -rs /mnt/served /run/
    echo 'ada:{PLAIN}secret' >/run/served/users
    nginx -c /mnt/nginx.conf
}

install_package() {
    install -d -m 700 /etc/redstone
    cp /mnt/redstone.toml /mnt/authority.pem /etc/redstone/
    dpkg --install "$1"
    eventually is_ready
    says 'image = "127.0.0.1:5000/node@sha256:' cat $settings
}

# restart_engine SETTINGS
restart_engine() {
    echo "$1" >/etc/docker/daemon.json
    systemctl restart docker
}

# Docker 29 keeps its images in containerd by default, which Debian's does if asked.
try_host() {
    restart_engine '{"features": {"containerd-snapshotter": true}}'
    local facts
    facts=$(docker info --format '{{.ServerVersion}}, cgroup v{{.CgroupVersion}} by {{.CgroupDriver}}, {{.DriverStatus}} {{.SecurityOptions}}')
    echo "Debian $(cat /etc/debian_version), Linux $(uname -r), Docker $facts" >/root/facts
    for fact in 'cgroup v2 by systemd' io.containerd.snapshotter name=apparmor; do says "$fact" cat /root/facts; done
}

try_old_release() {
    install_package /mnt/old.deb
    new_app
    redstone snapshot app before-the-upgrade
    says hello in_app 'require("greeting")'
}

try_upgrade() {
    dpkg --install /mnt/new.deb
    eventually is_ready
    says brokerd redstone status
    says before-the-upgrade redstone history app
    redstone cat app index.js | cmp - /root/app/index.js

    sed -i '/^image_name/a postgres_image_name = "127.0.0.1:5000/private/postgres"' $settings
    printf '[connections]\nprivate = { "api.test:8443" = ["127.0.0.1"] }\n' >>$settings
    systemctl reload redstone
}

try_doctor() {
    redstone doctor | tee /root/doctor
    says 'the kernel caps' cat /root/doctor
}

try_preview() {
    says 'hello redstone' in_app 'require("greeting") + " " + require("node:os").userInfo().username'
    in_app 'fs.writeFileSync(process.env.DATA_DIR + "/note", "kept")'
    echo 'module.exports = "edited";' | redstone put app edit.js
    eventually says edited in_app 'require("./edit.js")'
}

# As when the operator pulls the same name for other work.
try_moved_tag() {
    ln -sf moved /run/served/v2/node/manifests/24
    docker pull 127.0.0.1:5000/node:24
    says later docker image inspect 127.0.0.1:5000/node:24
    docker image prune --force
    redstone stop app
    says kept in_app 'fs.readFileSync(process.env.DATA_DIR + "/note")'
}

try_connection() {
    local call='fetch("https://api.test:8443/hello", { headers: { authorization: "Bearer " + process.env.KEY } })
        .then((answer) => answer.text())'
    says ENOTFOUND in_app "$call"
    printf the-real-key-0123456789 | redstone secret set app KEY --host api.test:8443
    eventually says welcome in_app "$call"
    says false in_app 'process.env.KEY.includes("real-key")'
}

try_memory_limit() {
    new_project glutton index.js '{"main": "index.js"}' \
        <<<'const all = Array.from({ length: 64 }, () => Buffer.alloc(16 << 20, 1));'
    says 'since the sandbox reached its memory limit' redstone preview glutton
    redstone rm glutton
}

try_pid_limit() {
    new_project crowd index.js '{"main": "index.js"}' \
        <<<'require("node:child_process").execSync("sleep 60 & ".repeat(96), { stdio: "inherit" });'
    says 'since the sandbox reached its limit on processes' redstone preview crowd
    redstone rm crowd
}

# Its image is private and has no tag, and the unit that pulls it sees no home.
try_postgres() {
    new_project notes server.mjs '{"main": "server.mjs"}' </mnt/sql-server.mjs
    says 'docker login' redstone db add notes
    echo secret | docker login --username ada --password-stdin 127.0.0.1:5000
    redstone db add notes
    says '[["draft"]]' post "$(url_of preview notes)" "CREATE TABLE notes AS SELECT 'draft' AS text; TABLE notes"
    says draft redstone db query notes 'TABLE notes'
}

try_publish() {
    url_of publish notes --access public --copy-data >/root/published
    says '[["draft"],["live"]]' post "$(cat /root/published)" "INSERT INTO notes VALUES ('live'); TABLE notes"
}

try_backup() {
    printf '[backup]\ndir = "/var/backups/redstone"\n' >>$settings
    systemctl restart redstone
    eventually says '"state": "ok"' redstone --json backups
}

# The kernel drops its caches when memory is short, and Redstone must still see how short it is.
try_short_memory() {
    echo 2 >/proc/sys/vm/drop_caches
    sed -i '/^warm_pool/a memory_reserve_mb = 65536' $settings
    systemctl reload redstone
    echo 2 >/proc/sys/vm/drop_caches
    redstone preview app
    redstone preview notes
    eventually says 'memory is short' journalctl -u redstone
    sed -i '/^memory_reserve_mb/d' $settings
}

try_reboot() {
    eventually is_ready
    says '[["draft"],["live"]]' post "$(cat /root/published)" 'TABLE notes'
    says kept in_app 'fs.readFileSync(process.env.DATA_DIR + "/note")'
}

try_purge() {
    dpkg --purge redstone
    says 'left: .' echo "left: $(docker ps --all --quiet && docker volume ls --quiet && losetup --noheadings)."
}

# With Debian's own kind of image store.
try_fresh_install() {
    restart_engine '{}'
    says overlay2 docker info
    install_package /mnt/new.deb
    try_doctor
}

try_podman() {
    systemctl start podman.socket
    says 'the engine is Podman' env REDSTONE_HOME=/root/other DOCKER_HOST=unix:///run/podman/podman.sock redstone setup
}

as_ada() { runuser -u ada -- env XDG_RUNTIME_DIR=/run/user/2000 REDSTONE_HOME=/home/ada/redstone "$@"; }

try_rootless() {
    useradd --create-home --uid 2000 ada
    cd /home/ada
    systemctl start user@2000
    as_ada systemd-run --user --property=Delegate=yes --setenv=PATH \
        /usr/share/docker.io/contrib/dockerd-rootless.sh --bridge=none --iptables=false
    as_ada docker context create rootless --docker host=unix:///run/user/2000/docker.sock
    as_ada docker context use rootless
    eventually says 'name=rootless' as_ada docker info --format '{{.SecurityOptions}}'
    # It has a loopback of its own.
    nsenter --net --target "$(cat /run/user/2000/docker.pid)" nginx -c /mnt/nginx.conf

    install -d -m 700 -o ada redstone
    sed 's|/etc/redstone/|/mnt/|' /mnt/redstone.toml | as_ada tee redstone/redstone.toml
    as_ada redstone setup
    says 'docker_socket = "/run/user/2000/docker.sock"' cat redstone/redstone.toml
    as_ada systemd-run --user --setenv=REDSTONE_{HOME,API_PORT=0,PREVIEW_PORT=0} redstone up
    eventually says '"ready": true' as_ada redstone --json status
    as_ada redstone doctor
    install -D -t app /root/app/*
    as_ada redstone import app
    local url
    url=$(as_ada redstone --json preview app | jq -er '.url // error')
    says hello post "$url" 'fs.writeFileSync(process.env.DATA_DIR + "/note", ""); require("greeting")'
}

case ${1:-} in
shell)
    start_servers
    exec bash -i
    ;;
steps)
    start_servers
    if [[ ! -e $results ]]; then
        for name in "${before_reboot[@]}"; do step "$name"; done
        exec systemctl reboot
    fi
    for name in "${after_reboot[@]}"; do step "$name"; done
    cat /root/facts
    # A crash of the guest would have skipped some.
    passed=$(grep -c ^ok $results) all=$((${#before_reboot[@]} + ${#after_reboot[@]}))
    if ((passed == all)); then echo "Every step passed."; else echo "Only $passed of $all steps passed."; fi
    exec systemctl poweroff --force
    ;;
esac
