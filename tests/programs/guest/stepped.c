// stepped record|jump|exit|fork: interrupts a traced call at each of the tracer's instructions in turn, and does
// that in the handler. It finds them by single-stepping, and stops at them by breakpoints.
// Flags: -fPIC -Wl,-z,dynamic-undefined-weak,-z,now -lhsa-runtime64
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "../plain_hsa.h"
#include "roctx.h"

enum { TRAP_FLAG = 0x100, BREAKPOINT = 0xcc, NAME_LENGTH = 500, CALLS_PER_PACKET = 8, PAGE = 4096 };

static uint8_t *tracer, *is_found, *places[1 << 14], *volatile patched, original;
static size_t tracer_size, found;
static const char *action;
static volatile enum { NOTHING, FIND_ALL, FIND_NEXT, INTERRUPT } aim;
static volatile long interruptions;
static volatile bool is_child;
static long calls;
static sigjmp_buf back;

static int find_tracer(struct dl_phdr_info *object, size_t size, void *unused) {
    for (int i = 0; strstr(object->dlpi_name, "-tracer-") && i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
        tracer = (uint8_t *)((object->dlpi_addr + segment->p_vaddr) & -PAGE);
        tracer_size = segment->p_vaddr % PAGE + segment->p_memsz;
    }
    return 0;
}

static void interrupt(void) {
    interruptions++;
    if (!strcmp(action, "jump")) siglongjmp(back, 1);
    if (!strcmp(action, "exit")) pthread_exit(NULL);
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

static void unpatch(void) {
    if (patched) *patched = original;
    patched = NULL;
}

static void on_trap(int signal, siginfo_t *details, void *saved) {
    ucontext_t *context = saved;
    greg_t *registers = context->uc_mcontext.gregs;
    // No ordinary signal could come while the tracer blocks them.
    bool is_sheltered = sigismember(&context->uc_sigmask, SIGUSR1);
    if (patched) {
        registers[REG_RIP] = (greg_t)patched;
        unpatch();
        if (!is_sheltered && aim == FIND_NEXT) registers[REG_EFL] |= TRAP_FLAG;
        if (!is_sheltered && aim == INTERRUPT) aim = NOTHING, interrupt();
        return;
    }
    size_t offset = (uint8_t *)registers[REG_RIP] - tracer;
    if (offset >= tracer_size || is_sheltered) return;
    if (!is_found[offset]) is_found[offset] = 1, places[found++] = tracer + offset;
    if (aim == FIND_NEXT) aim = NOTHING, registers[REG_EFL] &= ~TRAP_FLAG;
}

static inline void set_stepping(long flag) {
    __asm__ volatile("sub $128, %%rsp; pushf; andq $~0x100, (%%rsp); or %0, (%%rsp); popf; add $128, %%rsp" ::"r"(flag) : "memory");
}

static void call(uint8_t *breakpoint) {
    char name[NAME_LENGTH + 1];
    hsa_isa_t isa;
    snprintf(name, sizeof name, "%-*ld", NAME_LENGTH, ++calls);
    if (sigsetjmp(back, 1)) return;
    if (breakpoint) original = *breakpoint, *breakpoint = BREAKPOINT, patched = breakpoint;
    set_stepping(aim == FIND_ALL ? TRAP_FLAG : 0);
    hsa_isa_from_name(name, &isa);
    set_stepping(0);
    unpatch();
    if (is_child) _exit(0);
    printf("returned number=%ld\n", calls);
}

// Some instructions run only for a new packet, and some only after a pause.
static void reach(uint8_t *place, int new_aim) {
    aim = new_aim;
    for (int i = 0; aim != NOTHING && i <= CALLS_PER_PACKET; i++) {
        if (i == CALLS_PER_PACKET) usleep(1100);
        call(place);
    }
}

static void *interrupt_at(void *place) {
    aim = NOTHING, call(NULL);
    return reach(place, INTERRUPT), NULL;
}

int main(int count, char **words) {
    action = words[1];
    CHECK(hsa_init());
    dl_iterate_phdr(find_tracer, NULL);
    is_found = calloc(tracer_size, 1);
    CHECK(mprotect(tracer, tracer_size, PROT_READ | PROT_WRITE | PROT_EXEC));
    struct sigaction handler = {.sa_sigaction = on_trap, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGTRAP, &handler, NULL));
    // The fast path needs a clock that has been followed for a while.
    for (int i = 0; i < 10; i++) usleep(7000), call(NULL);
    // Stepping is too slow for it, so its instructions are found one from the other.
    reach(NULL, FIND_ALL);
    for (size_t next = 0; next < found; next++) {
        pthread_t thread;
        reach(places[next], FIND_NEXT);
        CHECK(pthread_create(&thread, NULL, interrupt_at, places[next]) || pthread_join(thread, NULL));
    }
    printf("made instructions=%zu interruptions=%ld\n", found, interruptions);
}
