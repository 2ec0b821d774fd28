// ROCTx as the tracer exports it. A program that includes this needs the flags
// -fPIC -Wl,-z,dynamic-undefined-weak, and makes no ROCTx call when it runs untraced.
#pragma once
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
__attribute__((weak)) void roctxMarkA(const char *), roctxRangeStop(uint64_t);
__attribute__((weak)) int roctxRangePushA(const char *), roctxRangePop(void);
__attribute__((weak)) int roctxNameOsThread(const char *);
__attribute__((weak)) uint64_t roctxRangeStartA(const char *);
#ifdef __cplusplus
}
#endif

enum { EVENTS_OF_EACH_KIND = 5 };

static inline void mark(const char *text) {
    if (roctxMarkA) roctxMarkA(text);
}

static inline void one_of_each_kind(const char *text) {
    if (!roctxMarkA) return;
    roctxRangePushA(text);
    uint64_t range = roctxRangeStartA(text);
    roctxMarkA(text);
    roctxRangeStop(range);
    roctxRangePop();
}
