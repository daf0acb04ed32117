#!/usr/bin/env bash
# `make fuzz`: runs each fuzz target, or those that are named, and goes on past one that finds a fault.
#
#   fuzz/run.sh SECONDS [TARGET...]
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:?say for how many seconds each target is to run}
shift
work=$(realpath -m "${CARGO_TARGET_DIR:-target}/fuzz")
PATH=$PATH:$work/tools/bin
command -v cargo-fuzz >/dev/null || cargo install --locked --root "$work/tools" cargo-fuzz

# The parsers are safe Rust, so a sanitizer would only slow them down, and would need a nightly compiler.
options=(--fuzz-dir fuzz --target-dir "$work" --features targets --sanitizer none --codegen-units 16)
export CARGO_PROFILE_RELEASE_OPT_LEVEL=1 CARGO_PROFILE_RELEASE_STRIP=false
cargo fuzz build "${options[@]}"

targets=("$@")
((${#targets[@]})) || mapfile -t targets < <(cargo fuzz list --fuzz-dir fuzz)
status=0
for target in "${targets[@]}"; do
    mkdir -p "$work/corpus/$target"
    # `archives` syncs the files of each input.
    if TMPDIR=/dev/shm cargo fuzz run "${options[@]}" "$target" "$work/corpus/$target" "fuzz/seeds/$target" -- \
        -max_total_time="$seconds" -artifact_prefix="$work/$target-" >"$work/$target.log" 2>&1; then
        echo "$target: $(tail -n 1 "$work/$target.log")"
    else
        echo "$target: failed; see $work/$target.log"
        status=1
    fi
done
exit $status
