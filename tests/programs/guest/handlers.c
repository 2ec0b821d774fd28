// handlers in-malloc|small-stack [nodefer]: makes its first events, and thousands more, in a signal handler
// that has interrupted `malloc`, or that has little stack.
// Flags: -fPIC -Wl,-z,dynamic-undefined-weak,-z,now
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "../report.h"
#include "roctx.h"

enum { ROUNDS = 3000, ROOM = 2048 };

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t), __libc_free(void *);
static __thread volatile int in_malloc;

// The real one would deadlock or corrupt its lists, but only now and then.
static void enter(void) {
    if (in_malloc) abort();
}

void *malloc(size_t size) { return enter(), __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return enter(), __libc_calloc(count, size); }
void *realloc(void *old, size_t size) { return enter(), __libc_realloc(old, size); }
int posix_memalign(void **out, size_t align, size_t size) { return enter(), !(*out = __libc_memalign(align, size)); }
void free(void *memory) { enter(), __libc_free(memory); }

static volatile int is_measuring;
static char *volatile handler_frame;

static void handler(int signal) {
    handler_frame = __builtin_frame_address(0);
    if (!is_measuring) one_of_each_kind("a message that helps to fill the buffer");
}

static void *interrupt_malloc(void *unused) {
    in_malloc = 1;
    for (int round = 0; round < ROUNDS; round++) raise(SIGUSR1);
    in_malloc = 0;
    return unused;
}

// The stack has what the kernel needs on this processor, and ROOM bytes more above a guard page.
static void *use_small_stack(void *unused) {
    enum { PAGE = 4096, LARGE = 16 * PAGE };
    char *guard = mmap(NULL, PAGE + LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(guard, PAGE, PROT_NONE));
    stack_t stack = {.ss_sp = guard + PAGE, .ss_size = LARGE};
    CHECK(sigaltstack(&stack, NULL));
    is_measuring = 1;
    raise(SIGUSR1);
    is_measuring = 0;
    stack.ss_size = guard + PAGE + LARGE - handler_frame + ROOM;
    CHECK(sigaltstack(&stack, NULL));
    for (int round = 0; round < ROUNDS; round++) raise(SIGUSR1);
    return unused;
}

int main(int count, char **words) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK | (count > 2 ? SA_NODEFER : 0)};
    CHECK(sigaction(SIGUSR1, &action, NULL));
    // The C library allocates for any key past its first 32.
    for (pthread_key_t key = 0; key < 40;) CHECK(pthread_key_create(&key, NULL));
    void *(*work)(void *) = strcmp(words[1], "in-malloc") ? use_small_stack : interrupt_malloc;
    work(NULL);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, NULL));
    CHECK(pthread_join(thread, NULL));
    printf("made events=%d\n", 2 * ROUNDS * EVENTS_OF_EACH_KIND);
}
