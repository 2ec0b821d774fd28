#pragma once
#include <hip/hip_runtime.h>

#include <atomic>

#include "report.h"

// HIP 7.2, traced or not, corrupts its heap if a stream is destroyed (as all are at exit) while the
// completion thread still works through thousands of finished launches. Call this after the last
// synchronisation: that thread also runs callbacks, so it has caught up when one has run.
static inline void settle(hipStream_t stream) {
    static std::atomic<bool> caught_up;
    auto note = [](hipStream_t, hipError_t, void *) { caught_up = true; };
    CHECK(hipStreamAddCallback(stream, note, nullptr, 0));
    while (!caught_up) usleep(1000);
    usleep(100000);
}
