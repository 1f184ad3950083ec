/* The engine for Linux's older AIO. It needs no library, and overlaps only direct requests. */

#include "queue.h"

#include <linux/aio_abi.h>
#include <sys/syscall.h>
#include <unistd.h>

static void *aio_open(unsigned depth)
{
    aio_context_t context = 0;
    return syscall(SYS_io_setup, depth, &context) ? NULL : (void *)context;
}

static void aio_close(void *context)
{
    syscall(SYS_io_destroy, context);
}

/* Returns how many were refused, and so have already ended. */
static int submit(void *context, Request **sent, int count, Request **ended)
{
    struct iocb blocks[MOST_DEPTH], *list[MOST_DEPTH];
    for (int n = 0; n < count; n++) {
        list[n] = blocks + n;
        blocks[n] = (struct iocb){
            .aio_data = (uintptr_t)sent[n],
            .aio_lio_opcode = sent[n]->is_write ? IOCB_CMD_PWRITE : IOCB_CMD_PREAD,
            .aio_fildes = sent[n]->descriptor,
            .aio_buf = (uintptr_t)sent[n]->data,
            .aio_nbytes = sent[n]->size,
            .aio_offset = sent[n]->offset,
        };
    }
    int refused = 0;
    for (long done = 0, taken; done < count; done += Py_MAX(taken, 1))
        if ((taken = TEMP_FAILURE_RETRY(syscall(SYS_io_submit, context, count - done, list + done))) < 1)
            (ended[refused++] = sent[done])->result = taken ? -errno : -EAGAIN;
    return refused;
}

static int aio_turn(void *context, Request **sent, int count, Request **ended, int least)
{
    struct io_event events[MOST_DEPTH];
    int found = submit(context, sent, count, ended);
    if (found == MOST_DEPTH)
        return found;
    do {
        long wanted = Py_MAX(least - found, 0), room = MOST_DEPTH - found;
        long more = TEMP_FAILURE_RETRY(syscall(SYS_io_getevents, context, wanted, room, events, NULL));
        if (more < 0)
            return -errno;
        for (long n = 0; n < more; n++)
            (ended[found++] = (Request *)(uintptr_t)events[n].data)->result = events[n].res;
    } while (found < least);
    return found;
}

const Engine linux_aio = {aio_open, aio_turn, aio_close};
