#!/bin/bash
# bench/cluster.sh: measures the reading subcommands on made-up jobs of up to 4,096 ranks, with 8 ranks
# on a host and 100 steps. Exits 1 if a target is missed.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../scripts/lib/common.sh"
# shellcheck source=bench/judge.sh
source "$PROJECT/bench/judge.sh"
cd "$PROJECT"

HOSTS=(80 320 512)
MEMORY_TARGET_MIB=128
# Of the time for each host, from the smallest job to the others.
GROWTH_TARGET=1.5
ROUNDS=5
BUILT=$(target_folder)/release

provide /usr/bin/time:time
cargo build --release --quiet --bin rocprof-rs --example job_traces
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for hosts in "${HOSTS[@]}"; do "$BUILT/examples/job_traces" "$work/$hosts" "$hosts" 8 100; done

for command in stats check analyze hang; do
    echo "$command"
    job=whole status=0
    [[ $command != hang ]] || job=hung status=1
    for ((round = 0; round < ROUNDS; round++)); do
        for hosts in "${HOSTS[@]}"; do
            STATUS=$status measure "$BUILT/rocprof-rs" $command "$work/$hosts/$job" >>"$work/$command-$hosts"
        done
    done
    smallest=$(least 2 "$work/$command-${HOSTS[0]}")
    for hosts in "${HOSTS[@]:1}"; do
        cpu=$(least 2 "$work/$command-$hosts")
        judge "$((8 * hosts)) ranks, peak MiB" "$(least 3 "$work/$command-$hosts")" '<' $MEMORY_TARGET_MIB
        judge "$((8 * hosts)) ranks, growth of a host's time" \
            "$(awk "BEGIN { print $cpu / $hosts / ($smallest / ${HOSTS[0]}) }")" '<=' $GROWTH_TARGET \
            "$cpu s of CPU, against $smallest s for ${HOSTS[0]} hosts"
    done
done
finish
