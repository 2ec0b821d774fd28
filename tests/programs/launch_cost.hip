// launch_cost launch|graph: counts the allocations, system calls and instructions that launches, or
// the kernels of a graph, cost the launching thread in the steady state. `graph` needs HIP 7.2: 5.2 waits
// for the GPU during a replay.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <climits>
#include <string>

#include "allocations.h"
#include "settle.h"
#include "watched.h"

// Many kernels include the work that is due once in a hundred or so. Few keep single-stepping short.
constexpr int kMany = 256, kFew = 64, kWarmUp = 4 * kMany;
constexpr int kRepeats = 7, kSteppedRepeats = 3;

__global__ void empty() {}

static hipStream_t stream;
static long kernels_made;

static void launch(int count) {
    for (int i = 0; i < count; i++) empty<<<1, 1, 0, stream>>>();
    kernels_made += count;
}

// While one exists, the launching thread runs alone, so its path depends on no other's timing.
struct Alone {
    Alone() {
        hold_other_threads();
        // This one wakes the tracer's thread, if that has gone to sleep.
        launch(1);
    }

    ~Alone() {
        release_other_threads();
        CHECK(hipStreamSynchronize(stream));
        // For a tracer to recycle what the kernels held.
        usleep(20000);
    }
};

// The least, because the runtime and the tracer both have work that is due only now and then.
template <typename Count> static long least(int repeats, Count count) {
    long least = LONG_MAX;
    for (int i = 0; i < repeats; i++) least = std::min(least, count());
    return least;
}

template <typename Work> static long count_allocations(Work work) {
    return least(kRepeats, [&] {
        Alone alone;
        long before = allocations();
        work();
        return allocations() - before;
    });
}

template <typename Work> static long count_stops(int what, Work work) {
    watch(what);
    work();
    return stop_watching();
}

template <typename Work> static long count_system_calls(Work work) {
    long stops = least(kRepeats, [&] {
        Alone alone;
        return count_stops(SYSTEM_CALLS, work);
    });
    return (stops - count_stops(SYSTEM_CALLS, [] {})) / 2;
}

// `warm_up` must make the tracer read the clock, if `work` does.
template <typename Work, typename WarmUp> static long count_instructions(Work work, WarmUp warm_up) {
    return least(kSteppedRepeats, [&] {
        Alone alone;
        // After a sleep the tracer asks the system clock, and asks again while that is slow to
        // answer. This must be over before the count.
        for (int i = 0; i < 4; i++) warm_up();
        return count_stops(INSTRUCTIONS, work);
    });
}

static void report(long allocated, long system_calls, long instructions) {
    printf("cost kernels=%d allocations=%ld system_calls=%ld instructions_per_kernel=%ld made=%ld\n", kMany,
           allocated, system_calls, instructions, kernels_made);
}

static void measure_launches() {
    auto many = [] { launch(kMany); };
    long allocated = count_allocations(many), system_calls = count_system_calls(many);
    auto one = [] { launch(1); };
    long instructions = count_instructions(one, one);
    report(allocated, system_calls, instructions - count_stops(INSTRUCTIONS, [] {}));
}

class Graph {
    hipGraphExec_t executable;
    int kernels;

public:
    explicit Graph(int kernels) : kernels(kernels) {
        hipGraph_t graph;
        CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
        for (int i = 0; i < kernels; i++) empty<<<1, 1, 0, stream>>>();
        CHECK(hipStreamEndCapture(stream, &graph));
        CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    }

    void operator()() const {
        CHECK(hipGraphLaunch(executable, stream));
        kernels_made += kernels;
    }
};

// Differences between two sizes, which leave out what a replay costs whatever its size.
static void measure_graphs() {
    Graph one(1), few(kFew), twice_few(2 * kFew), many(kFew + kMany);
    // HIP makes new signals for its first two dozen replays.
    for (int i = 0; i < 32; i++) {
        Alone alone;
        few();
    }
    long allocated = count_allocations(many) - count_allocations(few);
    long system_calls = count_system_calls(many) - count_system_calls(few);
    long instructions = count_instructions(twice_few, one) - count_instructions(few, one);
    report(std::max(allocated, 0L), std::max(system_calls, 0L), instructions / kFew);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    fork_watched();
    count_tracers_allocations();
    CHECK(hipStreamCreate(&stream));
    launch(1);
    CHECK(hipStreamSynchronize(stream));
    {
        // No later backlog is as long, so nothing has to grow for it.
        Alone alone;
        launch(kWarmUp);
    }
    std::string(argv[1]) == "graph" ? measure_graphs() : measure_launches();
    settle(stream);
}
