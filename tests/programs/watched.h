// Runs a program's work in a child, whose main thread the parent watches with ptrace: it counts the
// system calls or the instructions between `watch` and `stop_watching`.
#pragma once
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "held_threads.h"
#include "report.h"

// The child raises these, and the parent swallows them.
enum { SYSTEM_CALLS = SIGUSR1, INSTRUCTIONS = SIGUSR2, NOTHING = SIGURG, HOLD = SIGWINCH, RELEASE = SIGIO };
enum { SET_BREAKPOINT = SIGPWR };

static volatile struct watch_state {
    long stops, passes;
    uintptr_t breakpoint;
    uint64_t tsc_at_start;
    bool skipping;
} *watch_state;
static __thread bool is_watched;

// If set, the parent calls it after each instruction, while the thread stands still.
static void (*after_instruction)(pid_t child);

// Zeroed memory that both sides see, if it is made before `fork_watched`.
static inline void *shared_memory(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

static inline void tell_parent(int what) {
    if (!is_watched) REQUIRE(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
    is_watched = true;
    raise(what);
}

// Stepping slows one thread ten thousand times. Others would meanwhile do what they never get to do
// in a real run, such as to give up waiting for it.
static inline void hold_other_threads(void) { tell_parent(HOLD); }
static inline void release_other_threads(void) { tell_parent(RELEASE); }

static inline void watch(int what) {
    watch_state->tsc_at_start = __builtin_ia32_rdtsc();
    watch_state->stops = 0;
    tell_parent(what);
}

// From now on, `passes` counts how often the thread comes to this instruction outside a watch.
static inline void count_passes(uintptr_t instruction) {
    watch_state->breakpoint = instruction;
    tell_parent(SET_BREAKPOINT);
}

// In the debug registers, which only this thread has.
static inline void set_breakpoint(pid_t child) {
    REQUIRE(ptrace(PTRACE_POKEUSER, child, offsetof(struct user, u_debugreg[0]), watch_state->breakpoint) == 0);
    REQUIRE(ptrace(PTRACE_POKEUSER, child, offsetof(struct user, u_debugreg[7]), 1) == 0);
}

static inline void skip_instructions(bool skip) {
    if (is_watched) watch_state->skipping = skip;
}

// The count includes a constant for `raise`. A system call counts twice: at its entry and its exit.
static inline long stop_watching(void) {
    tell_parent(NOTHING);
    return watch_state->stops;
}

// A stepped call takes milliseconds, and a tracer would read the system clock anew for each. So the
// TSC stands still: the parent performs `rdtsc` in the child's place.
static inline void freeze_tsc(pid_t child) {
    enum { RDTSC = 0x310f };
    struct user_regs_struct registers;
    REQUIRE(ptrace(PTRACE_GETREGS, child, 0, &registers) == 0);
    if ((ptrace(PTRACE_PEEKTEXT, child, registers.rip, 0) & 0xffff) != RDTSC) return;
    registers.rax = (uint32_t)watch_state->tsc_at_start;
    registers.rdx = watch_state->tsc_at_start >> 32;
    registers.rip += 2;
    watch_state->stops++;
    REQUIRE(ptrace(PTRACE_SETREGS, child, 0, &registers) == 0);
}

static inline int watch_until_exit(pid_t child) {
    int status;
    __typeof__(PTRACE_CONT) resume = PTRACE_CONT;
    // Any thread's: a child that ends is reported only after the threads that are held.
    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) != child || WIFSTOPPED(status);) {
        REQUIRE(thread > 0);
        if (thread != child) continue;
        long passed_on = 0;
        switch (WSTOPSIG(status)) {
        case SIGTRAP:
            if (resume == PTRACE_CONT) watch_state->passes++;
            else watch_state->stops += resume == PTRACE_SYSCALL || !watch_state->skipping;
            break;
        case SET_BREAKPOINT: set_breakpoint(child); break;
        case SYSTEM_CALLS: resume = PTRACE_SYSCALL; break;
        case INSTRUCTIONS: resume = PTRACE_SINGLESTEP; break;
        case NOTHING: resume = PTRACE_CONT; break;
        case HOLD: hold_threads_of(child); break;
        case RELEASE: release_held_threads(); break;
        default: passed_on = WSTOPSIG(status);
        }
        if (resume == PTRACE_SINGLESTEP) {
            if (after_instruction) after_instruction(child);
            freeze_tsc(child);
        }
        REQUIRE(ptrace(resume, child, 0, passed_on) == 0);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

// Returns in the child only. The parent exits with the child's status.
static inline void fork_watched(void) {
    watch_state = (struct watch_state *)shared_memory(sizeof *watch_state);
    // The two take turns, which is faster on one core.
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    REQUIRE(sched_setaffinity(0, sizeof core, &core) == 0);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child) exit(watch_until_exit(child));
}
