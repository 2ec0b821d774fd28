// Stands in for the ROCTx library of rocprofiler-sdk, which no distribution packages: every function
// goes through a table, and the three tables are offered to the real rocprofiler-register at the
// first call.
// Flags: -shared -fPIC -lrocprofiler-register
#include <pthread.h>
#include <stddef.h>

#include "register.h"

static _Thread_local int depth;
static uint64_t last_range;

static void mark(const char *message) {}
static int push(const char *message) { return depth++; }
static int pop(void) { return depth > 0 ? --depth : -1; }
static uint64_t start(const char *message) { return ++last_range; }
static void stop(uint64_t range) {}
static int succeed(void) { return 0; }

static struct {
    size_t size;
    void (*mark)(const char *);
    int (*push)(const char *), (*pop)(void);
    uint64_t (*start)(const char *);
    void (*stop)(uint64_t);
    int (*get_thread_id)(void);
} core = {sizeof core, mark, push, pop, start, stop, succeed};

static struct {
    size_t size;
    int (*slots[2])(void);
} control = {sizeof control, {succeed, succeed}};

static struct {
    size_t size;
    int (*slots[4])(void);
} naming = {sizeof naming, {succeed, succeed, succeed, succeed}};

static uint32_t version(void) { return 10000; }

static void offer(void) {
    void *tables[] = {&core, &control, &naming};
    uint64_t id;
    rocprofiler_register_library_api_table("roctx", version, version(), tables, 3, &id);
}

static __typeof__(core) *table(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, offer);
    return &core;
}

void roctxMarkA(const char *message) { table()->mark(message); }
int roctxRangePushA(const char *message) { return table()->push(message); }
int roctxRangePop(void) { return table()->pop(); }
uint64_t roctxRangeStartA(const char *message) { return table()->start(message); }
void roctxRangeStop(uint64_t range) { table()->stop(range); }
