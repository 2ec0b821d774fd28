// quirks times|fault|hang|smi|reuse|_exit|abort|kill
#include "check.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdint>
#include <string>

extern "C" {
__global__ void plain() {}
__global__ void slowed() {}
__global__ void vgpu_time_overlap() {}
__global__ void vgpu_fault() {}
__global__ void vgpu_hang() {}
__global__ void vgpu_smi() {}
}

static void run(void (*kernel)()) {
    kernel<<<1, 1>>>();
    CHECK(hipDeviceSynchronize());
}

static void print_smi_events() {
    struct {
        uint32_t gpu_id, fd;
    } request = {0x5a00, 0};
    const uint64_t mask = ~0ull;
    REQUIRE(ioctl(open("/dev/kfd", O_RDWR), _IOWR('K', 0x1f, request), &request) == 0);
    REQUIRE(write(request.fd, &mask, sizeof mask) == sizeof mask);
    run(vgpu_smi);
    run(vgpu_smi);
    char text[256];
    for (ssize_t size; (size = read(request.fd, text, sizeof text)) > 0;)
        std::fwrite(text, 1, size, stdout);
}

// Puts the file `mine` in the place of the GPU log's descriptor.
static void take_over_log() {
    int mine = open("mine", O_WRONLY | O_CREAT, 0600), taken = 0;
    for (int fd = 3; fd < 1024; fd++) {
        char target[4096] = "";
        std::string link = "/proc/self/fd/" + std::to_string(fd);
        if (readlink(link.c_str(), target, sizeof target - 1) < 0) continue;
        if (std::string(target).find("/gpu." + std::to_string(getpid())) != std::string::npos)
            taken += dup2(mine, fd) == fd;
    }
    REQUIRE(taken == 1);
}

int main(int, char **argv) {
    std::string mode = argv[1];
    run(plain);
    if (mode == "times") {
        run(slowed);
        run(vgpu_time_overlap);
    } else if (mode == "fault") {
        run(vgpu_fault);
    } else if (mode == "hang") {
        vgpu_hang<<<1, 1>>>();
        usleep(300000);
        REQUIRE(hipStreamQuery(nullptr) == hipErrorNotReady);
        _exit(0);
    } else if (mode == "smi") {
        print_smi_events();
    } else if (mode == "reuse") {
        take_over_log();
        run(plain);
    } else if (mode == "_exit") {
        _exit(0);
    } else {
        raise(mode == "abort" ? SIGABRT : SIGKILL);
    }
}
