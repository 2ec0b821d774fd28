// threads THREADS LAUNCHES: every thread launches on a stream of its own and on a shared one.
// HIP has four queues for all of them. A kernel's grid tells which launch it came from.
#include <hip/hip_runtime.h>

#include <thread>
#include <vector>

#include "report.h"

namespace physics {
template <typename T, int Order> __global__ void advance(T *, T) {}
} // namespace physics

static void work(int index, int launches, hipStream_t shared) {
    hipStream_t own;
    hipEvent_t done;
    CHECK(hipStreamCreate(&own));
    CHECK(hipEventCreate(&done));
    for (int i = 0; i < launches; i++) {
        dim3 blocks(index + 1, i + 1);
        if (i % 4 == 3) {
            physics::advance<double, 4><<<blocks, 32, 0, shared>>>(nullptr, 1.0);
        } else {
            physics::advance<float, 2><<<blocks, 64, 0, own>>>(nullptr, 1.0f);
        }
        if (i % 50 == 49) CHECK(hipEventRecord(done, own));
    }
    CHECK(hipStreamSynchronize(own));
    printf("thread tid=%d\n", gettid());
}

int main(int argc, char **argv) {
    REQUIRE(argc == 3);
    hipStream_t shared;
    CHECK(hipStreamCreate(&shared));
    std::vector<std::thread> threads;
    for (int i = 0; i < atoi(argv[1]); i++) threads.emplace_back(work, i, atoi(argv[2]), shared);
    for (auto &thread : threads) thread.join();
    CHECK(hipDeviceSynchronize());
}
