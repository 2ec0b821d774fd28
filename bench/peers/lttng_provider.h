// The events that rocprof-rs writes for hsa_signal_load_relaxed, as LTTng-UST tracepoints.
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER peer
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "./lttng_provider.h"

#if !defined(LTTNG_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define LTTNG_PROVIDER_H
#include <lttng/tracepoint.h>
#include <stdint.h>

LTTNG_UST_TRACEPOINT_EVENT(peer, begin, LTTNG_UST_TP_ARGS(uint64_t, signal),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, signal, signal)))

LTTNG_UST_TRACEPOINT_EVENT(peer, end, LTTNG_UST_TP_ARGS(uint64_t, retval),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, retval, retval)))
#endif
#include <lttng/tracepoint-event.h>
