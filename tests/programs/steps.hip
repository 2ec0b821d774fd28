// steps WORD...: does what each word says, in order.
//   N          allocates N bytes and launches a kernel of N workgroups, so that both can be told apart
//   wait:FILE  prints "at FILE." and waits until FILE exists
//   hold:FILE  holds back the later kernels until FILE exists, without waiting
//   sync, copy, push:NAME, pop, pause, resume
#include <dlfcn.h>
#include <string.h>

#include "settle.h"

template <typename T> __global__ void step(T *) {}

static void await(const char *file) {
    while (access(file, F_OK) != 0) usleep(2000);
}

// No ROCTx library is linked: the tracer has these functions.
static void roctx(const char *name, const char *argument) {
    auto function = (int (*)(const char *))dlsym(RTLD_DEFAULT, name);
    REQUIRE(function);
    function(argument);
}

int main(int argc, char **argv) {
    void *data;
    int host[64] = {};
    CHECK(hipMalloc(&data, 4096));
    for (int i = 1; i < argc; i++) {
        char *word = argv[i], *value = strchr(word, ':');
        if (value) *value++ = 0;
        auto is = [word](const char *name) { return strcmp(word, name) == 0; };
        if (is("wait")) {
            printf("at %s.\n", value);
            fflush(stdout);
            await(value);
        } else if (is("hold")) {
            auto hold = [](hipStream_t, hipError_t, void *file) { await((char *)file); };
            CHECK(hipStreamAddCallback(nullptr, hold, value, 0));
        } else if (is("sync")) {
            CHECK(hipStreamSynchronize(nullptr));
        } else if (is("copy")) {
            CHECK(hipMemcpy(data, host, sizeof host, hipMemcpyHostToDevice));
        } else if (is("push")) {
            roctx("roctxRangePushA", value);
        } else if (is("pop")) {
            roctx("roctxRangePop", nullptr);
        } else if (is("pause") || is("resume")) {
            roctx(is("pause") ? "roctxProfilerPause" : "roctxProfilerResume", nullptr);
        } else {
            void *block;
            REQUIRE(atoi(word) > 0);
            CHECK(hipMalloc(&block, atoi(word)));
            step<<<atoi(word), 64>>>((float *)data);
        }
    }
    CHECK(hipDeviceSynchronize());
    settle(nullptr);
}
