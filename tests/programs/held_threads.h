// Stops and restarts all threads of a child process but its main one, with ptrace.
#pragma once
#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "report.h"

enum { MOST_HELD = 64 };

static pid_t held[MOST_HELD];
static int held_count;

// Whether the stop interrupted a sleep. Anywhere else the thread may own a lock that others need.
static inline bool was_asleep(pid_t thread) {
    // The kernel's ERESTARTSYS to ERESTART_RESTARTBLOCK, and the word that waiters for a mutex expect.
    enum { FIRST_RESTART = 512, LAST_RESTART = 516, CONTENDED = 2 };
    struct user_regs_struct registers;
    REQUIRE(ptrace(PTRACE_GETREGS, thread, 0, &registers) == 0);
    long call = registers.orig_rax, error = -registers.rax;
    if (call < 0 || (call == SYS_futex && (uint32_t)registers.rdx == CONTENDED)) return false;
    return error == EINTR || (error >= FIRST_RESTART && error <= LAST_RESTART);
}

// A thread that never sleeps is in the end taken where it is.
static inline void hold_thread(pid_t thread) {
    if (ptrace(PTRACE_SEIZE, thread, 0, 0) != 0) return;
    for (int status, tries = 2000;; usleep(1000)) {
        ptrace(PTRACE_INTERRUPT, thread, 0, 0);
        if (waitpid(thread, &status, __WALL) != thread || !WIFSTOPPED(status)) return;
        if (was_asleep(thread) || --tries == 0) break;
        REQUIRE(ptrace(PTRACE_CONT, thread, 0, 0) == 0);
    }
    REQUIRE(held_count < MOST_HELD);
    held[held_count++] = thread;
}

static inline void hold_threads_of(pid_t child) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", child);
    DIR *threads = opendir(path);
    REQUIRE(threads);
    for (struct dirent *entry; (entry = readdir(threads));) {
        pid_t thread = atoi(entry->d_name);
        if (thread && thread != child) hold_thread(thread);
    }
    closedir(threads);
}

static inline void release_held_threads(void) {
    while (held_count) ptrace(PTRACE_DETACH, held[--held_count], 0, 0);
}
