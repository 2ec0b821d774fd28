// late_ipc_server MILLISECONDS: shares a buffer and shuts HSA down. The runtime's thread that serves
// such buffers is that late for the message which tells it to end.
// Flags: -lhsa-runtime64 -rdynamic
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "../plain_hsa.h"

static int delay_ms;
static atomic_int has_woken;

int accept(int server, __SOCKADDR_ARG address, socklen_t *length) {
    int connection = syscall(SYS_accept, server, NULL, NULL);
    usleep(1000 * delay_ms);
    has_woken = 1;
    return connection;
}

int main(int argc, char **argv) {
    delay_ms = atoi(argv[1]);
    setenv("HSA_ENABLE_IPC_MODE_LEGACY", "0", 1);
    start_hsa();
    hsa_amd_ipc_memory_t handle;
    CHECK(hsa_amd_ipc_memory_create(allocate(gpu, 2 << 20), 2 << 20, &handle));
    // Only the last one ends the thread.
    CHECK(hsa_init());
    CHECK(hsa_shut_down());
    CHECK(hsa_shut_down());
    printf("server has_woken=%d\n", has_woken);
}
