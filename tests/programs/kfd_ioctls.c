// Sends /dev/kfd one request that succeeds and one that fails, and the first to another file too.
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "report.h"

struct version {
    uint32_t major, minor;
};

struct destroy_queue {
    uint32_t queue_id, pad;
};

#define GET_VERSION _IOR('K', 0x01, struct version)
#define DESTROY_QUEUE _IOWR('K', 0x03, struct destroy_queue)

int main(void) {
    struct version version;
    struct destroy_queue no_such_queue = {.queue_id = 777};
    int kfd = open("/dev/kfd", O_RDWR);
    REQUIRE(kfd >= 0);
    errno = EDOM;
    REQUIRE(ioctl(kfd, GET_VERSION, &version) == 0 && errno == EDOM);
    REQUIRE(ioctl(kfd, DESTROY_QUEUE, &no_such_queue) == -1);
    printf("kfd major=%u minor=%u errno=%d\n", version.major, version.minor, errno);

    // The other file gets the number that /dev/kfd had.
    CHECK(close(kfd));
    REQUIRE(open("/dev/null", O_RDWR) == kfd);
    REQUIRE(ioctl(kfd, GET_VERSION, &version) == -1 && errno == ENOTTY);
}
