// watchdog call|jump|swap|unseen: a signal handler interrupts a HIP call that waits, makes a HIP call of its
// own, and returns or leaves in that way. Then the program launches ten kernels, from far down its stack.
// Flags: -ldl
#include <dlfcn.h>
#include <hip/hip_runtime.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include <atomic>
#include <thread>

#include "../report.h"

__global__ void step() {}

static const char *way;
static sigjmp_buf back;
static ucontext_t before, suspended;
static std::atomic<bool> was_interrupted;

static void handler(int) {
    int count;
    CHECK(hipGetDeviceCount(&count));
    was_interrupted = true;
    if (!strcmp(way, "jump")) siglongjmp(back, 1);
    if (!strcmp(way, "swap")) swapcontext(&suspended, &before);
    // As a language with jumps of its own does.
    auto unseen = (void (*)(sigjmp_buf, int))dlsym(dlopen("libc.so.6", RTLD_NOW), "siglongjmp");
    if (!strcmp(way, "unseen")) unseen(back, 1);
}

__attribute__((noinline)) static void wait_for(hipEvent_t event) {
    volatile char padding[256];
    padding[0] = 0;
    CHECK(hipEventSynchronize(event) + padding[0]);
}

__attribute__((noinline)) static void launch_from_far_down() {
    volatile char padding[8192];
    padding[0] = 0;
    for (int i = padding[0]; i < 10; i++) step<<<1, 1>>>();
}

int main(int, char **words) {
    way = words[1];
    hipStream_t stream;
    hipEvent_t event;
    CHECK(hipStreamCreate(&stream));
    CHECK(hipEventCreate(&event));
    auto hold = [](hipStream_t, hipError_t, void *) {
        while (!was_interrupted) usleep(1000);
    };
    CHECK(hipStreamAddCallback(stream, hold, nullptr, 0));
    step<<<1, 1, 0, stream>>>();
    CHECK(hipEventRecord(event, stream));
    signal(SIGALRM, handler);
    std::thread watchdog([waiter = pthread_self()] {
        while (access("go", F_OK)) usleep(1000);
        pthread_kill(waiter, SIGALRM);
    });
    getcontext(&before);
    sigsetjmp(back, 1);
    if (!was_interrupted) wait_for(event);
    watchdog.join();
    if (!strcmp(way, "unseen")) CHECK(hipGetLastError());
    launch_from_far_down();
    CHECK(hipDeviceSynchronize());
}
