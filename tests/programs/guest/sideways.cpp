// sideways WAY: leaves two nested HSA calls without their returning, then makes ten further calls.
// Flags: -lhsa-runtime64
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include <hsa/hsa.h>

#include <atomic>
#include <string>

#include "../report.h"

extern "C" [[noreturn]] void __longjmp_chk(sigjmp_buf, int);

static std::string way;
static std::atomic<bool> is_inside;
static sigjmp_buf back;
static ucontext_t context;

static void jump(int) { siglongjmp(back, 1); }

static hsa_status_t leave(hsa_region_t, void *) {
    is_inside = true;
    if (way == "cancel") pause();
    if (way == "pthread_exit") pthread_exit(nullptr);
    if (way == "longjmp") longjmp(back, 1);
    if (way == "_longjmp") _longjmp(back, 1);
    if (way == "fortified") __longjmp_chk(back, 1);
    if (way == "setcontext") setcontext(&context);
    if (way == "handler" || way == "alternate-stack") raise(SIGUSR1);
    if (way == "throw") throw 1;
    if (way == "inner") longjmp(back, 1);
    // This leaves no call.
    if (!sigsetjmp(back, 0)) longjmp(back, 1);
    return HSA_STATUS_INFO_BREAK;
}

static hsa_status_t go_deeper(hsa_agent_t agent, void *) {
    if (way == "inner")
        if (sigsetjmp(back, 0)) return HSA_STATUS_INFO_BREAK;
    return hsa_agent_iterate_regions(agent, leave, nullptr);
}

static void *call(void *) { return hsa_iterate_agents(go_deeper, nullptr), nullptr; }

static void end_a_thread() {
    pthread_t thread;
    CHECK(pthread_create(&thread, nullptr, call, nullptr));
    while (!is_inside) usleep(1000);
    if (way == "cancel") CHECK(pthread_cancel(thread));
    CHECK(pthread_join(thread, nullptr));
}

int main(int, char **words) {
    way = words[1];
    CHECK(hsa_init());
    // Above the frames of the calls, so that an address alone does not tell which is the inner one.
    char alternate[1 << 16];
    stack_t stack = {alternate, 0, sizeof alternate};
    struct sigaction action = {};
    action.sa_handler = jump, action.sa_flags = way == "alternate-stack" ? SA_ONSTACK : 0;
    CHECK(sigaltstack(&stack, nullptr) || sigaction(SIGUSR1, &action, nullptr));
    static volatile bool has_begun;
    getcontext(&context);
    sigsetjmp(back, 1);
    if (!has_begun) try {
        has_begun = true;
        if (way == "cancel" || way == "pthread_exit") end_a_thread();
        else call(nullptr);
    } catch (...) {
    }
    printf("left time=%" PRIu64 "\n", boot_time());
    uint16_t version;
    for (int i = 0; i < 10; i++) CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &version));
}
