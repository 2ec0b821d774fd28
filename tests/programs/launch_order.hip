// launch_order turns|race: three threads launch on streams of their own, and a graph and one more
// kernel follow. In turns, the nth of the 22 launches has n workgroups. One stream gets most of them.
#include <hip/hip_runtime.h>

#include <atomic>
#include <string>
#include <thread>
#include <vector>

#include "report.h"

__global__ void work() {}

int main(int argc, char **argv) {
    REQUIRE(argc == 2);
    const std::string turns = "000012001020210021";
    const bool races = argv[1] == std::string("race");
    std::atomic<size_t> next{0};
    hipStream_t streams[3];
    std::vector<std::thread> threads;
    for (hipStream_t &stream : streams) CHECK(hipStreamCreate(&stream));
    for (int own = 0; own < 3; own++) {
        threads.emplace_back([&, own] {
            for (size_t turn = 0; turn < turns.size(); turn++) {
                if (turns[turn] != '0' + own) continue;
                while (!races && next != turn) std::this_thread::yield();
                work<<<turn + 1, 64, 0, streams[own]>>>();
                next++;
            }
        });
    }
    for (std::thread &thread : threads) thread.join();

    size_t blocks = turns.size();
    hipGraph_t graph;
    hipGraphExec_t replay;
    CHECK(hipStreamBeginCapture(streams[1], hipStreamCaptureModeGlobal));
    for (int node = 0; node < 3; node++) work<<<++blocks, 64, 0, streams[1]>>>();
    CHECK(hipStreamEndCapture(streams[1], &graph));
    CHECK(hipGraphInstantiate(&replay, graph, nullptr, nullptr, 0));
    CHECK(hipGraphLaunch(replay, streams[0]));
    work<<<++blocks, 64, 0, streams[2]>>>();
    CHECK(hipDeviceSynchronize());
}
