/* The engine for io_uring. It is a module of its own, so that the rest builds without liburing. */

#include "queue.h"

#include <liburing.h>

static void ring_close(void *ring)
{
    io_uring_queue_exit(ring);
    free(ring);
}

static void *ring_open(unsigned depth)
{
    struct io_uring *ring = malloc(sizeof *ring);
    if (!ring)
        return NULL;
    int result = -EINVAL;
#ifdef IORING_SETUP_COOP_TASKRUN
    /* From Linux 5.19, a request that ends need not interrupt the thread. */
    result = io_uring_queue_init(depth, ring, IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG);
#endif
    if (result == -EINVAL)
        result = io_uring_queue_init(depth, ring, 0);
    if (result < 0) {
        free(ring);
        errno = -result;
        return NULL;
    }
    /* Where a mount cannot queue, kernel threads make the requests: by default four for each core.
     * Before Linux 5.15 that cannot be raised, and the depth might not be kept. */
    if ((result = io_uring_register_iowq_max_workers(ring, (unsigned[]){MOST_DEPTH, 0})) < 0) {
        ring_close(ring);
        errno = -result;
        return NULL;
    }
    return ring;
}

static void add(struct io_uring *ring, Request *request)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(ring);
    if (request->is_write)
        io_uring_prep_write(entry, request->descriptor, request->data, request->size, request->offset);
    else
        io_uring_prep_read(entry, request->descriptor, request->data, request->size, request->offset);
    io_uring_sqe_set_data(entry, request);
}

static int collect(struct io_uring *ring, Request **ended)
{
    struct io_uring_cqe *entries[MOST_DEPTH];
    unsigned count = io_uring_peek_batch_cqe(ring, entries, MOST_DEPTH);
    int found = 0;
    for (unsigned n = 0; n < count; n++) {
        Request *request = io_uring_cqe_get_data(entries[n]);
        if ((request->result = entries[n]->res) == -EINTR)
            add(ring, request);
        else
            ended[found++] = request;
    }
    io_uring_cq_advance(ring, count);
    return found;
}

static int ring_turn(void *ring, Request **sent, int count, Request **ended, int least)
{
    for (int n = 0; n < count; n++)
        add(ring, sent[n]);
    int found = 0;
    do {
        /* With nothing to send or to wait for, this makes no system call. */
        int result = io_uring_submit_and_wait(ring, Py_MAX(least - found, 0));
        if (result < 0 && result != -EINTR && result != -EAGAIN)
            return result;
        found += collect(ring, ended + found);
    } while (found < least || io_uring_sq_ready(ring));
    return found;
}

static Engine engine = {ring_open, ring_turn, ring_close};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "storebench.native._ring",
    .m_size = -1,
};

PyMODINIT_FUNC PyInit__ring(void)
{
    PyObject *module = PyModule_Create(&definition);
    PyObject *capsule = PyCapsule_New(&engine, ENGINE_CAPSULE, NULL);
    if (module && PyModule_AddObjectRef(module, "ENGINE", capsule))
        Py_CLEAR(module);
    Py_XDECREF(capsule);
    return module;
}
