// collector KERNELS: counts the instructions that the tracer's collector thread executes for so many
// kernels and for twice as many, and prints the difference. A child launches, and the parent
// single-steps that thread: a virtual machine has no counter of instructions.
#include <dirent.h>
#include <hip/hip_runtime.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <cstddef>
#include <fstream>
#include <string>

#include "loop.h"

#define CHECK(call) REQUIRE((call) == hipSuccess)

// Longer than the collector stays awake without work.
constexpr int kQuietUs = 250000;

extern "C" __global__ void empty_kernel() {}

static volatile struct Shared {
    pid_t collector;
    bool attached;
    long instructions;
} *shared;

static std::string about_thread(pid_t thread, const char *file) {
    std::string line;
    std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/" + file), line);
    return line;
}

static pid_t find_collector() {
    DIR *threads = opendir("/proc/self/task");
    pid_t found = 0;
    while (dirent *entry = readdir(threads))
        if (about_thread(atoi(entry->d_name), "comm") == "rocprof-gpu") found = atoi(entry->d_name);
    closedir(threads);
    REQUIRE(found);
    return found;
}

static bool is_asleep(pid_t thread) { return about_thread(thread, "stat").find(") S ") != std::string::npos; }

// A thread that returns from a wait harvests too. So the wait comes after the collector has done all.
static long instructions_for(long kernels) {
    long before = shared->instructions, seen;
    for (long i = 0; i < kernels; i++) empty_kernel<<<1, 1>>>();
    do {
        seen = shared->instructions;
        usleep(kQuietUs);
    } while (!is_asleep(find_collector()) || seen != shared->instructions);
    CHECK(hipDeviceSynchronize());
    usleep(kQuietUs);
    return seen - before;
}

static void measure(long kernels) {
    // If the parent cannot attach, nobody would end the wait for it.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // The collector's buffers grow to their size unobserved.
    instructions_for(2 * kernels);
    shared->collector = find_collector();
    while (!shared->attached) usleep(1000);
    moment start = now();
    long once = instructions_for(kernels), twice = instructions_for(2 * kernels);
    REQUIRE(twice > once);
    report_loop(start);
    printf("loop collector_instructions=%ld\n", twice - once);
}

static void attach(pid_t thread) {
    // The two take turns, which is faster on one core.
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    REQUIRE(sched_setaffinity(0, sizeof core, &core) == 0 && sched_setaffinity(thread, sizeof core, &core) == 0);
    REQUIRE(ptrace(PTRACE_SEIZE, thread, 0, 0) == 0 && ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0);
}

static void step_until_exit(pid_t thread) {
    int status;
    for (long last = 0; waitpid(thread, &status, __WALL) == thread && WIFSTOPPED(status);) {
        // A `rep` instruction stops once for each byte, and counts once.
        long address = ptrace(PTRACE_PEEKUSER, thread, offsetof(user_regs_struct, rip), 0);
        shared->instructions += address != last;
        last = address;
        long passed_on = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
        // It fails if the process is just ending, which the next wait reports.
        ptrace(PTRACE_SINGLESTEP, thread, 0, passed_on);
        shared->attached = true;
    }
}

int main(int argc, char **argv) {
    shared = (Shared *)mmap(nullptr, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(argc == 2 && shared != MAP_FAILED);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (!child) return measure(atol(argv[1])), 0;

    int status;
    for (; !shared->collector; usleep(1000)) REQUIRE(waitpid(child, &status, WNOHANG) == 0);
    attach(shared->collector);
    step_until_exit(shared->collector);
    REQUIRE(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
