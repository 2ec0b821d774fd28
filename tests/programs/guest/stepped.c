// stepped record|jump|fork: interrupts a traced call at each of the tracer's instructions in turn, by
// single-stepping itself, and does that in the handler. The calls are large, so that many start a packet.
// Flags: -fPIC -Wl,-z,dynamic-undefined-weak,-z,now -lhsa-runtime64
#include <link.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "../plain_hsa.h"
#include "roctx.h"

enum { TRAP_FLAG = 0x100, CALLS_PER_PACKET = 4 };

static uintptr_t tracer_start, tracer_end;
static const char *action;
static volatile long steps_left, interruptions;
static volatile bool is_child;
static sigjmp_buf back;

static int find_tracer(struct dl_phdr_info *object, size_t size, void *unused) {
    for (int i = 0; strstr(object->dlpi_name, "-tracer-") && i < object->dlpi_phnum; i++) {
        if (object->dlpi_phdr[i].p_type != PT_LOAD || !(object->dlpi_phdr[i].p_flags & PF_X)) continue;
        tracer_start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
        tracer_end = tracer_start + object->dlpi_phdr[i].p_memsz;
    }
    return 0;
}

static void after_step(int signal, siginfo_t *details, void *saved) {
    ucontext_t *context = saved;
    static uintptr_t recent[16];
    uintptr_t place = context->uc_mcontext.gregs[REG_RIP];
    // No ordinary signal could come while the tracer blocks them.
    if (place < tracer_start || place >= tracer_end || sigismember(&context->uc_sigmask, SIGUSR1)) return;
    // One pass through a short loop is enough.
    if (recent[place % 16] == place) return;
    recent[place % 16] = place;
    if (steps_left--) return;
    memset(recent, 0, sizeof recent);
    context->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    interruptions++;
    if (!strcmp(action, "jump")) siglongjmp(back, 1);
    if (!strcmp(action, "record")) {
        uint16_t version;
        mark("handler");
        CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_VERSION_MAJOR, &version));
        return;
    }
    int status;
    pid_t child = fork();
    is_child = child == 0;
    REQUIRE(is_child || (waitpid(child, &status, 0) == child && status == 0));
}

static inline void set_stepping(long flag) {
    __asm__ volatile("sub $128, %%rsp; pushf; andq $~0x100, (%%rsp); or %0, (%%rsp); popf; add $128, %%rsp" ::"r"(flag) : "memory");
}

static void call(long number, long steps) {
    char name[960];
    hsa_isa_t isa;
    snprintf(name, sizeof name, "%-950ld", number);
    steps_left = steps;
    if (sigsetjmp(back, 1)) return;
    set_stepping(steps < 0 ? 0 : TRAP_FLAG);
    hsa_isa_from_name(name, &isa);
    set_stepping(0);
    if (is_child) _exit(0);
    printf("returned number=%ld\n", number);
}

int main(int count, char **words) {
    action = words[1];
    CHECK(hsa_init());
    dl_iterate_phdr(find_tracer, NULL);
    struct sigaction handler = {.sa_sigaction = after_step, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGTRAP, &handler, NULL));
    long number = 0, stride = atol(words[2]);
    call(number++, -1);
    for (long steps = 0, before = -1; interruptions != before; steps += stride) {
        before = interruptions;
        for (int i = 0; i <= CALLS_PER_PACKET; i++) call(number++, steps);
    }
    printf("made calls=%ld interruptions=%ld\n", number, interruptions);
}
