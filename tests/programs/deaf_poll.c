// Preloaded, it keeps the thread that reads the driver's events asleep, as a loaded machine might.
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int poll(struct pollfd *requests, nfds_t count, int milliseconds) {
    char thread[16] = "";
    prctl(PR_GET_NAME, thread);
    while (strcmp(thread, "rocprof-kfd") == 0) pause();
    return syscall(SYS_poll, requests, count, milliseconds);
}
