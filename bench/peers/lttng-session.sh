#!/bin/bash
# lttng-session.sh COMMAND...: traces it into ./trace, blocking so that no event is discarded, then
# prints the CPU time of the consumer daemon.
set -euo pipefail

# A mount namespace keeps our daemon's sockets apart from those of the system's.
if [[ ${1-} != --in-namespace ]]; then
    namespaces=(--mount)
    ((EUID == 0)) || namespaces+=(--map-root-user)
    exec unshare "${namespaces[@]}" "$0" --in-namespace "$@"
fi
shift
mount -t tmpfs none /run
mount -t tmpfs none /dev/shm
export LTTNG_HOME=/run/home LTTNG_UST_ALLOW_BLOCKING=1 LTTNG_UST_REGISTER_TIMEOUT=60000
mkdir "$LTTNG_HOME"

lttng-sessiond --no-kernel --quiet &
daemon=$!
trap 'kill "$daemon"; wait "$daemon" || true' EXIT
control() { lttng --no-sessiond "$@" >/dev/null; }

consumer_cpu_ns() {
    local consumer
    consumer=$(pgrep --parent "$daemon" lttng-consumerd)
    awk '{ sum += $1 } END { printf "%.0f", sum }' /proc/"$consumer"/task/*/schedstat
}

for _ in {1..600}; do
    if control list 2>/dev/null; then break; fi
    sleep 0.05
done
control create peer --output="$PWD/trace"
control enable-channel -u --blocking-timeout=inf --subbuf-size=1M --num-subbuf=4 channel
control enable-event -u -c channel 'peer:*'
control start
before=$(consumer_cpu_ns)
"$@"
control stop
after=$(consumer_cpu_ns)
echo "daemon daemon_cpu=$((after - before))"
control destroy
