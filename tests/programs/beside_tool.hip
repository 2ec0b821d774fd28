// beside_tool TOOL THREADS STREAMS: launches 10 kernels before it calls the start of peer_tool.c, 10
// after it on each of the old stream and STREAMS new ones, and 10 after the tool's stop. THREADS
// further threads launch all through the start, or with JOIN_FIRST set only before it.
#include <dlfcn.h>
#include <hip/hip_runtime.h>

#include <atomic>
#include <thread>
#include <vector>

#include "settle.h"

__global__ void tick() {}

static std::atomic<int> launched;

static hipStream_t new_stream() {
    hipStream_t stream;
    CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    return stream;
}

static void launch_ten(hipStream_t stream) {
    for (int i = 0; i < 10; i++) tick<<<1 + launched++, 1, 0, stream>>>();
    CHECK(hipStreamSynchronize(stream));
}

static void call(const char *tool, const char *function) {
    ((void (*)())dlsym(dlopen(tool, RTLD_NOW | RTLD_NOLOAD), function))();
}

int main(int argc, char **argv) {
    REQUIRE(argc == 4);
    hipStream_t old = new_stream();
    launch_ten(old);

    std::atomic<bool> has_started(false);
    std::vector<std::thread> threads;
    for (int i = 0; i < atoi(argv[2]); i++) {
        threads.emplace_back([&] {
            for (int round = 0; round < 1000 && (round < 10 || !has_started); round++) launch_ten(old);
        });
    }
    while (!threads.empty() && launched < 50) std::this_thread::yield();
    if (!getenv("JOIN_FIRST")) call(argv[1], "peer_start");
    has_started = true;
    for (auto &thread : threads) thread.join();
    if (getenv("JOIN_FIRST")) call(argv[1], "peer_start");

    launch_ten(old);
    for (int i = 0; i < atoi(argv[3]); i++) launch_ten(new_stream());
    call(argv[1], "peer_stop");
    launch_ten(old);
    call(argv[1], "peer_stop");
    settle(old);
    printf("launched kernels=%d\n", launched.load());
}
