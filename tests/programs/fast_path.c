// fast_path hsa|hip|control: counts the allocations, system calls and instructions of N and of 2N
// calls, and prints the differences. A child makes the calls, and the parent watches it with ptrace.
// Flags: -lamdhip64 -lhsa-runtime64
#include <hsa/hsa.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>
#include <x86intrin.h>

#define REQUIRE(condition)                                          \
    do {                                                            \
        if (!(condition)) {                                         \
            fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
            exit(1);                                                \
        }                                                           \
    } while (0)

// Many calls fill several buffers. Few keep single-stepping short.
enum { MANY = 10000, FEW = 2, WARM_UP = 2000, REPEATS = 5 };
// The child raises these, and the parent swallows them.
enum { COUNT_SYSTEM_CALLS = SIGUSR1, COUNT_INSTRUCTIONS = SIGUSR2, STOP_COUNTING = SIGURG };

int hipGetDevice(int *device);
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);

static __thread volatile long allocations;
static volatile struct {
    long stops;
    uint64_t tsc_at_start;
} *shared;
static void (*call)(void);
static long calls_made;
static hsa_signal_t handle;

void *malloc(size_t size) { return allocations++, __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return allocations++, __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return allocations++, __libc_realloc(old, size); }
void *aligned_alloc(size_t align, size_t size) { return allocations++, __libc_memalign(align, size); }
int posix_memalign(void **out, size_t align, size_t size) { return !(*out = aligned_alloc(align, size)); }

static void call_hsa(void) { REQUIRE(hsa_signal_load_relaxed(handle) == 7); }

static void call_hip(void) {
    int device;
    REQUIRE(hipGetDevice(&device) == 0);
}

// Shows that the counters count. The allocation is made inside a library, as the tracer's would be.
static void call_control(void) {
    char *volatile copy = strdup(getppid() > 1 ? "child" : "orphan");
    free(copy);
}

static long count_allocations(long calls) {
    long before = allocations;
    for (long i = 0; i < calls; i++) call();
    calls_made += calls;
    return allocations - before;
}

static long count_stops(int what, long calls) {
    count_allocations(WARM_UP);
    shared->tsc_at_start = __rdtsc();
    shared->stops = 0;
    raise(what);
    count_allocations(calls);
    raise(STOP_COUNTING);
    return shared->stops;
}

// The least, because work that is due now and then, such as starting a packet, would weigh too
// much in so few calls.
static long count_instructions(long calls) {
    long least = count_stops(COUNT_INSTRUCTIONS, calls);
    for (int i = 1; i < REPEATS; i++) {
        long count = count_stops(COUNT_INSTRUCTIONS, calls);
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

    REQUIRE(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
    long entries_and_exits = -count_stops(COUNT_SYSTEM_CALLS, many);
    entries_and_exits += count_stops(COUNT_SYSTEM_CALLS, 2 * many);
    long instructions = -count_instructions(FEW);
    instructions += count_instructions(2 * FEW);
    printf("cost calls=%ld allocations=%ld system_calls=%ld instructions_per_call=%ld made=%ld\n", many,
           labs(allocated), labs(entries_and_exits) / 2, instructions / FEW, calls_made);
}

// A stepped call takes milliseconds, and a tracer would read the system clock anew for each. So the
// TSC stands still: the parent performs `rdtsc` in the child's place.
static void freeze_tsc(pid_t child) {
    enum { RDTSC = 0x310f };
    struct user_regs_struct registers;
    REQUIRE(ptrace(PTRACE_GETREGS, child, 0, &registers) == 0);
    if ((ptrace(PTRACE_PEEKTEXT, child, registers.rip, 0) & 0xffff) != RDTSC) return;
    registers.rax = (uint32_t)shared->tsc_at_start;
    registers.rdx = shared->tsc_at_start >> 32;
    registers.rip += 2;
    shared->stops++;
    REQUIRE(ptrace(PTRACE_SETREGS, child, 0, &registers) == 0);
}

static int watch(pid_t child) {
    int status, resume = PTRACE_CONT;
    while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
        long passed_on = 0;
        switch (WSTOPSIG(status)) {
        case SIGTRAP: shared->stops++; break;
        case COUNT_SYSTEM_CALLS: resume = PTRACE_SYSCALL; break;
        case COUNT_INSTRUCTIONS: resume = PTRACE_SINGLESTEP; break;
        case STOP_COUNTING: resume = PTRACE_CONT; break;
        default: passed_on = WSTOPSIG(status);
        }
        if (resume == PTRACE_SINGLESTEP) freeze_tsc(child);
        REQUIRE(ptrace(resume, child, 0, passed_on) == 0);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

int main(int argc, char **argv) {
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(argc == 2 && shared != MAP_FAILED);
    // The two take turns, which is faster on one core.
    cpu_set_t core = {0};
    CPU_SET(sched_getcpu(), &core);
    REQUIRE(sched_setaffinity(0, sizeof core, &core) == 0);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child) return watch(child);
    measure(argv[1]);
}
