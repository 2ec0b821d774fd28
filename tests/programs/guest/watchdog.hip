// watchdog call|jump: a signal handler interrupts a HIP call that waits, and makes a HIP call of its own
// or jumps out. Then the program launches ten kernels, from far down its stack.
#include <hip/hip_runtime.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>

#include <atomic>
#include <thread>

#include "../report.h"

__global__ void step() {}

static bool jumps;
static sigjmp_buf back;
static std::atomic<bool> was_interrupted;

static void handler(int) {
    int count;
    CHECK(hipGetDeviceCount(&count));
    was_interrupted = true;
    if (jumps) siglongjmp(back, 1);
}

__attribute__((noinline)) static void launch_from_far_down() {
    volatile char padding[8192];
    padding[0] = 0;
    for (int i = padding[0]; i < 10; i++) step<<<1, 1>>>();
}

int main(int, char **words) {
    jumps = !strcmp(words[1], "jump");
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
    if (!sigsetjmp(back, 1)) CHECK(hipEventSynchronize(event));
    watchdog.join();
    launch_from_far_down();
    CHECK(hipDeviceSynchronize());
}
