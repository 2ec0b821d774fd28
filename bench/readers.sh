#!/bin/bash
# bench/readers.sh [MILLIONS...]: records traces of that many million events (20 and 200 by default)
# and measures the reading subcommands on them. Exits 1 if a target is missed.
# A trace takes about 16 MB of $TMPDIR for each million events, and the first one's database 140 MB more.
set -euo pipefail
# shellcheck source=scripts/lib/common.sh
source "$(dirname "$0")/../scripts/lib/common.sh"
# shellcheck source=bench/judge.sh
source "$PROJECT/bench/judge.sh"
cd "$PROJECT"

SPEED_TARGET=15
ANALYZE_TARGET=3
PERFETTO_TARGET_NS=250
TABLES_TARGET_MILLIONS=2
DATABASE_TARGET_THOUSANDS=200
MEMORY_TARGET_MIB=128
REPORT_TARGET_BYTES=5000000
ROUNDS=5
ROCPROF=$(target_folder)/release/rocprof-rs

# record STEPS
record() {
    rm -rf "$work/out"
    "$ROCPROF" --virtual-gpu --virtual-kernel-time 1us -d "$work/out" "$work/readers" "$1" 2>"$work/log" ||
        die "recording failed: $(<"$work/log")"
}

count_events() {
    babeltrace2 "$work/out/CTF_trace" -c sink.utils.counter -p step=+0 | awk '/Event message/ { print $1 }'
}

# The best of alternating rounds, with the trace in the page cache.
speed() {
    local round theirs ours analyze column kind=([1]=wall [2]=CPU)
    : >"$work/theirs"
    : >"$work/ours"
    : >"$work/analyze"
    for ((round = 0; round < ROUNDS; round++)); do
        measure babeltrace2 -o dummy "$work/out/CTF_trace" >>"$work/theirs"
        measure "$ROCPROF" stats "$work/out" >>"$work/ours"
        measure "$ROCPROF" analyze "$work/out" >>"$work/analyze"
    done
    for column in 1 2; do
        theirs=$(least $column "$work/theirs")
        ours=$(least $column "$work/ours")
        analyze=$(least $column "$work/analyze")
        judge "babeltrace2 / stats, ${kind[column]} time" "$(awk "BEGIN { print $theirs / $ours }")" \
            '>=' $SPEED_TARGET "$theirs s / $ours s"
        judge "analyze / stats, ${kind[column]} time" "$(awk "BEGIN { print $analyze / $ours }")" \
            '<=' $ANALYZE_TARGET "$analyze s / $ours s"
    done
}

# memory LABEL ARGUMENT...
memory() {
    local figures wall cpu peak
    figures=$(measure "$ROCPROF" "${@:2}")
    read -r wall cpu peak <<<"$figures"
    judge "$1, peak MiB" "$peak" '<' $MEMORY_TARGET_MIB "$wall s, and $cpu s of CPU"
}

# export_speed EVENTS: in wall time, the best of several rounds.
export_speed() {
    local round rows perfetto tables wall peak
    : >"$work/perfetto"
    : >"$work/parquet"
    for ((round = 0; round < ROUNDS; round++)); do
        measure "$ROCPROF" export "$work/out" --format perfetto -o /dev/null >>"$work/perfetto"
        measure "$ROCPROF" export "$work/out" --format parquet -o "$work/tables" >>"$work/parquet"
    done
    # The tables have a row for each thing that stats counts. A name can hold commas.
    rows=$("$ROCPROF" stats "$work/out" --format csv 2>/dev/null | awk -F '",' '{ sum += $2 } END { print sum }')
    perfetto=$(least 1 "$work/perfetto")
    tables=$(least 1 "$work/parquet")
    judge "perfetto, ns for each event" "$(awk "BEGIN { print $perfetto * 1e9 / $1 }")" \
        '<=' $PERFETTO_TARGET_NS "$perfetto s"
    judge "parquet, million rows a second" "$(awk "BEGIN { print $rows / $tables / 1e6 }")" \
        '>=' $TABLES_TARGET_MILLIONS "$rows rows in $tables s"
    # Once, since it is slow. The rows of the events and arguments of those things are not counted.
    read -r wall _ peak < <(measure "$ROCPROF" export "$work/out" -o "$work/out.db")
    judge "rocpd, thousand rows a second" "$(awk "BEGIN { print $rows / $wall / 1e3 }")" \
        '>=' $DATABASE_TARGET_THOUSANDS "$(du -m "$work/out.db" | cut -f 1) MiB in $wall s"
    judge "export --format rocpd, peak MiB" "$peak" '<' $MEMORY_TARGET_MIB
    rm "$work/out.db"
}

(($#)) || set -- 20 200
for millions in "$@"; do [[ $millions =~ ^[1-9][0-9]*$ ]] || die "usage: bench/readers.sh [MILLIONS...]"; done
provide "$NEED_HIPCC" babeltrace2:babeltrace2 /usr/bin/time:time
cargo build --release --quiet
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
hipcc --offload-arch=gfx90a -std=c++17 -O1 bench/readers.hip -o "$work/readers"

# The runtime decides how many events a step makes.
record 100
events=$(count_events)
record 600
per_step=$((($(count_events) - events) / 500))

for millions in "$@"; do
    record $((millions * 1000000 / per_step))
    "$ROCPROF" check "$work/out" >"$work/log" || die "the trace is not whole: $(<"$work/log")"
    echo "About $millions million events, $(du -sm "$work/out" | cut -f 1) MiB"
    if [[ $millions == "$1" ]]; then
        events=$(count_events)
        echo "  babeltrace2 counts $events events"
        speed
        export_speed "$events"
    fi
    memory stats stats "$work/out"
    memory "stats --by range" stats "$work/out" --by range
    memory "stats --format json" stats "$work/out" --format json
    memory analyze analyze "$work/out"
    memory diff diff "$work/out" "$work/out"
    for format in perfetto json csv; do
        memory "export --format $format" export "$work/out" --format $format -o /dev/null
    done
    memory "export --format parquet" export "$work/out" --format parquet -o "$work/tables"
    memory report report "$work/out" -o "$work/report.html"
    judge "report, bytes" "$(wc -c <"$work/report.html")" '<' $REPORT_TARGET_BYTES
done
finish
