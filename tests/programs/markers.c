// markers balanced|unbalanced|pause [LIBRARY]: calls ROCTx, in LIBRARY through dlsym if one is given.
// Otherwise the functions are weak, so that it also builds where there is no ROCTx library, or, with
// -DLINKED, plain references.
// Flags: -fPIC -Wl,-z,dynamic-undefined-weak
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "report.h"

#ifdef LINKED
#define IMPORT
#else
#define IMPORT __attribute__((weak))
#endif

IMPORT void roctxMarkA(const char *);
IMPORT int roctxRangePushA(const char *);
IMPORT int roctxRangePop(void);
IMPORT uint64_t roctxRangeStartA(const char *);
IMPORT void roctxRangeStop(uint64_t);

static void (*mark)(const char *);
static int (*push)(const char *);
static int (*pop)(void);
static uint64_t (*start)(const char *);
static void (*stop)(uint64_t);

static void use_symbols(void) {
    mark = roctxMarkA;
    push = roctxRangePushA;
    pop = roctxRangePop;
    start = roctxRangeStartA;
    stop = roctxRangeStop;
}

static void use_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    REQUIRE(library);
    mark = dlsym(library, "roctxMarkA");
    push = dlsym(library, "roctxRangePushA");
    pop = dlsym(library, "roctxRangePop");
    start = dlsym(library, "roctxRangeStartA");
    stop = dlsym(library, "roctxRangeStop");
}

static void *worker(void *range) {
    push("worker");
    stop(*(uint64_t *)range);
    pop();
    printf("worker tid=%d\n", gettid());
    return NULL;
}

static void balanced(void) {
    pthread_t thread;
    int outer = push("outer");
    uint64_t range = start("handed over");
    int inner = push("inner \"quoted\"");
    mark("halfway");
    CHECK(pthread_create(&thread, NULL, worker, &range));
    CHECK(pthread_join(thread, NULL));
    int left_inner = pop(), left_outer = pop();
    printf("main tid=%d levels=%d,%d,%d,%d\n", gettid(), outer, inner, left_inner, left_outer);
}

static void unbalanced(void) {
    REQUIRE(pop() < 0);
    stop(987654321);
    push("never popped");
    start("never stopped");
}

// Longer than the 32 bits of nanoseconds in an event's header.
static void marks_around_pause(void) {
    for (int i = 0; i < 2; i++) {
        usleep(i * 4500000);
        uint64_t before = boot_time();
        mark("now");
        printf("mark before=%" PRIu64 " after=%" PRIu64 "\n", before, boot_time());
    }
}

int main(int argc, char **argv) {
    REQUIRE(argc >= 2);
    argc > 2 ? use_library(argv[2]) : use_symbols();
    REQUIRE(mark && push && pop && start && stop);
    if (strcmp(argv[1], "balanced") == 0) balanced();
    if (strcmp(argv[1], "unbalanced") == 0) unbalanced();
    if (strcmp(argv[1], "pause") == 0) marks_around_pause();
}
