// lttng_driver CALLS: LTTng-UST tracepoints, in the session that lttng-session.sh sets up.
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "loop.h"
#include "lttng_provider.h"

int main(int argc, char **argv) {
    REQUIRE(argc == 2 && lttng_ust_tracepoint_enabled(peer, begin));
    struct moment start = now();
    for (long left = atol(argv[1]); left > 0; left--) {
        lttng_ust_tracepoint(peer, begin, left);
        lttng_ust_tracepoint(peer, end, 7);
    }
    report_loop(start);
}
