// Prints each signal that it gets, until SIGRTMAX.
#include <signal.h>

#include "report.h"

int main(void) {
    sigset_t all;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL));
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    for (int got; (got = sigwaitinfo(&all, NULL)) != SIGRTMAX;) printf("got signal=%d \n", got);
}
