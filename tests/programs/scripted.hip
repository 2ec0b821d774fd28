// scripted STEP...: does what the words say, in order. `perform` lists the steps.
#include <hip/hip_runtime.h>

#include <errno.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <atomic>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "counters.h"
#include "settle.h"

extern "C" {
__attribute__((weak)) void roctxMarkA(const char *);
__attribute__((weak)) int roctxRangePushA(const char *);
__attribute__((weak)) int roctxRangePop();

__global__ void tick() {}
__global__ void tock() {}
__global__ void vgpu_hang() {}
__global__ void vgpu_fault() {}
__global__ void vgpu_time_zero() {}
__global__ void vgpu_time_reversed() {}
__global__ void vgpu_time_overlap() {}
__global__ void vgpu_time_late() {}
__global__ void vgpu_time_future() {}
}

#define NAMED(kernel) {#kernel, kernel}

static void launch(const std::string &name) {
    const std::map<std::string, void (*)()> kernels = {
        NAMED(tick), NAMED(tock), NAMED(vgpu_hang), NAMED(vgpu_fault), NAMED(vgpu_time_zero),
        NAMED(vgpu_time_reversed), NAMED(vgpu_time_overlap), NAMED(vgpu_time_late),
        NAMED(vgpu_time_future),
    };
    kernels.at(name)<<<1, 1>>>();
}

// Ranks that run untraced have no ROCTx.
static void mark(const std::string &text) {
    errno = EDOM;
    if (roctxMarkA) roctxMarkA(text.c_str());
    REQUIRE(errno == EDOM);
}

static void calls(int count) {
    for (int i = 0, device; i < count; i++) {
        errno = EDOM;
        CHECK(hipGetDevice(&device));
        // The first call may start the runtime, which sets it.
        REQUIRE(i == 0 || errno == EDOM);
    }
}

static std::atomic<int> waited_kernels;

static void kernels(int count) {
    waited_kernels += count;
    for (int i = 1; i <= count; i++) {
        tick<<<1, 1>>>();
        if (i % 16 == 0 || i == count) CHECK(hipDeviceSynchronize());
    }
}

static void sync_event() {
    hipEvent_t event;
    CHECK(hipEventCreate(&event));
    CHECK(hipEventRecord(event));
    CHECK(hipEventSynchronize(event));
}

static void download() {
    void *host, *device;
    CHECK(hipHostMalloc(&host, 1 << 20));
    CHECK(hipMalloc(&device, 1 << 20));
    CHECK(hipMemcpy(host, device, 1 << 20, hipMemcpyDeviceToHost));
}

// HIP makes a copy with such pitches a row at a time, all on one signal.
static void strided_copies(int count) {
    enum { ROWS = 10, WIDTH = 69999 };
    void *host, *device;
    hipStream_t stream;
    CHECK(hipHostMalloc(&host, 1 << 20));
    CHECK(hipMalloc(&device, 1 << 20));
    CHECK(hipStreamCreate(&stream));
    for (int i = 0; i < count; i++) {
        tick<<<1, 1, 0, stream>>>();
        CHECK(hipMemcpy2DAsync(device, WIDTH + 2, host, WIDTH + 4, WIDTH, ROWS, hipMemcpyHostToDevice, stream));
    }
}

// Captures `count` launches into a graph, and runs that once.
static void capture(int count) {
    hipStream_t stream;
    hipGraph_t graph;
    hipGraphExec_t executable;
    CHECK(hipStreamCreate(&stream));
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    for (int i = 0; i < count; i++) tock<<<1, 1, 0, stream>>>();
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    CHECK(hipGraphLaunch(executable, stream));
    CHECK(hipStreamSynchronize(stream));
}

static void call_and_mark(int number) {
    calls(1);
    mark(std::to_string(number));
}

// All threads make one call and one mark, and again once all have.
static void live_threads(int count) {
    pthread_barrier_t all;
    CHECK(pthread_barrier_init(&all, nullptr, count));
    std::vector<std::thread> threads;
    for (int i = 0; i < count; i++) {
        threads.emplace_back([&, i] {
            call_and_mark(i);
            pthread_barrier_wait(&all);
            call_and_mark(i);
        });
    }
    for (auto &thread : threads) thread.join();
}

static void short_threads(int count) {
    for (int first = 0; first < count; first += 50) {
        std::vector<std::thread> threads;
        for (int i = first; i < first + 50 && i < count; i++) threads.emplace_back(call_and_mark, i);
        for (auto &thread : threads) thread.join();
    }
}

// Forks while other threads start, call and launch. A child cannot use its parent's GPU, so it marks.
static void forks(int count) {
    std::atomic<int> forked(0), rounds(0);
    auto work = [&] {
        for (int mine = 0; forked < count;) {
            // The bound keeps the trace small when the forks are slow.
            if (mine > 20 * forked) {
                usleep(100);
                continue;
            }
            std::thread(call_and_mark, rounds++).join();
            kernels(1);
            mine++;
        }
    };
    std::thread first(work), second(work);
    for (int status; forked < count; forked++) {
        pid_t child = fork();
        if (child == 0) {
            roctxMarkA("child");
            _exit(0);
        }
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    }
    first.join();
    second.join();
    printf("forks rounds=%d\n", rounds.load());
}

static struct Static {
    bool calls_hip;
    ~Static() {
        if (calls_hip) (void)hipPeekAtLastError();
    }
} last_object;

__attribute__((destructor)) static void last_function() {
    if (last_object.calls_hip) roctxMarkA("destructor");
}

// Returns once the detached thread is under way. The file `counters` says how many calls it made.
static void call_during_exit() {
    volatile uint64_t *made = map_counters("counters");
    last_object.calls_hip = true;
    std::thread([made] {
        for (;; usleep(20)) {
            (void)hipGetLastError();
            *made = *made + 1;
        }
    }).detach();
    while (*made == 0) usleep(100);
}

// Closes every descriptor from `first` up, and gives the next 64 numbers to the file `mine`.
static void take_descriptors(int first) {
    for (int descriptor = first; descriptor < 1024; descriptor++) close(descriptor);
    for (int i = 0; i < 64; i++) REQUIRE(open("mine", O_WRONLY | O_CREAT, 0600) == first + i);
}

static void break_stderr() {
    int ends[2];
    REQUIRE(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], 2) == 2);
}

static void set_limit(const std::string &name, rlim_t value) {
    rlimit limit = {value, value};
    CHECK(setrlimit(name == "file-size" ? RLIMIT_FSIZE : RLIMIT_NOFILE, &limit));
}

// A null string, and one that runs into unreadable memory. HIP refuses the calls without reading them.
static void bad_strings() {
    char *page = (char *)mmap(nullptr, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(page, 4096, PROT_READ | PROT_WRITE));
    memcpy(page + 4096 - 7, "endless", 7);
    for (const char *text : {(char *)nullptr, page + 4096 - 7}) {
        roctxMarkA(text);
        roctxRangePushA(text);
        roctxRangePop();
        REQUIRE(hipModuleGetFunction(nullptr, nullptr, text) != hipSuccess);
    }
}

static void await(const std::string &pattern) {
    glob_t found;
    while (glob(pattern.c_str(), 0, nullptr, &found) != 0) usleep(2000);
    globfree(&found);
}

static char **next_word;

static std::string word() {
    REQUIRE(*next_word);
    return *next_word++;
}

static int number() { return std::stoi(word()); }

static void perform(const std::string &step) {
    static int marked;
    if (step == "calls") return calls(number());
    if (step == "kernels") return kernels(number());
    if (step == "launch") return launch(word());
    if (step == "sync-event") return sync_event();
    if (step == "download") return download();
    if (step == "strided-copies") return strided_copies(number());
    if (step == "capture") return capture(number());
    if (step == "live-threads") return live_threads(number());
    if (step == "short-threads") return short_threads(number());
    if (step == "forks") return forks(number());
    if (step == "call-during-exit") return call_during_exit();
    if (step == "take-descriptors") return take_descriptors(number());
    if (step == "break-stderr") return break_stderr();
    if (step == "bad-strings") return bad_strings();
    if (step == "await") return await(word());
    if (step == "exit") exit(number());
    if (step == "_exit") _exit(number());
    if (step == "_Exit") _Exit(number());
    if (step == "abort") abort();
    if (step == "marks") {
        for (int left = number(); left > 0; left--) mark(std::to_string(marked++));
    } else if (step == "sync") {
        CHECK(hipDeviceSynchronize());
    } else if (step == "poll-stream") {
        while (hipStreamQuery(nullptr) == hipErrorNotReady) {}
    } else if (step == "empty-launch") {
        tick<<<0, 1>>>();
        (void)hipGetLastError();
    } else if (step == "say") {
        printf("%s pid=%d\n", word().c_str(), getpid());
    } else if (step == "idle") {
        // In slices, so that a load which delays the tracer's thread delays this one too.
        for (int milliseconds = number(); milliseconds > 0; milliseconds--) usleep(1000);
    } else if (step == "sh") {
        REQUIRE(system(word().c_str()) == 0);
    } else if (step == "limit") {
        std::string name = word();
        set_limit(name, number());
    } else if (step == "segfault") {
        *(volatile int *)8 = 0;
    } else if (step == "kill") {
        raise(SIGKILL);
    } else if (step == "kill-group") {
        kill(0, SIGKILL);
    } else {
        REQUIRE(step == "exec");
        execv("/proc/self/exe", next_word - 1);
        exit(1);
    }
}

int main(int, char **argv) {
    // A failed test must leave nothing running, and no core file.
    rlimit none = {0, 0};
    CHECK(setrlimit(RLIMIT_CORE, &none));
    alarm(600);
    // A shell's background jobs inherit it ignored.
    signal(SIGINT, SIG_DFL);
    setvbuf(stdout, nullptr, _IOLBF, 0);
    for (next_word = argv + 1; *next_word;) perform(word());
    if (waited_kernels >= 500) settle(nullptr);
}
