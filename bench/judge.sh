# shellcheck shell=bash
# Measures commands, and compares figures with their targets. The caller sets $work to a scratch folder.

work=
missed=0

# measure COMMAND...: prints its wall seconds, CPU seconds and peak MiB. It must exit with $STATUS, or 0.
measure() {
    local TIMEFORMAT='%R %U %S' times status=0
    times=$({ time /usr/bin/time --quiet -o "$work/peak" -f %M "$@" >/dev/null 2>"$work/log"; } 2>&1) || status=$?
    ((status == ${STATUS:-0})) || die "$* failed: $(<"$work/log")"
    awk '{ print $1, $2 + $3, $4 / 1024 }' <<<"$times $(<"$work/peak")"
}

# judge LABEL VALUE COMPARISON TARGET [NOTE]
judge() {
    local verdict=met
    awk "BEGIN { exit !($2 $3 $4) }" || verdict=MISSED missed=1
    printf '  %-38s %10.1f  target %-2s %-8s %-6s %s\n' "$1" "$2" "$3" "$4" "$verdict" "${5-}"
}

# least COLUMN FILE
least() {
    cut -d ' ' -f "$1" "$2" | sort -g | sed -n 1p
}

finish() { exit $missed; }
