// fast_path hsa|hip|control: counts the allocations, system calls and instructions of N and of 2N
// calls, and prints the differences.
// Flags: -lamdhip64 -lhsa-runtime64
#include <hsa/hsa.h>
#include <string.h>

#include "allocations.h"
#include "watched.h"

// Many calls fill several buffers. Few keep single-stepping short.
enum { MANY = 10000, FEW = 2, WARM_UP = 2000, REPEATS = 5 };

int hipGetDevice(int *device);

static void (*call)(void);
static long calls_made;
static hsa_signal_t handle;

static void call_hsa(void) { REQUIRE(hsa_signal_load_relaxed(handle) == 7); }

static void call_hip(void) {
    int device;
    REQUIRE(hipGetDevice(&device) == 0);
}

// Shows that the counters count, also inside a library.
static void call_control(void) {
    char *volatile copy = strdup(getppid() > 1 ? "child" : "orphan");
    free(copy);
}

static long count_allocations(long calls) {
    long before = allocations();
    for (long i = 0; i < calls; i++) call();
    calls_made += calls;
    return allocations() - before;
}

static long count_stops(int what, long calls) {
    count_allocations(WARM_UP);
    watch(what);
    count_allocations(calls);
    return stop_watching();
}

// The least, because work that is due now and then, such as starting a packet, would weigh too
// much in so few calls.
static long count_instructions(long calls) {
    long least = count_stops(INSTRUCTIONS, calls);
    for (int i = 1; i < REPEATS; i++) {
        long count = count_stops(INSTRUCTIONS, calls);
        if (count < least) least = count;
    }
    return least;
}

static void measure(const char *api) {
    call = !strcmp(api, "hsa") ? call_hsa : !strcmp(api, "hip") ? call_hip : call_control;
    if (call == call_hsa) REQUIRE(hsa_init() == 0 && hsa_signal_create(7, 0, NULL, &handle) == 0);
    // Each system call of the control stops it twice, which is slow on a busy machine.
    long many = call == call_control ? 100 : MANY;
    count_allocations(WARM_UP);
    long allocated = -count_allocations(many);
    allocated += count_allocations(2 * many);

    long entries_and_exits = -count_stops(SYSTEM_CALLS, many);
    entries_and_exits += count_stops(SYSTEM_CALLS, 2 * many);
    long instructions = -count_instructions(FEW);
    instructions += count_instructions(2 * FEW);
    printf("cost calls=%ld allocations=%ld system_calls=%ld instructions_per_call=%ld made=%ld\n", many,
           labs(allocated), labs(entries_and_exits) / 2, instructions / FEW, calls_made);
    printf("tracer allocations=%ld\n", watch_state->passes);
}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    fork_watched();
    count_tracers_allocations();
    measure(argv[1]);
}
