/* replay PID TID BYTES: writes the events on standard input with barectf's tracer, to the file
 * `replayed`, in packets of 4 KiB and a shorter last one. A line is `KIND TIME RANGE MESSAGE`. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "barectf.h"

static struct barectf_class5_ctx context;
static uint8_t packet[4096];
static uint64_t now;
static unsigned long pid, tid, bytes_left;
static FILE *out;

static uint64_t read_clock(void *unused) { (void)unused; return now; }
static int is_full(void *unused) { (void)unused; return 0; }

static void open_packet(void *unused)
{
    (void)unused;
    memset(packet, 0, sizeof packet);
    barectf_packet_set_buf(&context, packet, bytes_left < sizeof packet ? bytes_left : sizeof packet);
    barectf_class5_open_packet(&context, pid, tid);
}

static void close_packet(void *unused)
{
    (void)unused;
    barectf_class5_close_packet(&context);
    bytes_left -= fwrite(packet, 1, barectf_packet_buf_size(&context), out);
}

int main(int argc, char **argv)
{
    if (argc != 4 || !(out = fopen("replayed", "wb")))
        return 2;
    pid = strtoul(argv[1], NULL, 10), tid = strtoul(argv[2], NULL, 10), bytes_left = strtoul(argv[3], NULL, 10);
    struct barectf_platform_callbacks callbacks = {
        .boot_clock_get_value = read_clock, .is_backend_full = is_full,
        .open_packet = open_packet, .close_packet = close_packet,
    };
    barectf_init(&context, packet, sizeof packet, callbacks, NULL);

    char kind, message[256];
    uint64_t time, range;
    while (scanf(" %c %" SCNu64 " %" SCNu64 " %255s", &kind, &time, &range, message) == 4) {
        /* We end a packet at its last event; left to itself, barectf would end it at the next one. */
        size_t size = 6 + (kind == 'e' ? 8 : strlen(message) + 1) + (kind == 'b' ? 9 : 0);
        if (barectf_packet_is_open(&context) && context.parent.at + size * 8 > barectf_packet_size(&context))
            close_packet(NULL);
        now = time;
        if (!barectf_packet_is_open(&context))
            open_packet(NULL);
        if (kind == 'b')
            barectf_class5_trace_begin(&context, range, message, 1);
        else if (kind == 'e')
            barectf_class5_trace_end(&context, range);
        else
            barectf_class5_trace_mark(&context, message);
    }
    if (barectf_packet_is_open(&context))
        close_packet(NULL);
    return fclose(out) != 0 || barectf_discarded_event_records_count(&context) != 0;
}
