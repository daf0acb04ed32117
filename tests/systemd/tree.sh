#!/usr/bin/env bash
# Makes a tar of a minimal system with systemd, of this host's release and from this host's mirror.
#
#   tests/systemd/tree.sh FILE.tar
set -euo pipefail
# shellcheck source=/dev/null
release=$(source /etc/os-release && echo "$VERSION_CODENAME")
# shellcheck disable=SC2016 # apt expands it.
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" | sed -n 1p)
options=$(mktemp)
trap 'rm -f "$options" "$1.new"' EXIT
# Such as a proxy.
apt-config dump --no-empty Acquire | grep -E '^Acquire::(https?|Check)' >"$options" || true
mmdebstrap --quiet --variant=essential --include=systemd,ca-certificates,e2fsprogs --format=tar \
    --aptopt="$options" --dpkgopt=force-unsafe-io "$release" "$1.new" "$mirror"
mv "$1.new" "$1"
