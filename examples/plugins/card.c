/* A device that paces its loop. A timer stands for the interrupt of a card, and the file named in
 * `options` for its output register. */
#define _POSIX_C_SOURCE 200809L
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <tactum.h>

typedef struct {
    int output;
    uint64_t interrupts;
} card;

static int close_card(tactum_call *call) {
    card *self = call->state;
    if (call->descriptor >= 0) close(call->descriptor);
    return close(self->output);
}

static int fail(tactum_call *call) {
    call->message = strerror(errno);
    return errno;
}

/* The supervisor also calls this, and then `write` with the safe values, if the loop dies. */
static int open_card(tactum_call *call) {
    card *self = call->state;
    self->output = open(call->options, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    if (self->output < 0) return fail(call);
    /* Like most cards it serves one process. A loop that hangs is then killed, to free it. */
    if (fcntl(self->output, F_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0) {
        int code = fail(call);
        close(self->output);
        return code;
    }
    if (!call->paces) return 0;

    int64_t period = (int64_t)(call->period * 1e9 + 0.5);
    struct timespec interval = {period / 1000000000, period % 1000000000};
    call->descriptor = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (timerfd_settime(call->descriptor, 0, &(struct itimerspec){interval, interval}, NULL)) {
        int code = fail(call);
        close_card(call);
        return code;
    }
    return 0;
}

static int wake(tactum_call *call) {
    card *self = call->state;
    uint64_t count;
    if (read(call->descriptor, &count, sizeof count) < 0) return errno == EAGAIN ? 0 : -errno;
    /* What came while the loop was still starting was not lost by it. */
    if (self->interrupts > 0) call->lost = (uint32_t)(count - 1);
    self->interrupts += count;
    return 1;
}

static int read_card(tactum_call *call) {
    card *self = call->state;
    call->outputs[0] = (double)self->interrupts;
    return 0;
}

/* The loop has already put the safe value here, if that is due. */
static int write_card(tactum_call *call) {
    card *self = call->state;
    return pwrite(self->output, &call->inputs[0], sizeof(double), 0) < 0 ? errno : 0;
}

static const tactum_type types[] = {{
    .name = "card",
    .summary = "A card with an interrupt and one output.",
    .flags = TACTUM_DEVICE,
    .state_size = sizeof(card),
    .inputs = (const tactum_signal[]){{.name = "level", .safe = -1}, {0}},
    .outputs = (const tactum_signal[]){{.name = "interrupts", .type = TACTUM_U32}, {0}},
    .open = open_card,
    .close = close_card,
    .read = read_card,
    .write = write_card,
    .wake = wake,
}};
TACTUM_PLUGIN(types);
