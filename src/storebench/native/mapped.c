/* Reads a mapped file. A page that cannot be had ends the call, and not the process. */

#include "native.h"

#include <setjmp.h>
#include <signal.h>

/* No page is smaller. */
#define PAGE_BYTES 4096

typedef struct {
    const uint8_t *start;
    Py_ssize_t piece_bytes, pieces, stride_bytes;
    /* For a copy. */
    uint8_t *into;
    /* For a check. */
    Secret secret;
    long long offset, wrong_offset, fetch_ns;
} Access;

static _Thread_local sigjmp_buf *volatile way_out;
static struct sigaction displaced;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
    if (way_out && info->si_code > 0) /* A fault, and no signal that a process sent. */
        siglongjmp(*way_out, 1);
    /* The displaced handler gets one turn, since it may pass the signal back to this one. */
    sigaction(SIGBUS, &displaced, NULL);
    displaced = (struct sigaction){.sa_handler = SIG_DFL};
    raise(SIGBUS);
}

/* Before every access, because faulthandler, MPI and PyTorch's workers set their own handlers. */
void catch_bus_errors(void)
{
    struct sigaction ours = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_NODEFER};
    struct sigaction found;
    sigaction(SIGBUS, NULL, &found);
    if (found.sa_sigaction != on_bus_error)
        sigaction(SIGBUS, &ours, &displaced);
    static _Thread_local int is_unblocked; /* A fault kills a thread that blocks the signal. */
    if (!is_unblocked) {
        sigaddset(&ours.sa_mask, SIGBUS);
        is_unblocked = !pthread_sigmask(SIG_UNBLOCK, &ours.sa_mask, NULL);
    }
}

/* False if a page failed. */
static int survives(void (*work)(Access *), Access *access)
{
    sigjmp_buf landing;
    volatile int is_whole = 0;
    if (!sigsetjmp(landing, 0)) {
        way_out = &landing;
        __asm__ volatile("" ::: "memory"); /* No load may move out from between these two. */
        work(access);
        __asm__ volatile("" ::: "memory");
        is_whole = 1;
    }
    way_out = NULL;
    return is_whole;
}

static int guarded(void (*work)(Access *), Access *access)
{
    int is_whole;
    catch_bus_errors();
    Py_BEGIN_ALLOW_THREADS
    is_whole = survives(work, access);
    Py_END_ALLOW_THREADS
    return is_whole;
}

/* Takes the faults in the file's order. memcpy may start at the end, and so move the read-ahead. */
static void fetch(Access *access)
{
    for (Py_ssize_t piece = 0; piece < access->pieces; piece++) {
        uintptr_t at = (uintptr_t)access->start + piece * access->stride_bytes;
        for (uintptr_t end = at + access->piece_bytes; at < end; at = (at | (PAGE_BYTES - 1)) + 1)
            (void)*(const volatile uint8_t *)at;
    }
}

static void copy(Access *access)
{
    fetch(access);
    for (Py_ssize_t piece = 0; piece < access->pieces; piece++)
        memcpy(access->into + piece * access->piece_bytes,
               access->start + piece * access->stride_bytes, access->piece_bytes);
}

static void check(Access *access)
{
    int64_t start_ns = now_ns();
    fetch(access);
    access->fetch_ns = now_ns() - start_ns;
    for (Py_ssize_t piece = 0; piece < access->pieces && access->wrong_offset < 0; piece++) {
        size_t size = access->piece_bytes, skip = piece * access->stride_bytes;
        size_t index = payload_first_difference(access->secret, access->start + skip, size,
                                                access->offset + skip);
        if (index < size)
            access->wrong_offset = access->offset + skip + index;
    }
}

int copy_pages(uint8_t *into, const uint8_t *mapped, size_t size)
{
    return survives(copy, &(Access){.start = mapped, .piece_bytes = size, .pieces = 1, .into = into});
}

PyObject *copy_mapped(PyObject *module, PyObject *arguments)
{
    Py_buffer into;
    unsigned long address;
    Access access = {0};
    if (!PyArg_ParseTuple(arguments, "w*knn", &into, &address, &access.pieces,
                          &access.stride_bytes))
        return NULL;
    access.start = (const uint8_t *)address;
    access.into = into.buf;
    access.piece_bytes = into.len / Py_MAX(access.pieces, 1);
    int is_whole = guarded(copy, &access);
    PyBuffer_Release(&into);
    return PyBool_FromLong(is_whole);
}

PyObject *check_mapped(PyObject *module, PyObject *arguments)
{
    unsigned long address;
    Access access = {.wrong_offset = -1};
    if (!PyArg_ParseTuple(arguments, "O&kLnnn", to_secret, &access.secret, &address, &access.offset,
                          &access.piece_bytes, &access.pieces, &access.stride_bytes))
        return NULL;
    access.start = (const uint8_t *)address + access.offset;
    PyObject *is_whole = guarded(check, &access) ? Py_True : Py_False;
    if (access.wrong_offset < 0)
        return Py_BuildValue("OLO", is_whole, access.fetch_ns, Py_None);
    return Py_BuildValue("OLL", is_whole, access.fetch_ns, access.wrong_offset);
}
