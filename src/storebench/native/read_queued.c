/* Keeps samples' reads in flight through a queue, also between calls, and verifies each. */

#include "queue.h"
#include "sample_rows.h"

#define FLIGHT_CAPSULE "storebench.flight"
#define MOST_READS 1024
/* After checking this much it looks at the queue again, so that a read's end is seen in time. */
#define CHECK_BYTES 65536
/* With no rows to send, it returns after this long, since there may be room for more by then. */
#define STARVED_NS 1000000
/* Small direct reads are sent so many to a system call. Any other may take long to submit, which
 * would count in its neighbours' latency. With more, a device idles while the client checks. */
#define BURST 4

typedef struct {
    Request request;
    Row row;
    uint8_t *memory;
    /* The row's place among all that were sent, or -1 while the lane is free. */
    int64_t number;
    /* In flight, when it was sent. Otherwise how long it has taken, to which a further read adds. */
    int64_t time_ns;
} Lane;

typedef struct {
    PyObject *queue_object;
    Queue *queue;
    Py_buffer buffer;
    int64_t block, lane_bytes, sent, queue_ns;
    int depth, in_flight, free_count, ended_first, ended_count, has_overlapped, error, burst;
    Lane *free[MOST_DEPTH], *ended[MOST_DEPTH];
    Lane lanes[];
} Flight;

typedef struct {
    const Row *rows, *rows_end;
    const Slot *slots;
    size_t slot_count;
    int64_t goal, due, faulty;
    int fault, done;
    int64_t reads[2 * MOST_READS], checks[2 * MOST_READS];
} Call;

/* Sends some, or else waits for `wait_ns`: not at all with 0, and without a limit with -1. */
static void turn(Flight *flight, Request **sent, int count, long wait_ns)
{
    Request *ended[MOST_DEPTH];
    Queue *queue = flight->queue;
    int64_t start_ns = now_ns();
    for (int n = 0; n < count; n++)
        ((Lane *)sent[n])->time_ns = start_ns - ((Lane *)sent[n])->time_ns;
    flight->in_flight += count;
    int found = wait_ns > 0 ? queue->engine->wait(queue->state, ended, wait_ns)
                            : queue_turn(queue, sent, count, ended, wait_ns < 0);
    int64_t end_ns = now_ns();
    flight->queue_ns += end_ns - start_ns;
    if (found < 0)
        flight->error = -found;
    for (int n = 0; n < found; n++, flight->in_flight--) {
        Lane *lane = (Lane *)ended[n];
        lane->time_ns = end_ns - lane->time_ns;
        flight->ended[(flight->ended_first + flight->ended_count++) % MOST_DEPTH] = lane;
    }
    flight->has_overlapped |= flight->in_flight > 0;
}

/* Fills the free lanes. False if it stopped for want of a row whose file is open. */
static int send_rows(Flight *flight, Call *call)
{
    Request *sent[MOST_DEPTH];
    int count = 0;
    while (flight->free_count && call->rows < call->rows_end && !flight->error) {
        const Row *row = call->rows;
        int64_t descriptor = handle_of(row, call->slots, call->slot_count);
        if (descriptor < 0)
            break;
        int64_t block = flight->block, offset = row->start - row->start % block;
        size_t size = (row->end - offset + block - 1) / block * block;
        if (row->way == BY_PYTHON || size > (size_t)flight->lane_bytes) {
            flight->error = EINVAL;
            break;
        }
        Lane *lane = flight->free[--flight->free_count];
        lane->request = (Request){descriptor, 0, lane->memory, size, offset};
        lane->row = *call->rows++;
        lane->number = flight->sent++;
        lane->time_ns = 0;
        sent[count++] = &lane->request;
        if (count == flight->burst) {
            turn(flight, sent, count, 0);
            count = 0;
        }
    }
    if (count)
        turn(flight, sent, count, 0);
    return !flight->free_count;
}

/* Takes the read that ended first. Returns how many bytes it checked. */
static int64_t finish(Flight *flight, Call *call)
{
    Lane *lane = flight->ended[flight->ended_first];
    flight->ended_first = (flight->ended_first + 1) % MOST_DEPTH;
    flight->ended_count--;
    const Row *row = &lane->row;
    Request *read = &lane->request;
    int64_t got = read->result, least = row->end - read->offset, start_ns = now_ns();
    if (got > 0 && got < least && !is_cut(got, read->size, least)) {
        *read = (Request){read->descriptor, 0, read->data + got, read->size - got, read->offset + got};
        turn(flight, &read, 1, 0);
        return 0;
    }
    if (got < least)
        call->fault = got < 0 ? -got : SHORT;
    else if (row->way != UNCHECKED && !is_sound(row, lane->memory + row->start % flight->block))
        call->fault = BROKEN_SEAL;
    if (call->fault) {
        call->faulty = lane->number;
        return 0;
    }
    int at = 2 * call->done++;
    call->reads[at] = lane->time_ns;
    call->reads[at + 1] = row->end - row->start;
    call->checks[at] = now_ns() - start_ns;
    call->checks[at + 1] = row->way == UNCHECKED ? 0 : row->end - row->start;
    call->due -= lane->number < call->goal;
    lane->number = -1;
    flight->free[flight->free_count++] = lane;
    return call->checks[at + 1];
}

/* Whether the caller has what it waits for, or the call has used up its room or its time. */
static int is_over(const Call *call, int64_t end_ns)
{
    return call->due <= 0 || call->done > MOST_READS - MOST_DEPTH || now_ns() >= end_ns;
}

static void run(Flight *flight, Call *call)
{
    int is_starved = call->rows == call->rows_end && flight->free_count;
    int64_t end_ns = now_ns() + (is_starved ? STARVED_NS : LONGEST_RUN_NS);
    while (!call->fault) {
        int is_full = send_rows(flight, call);
        int is_empty = flight->free_count == flight->depth;
        if (flight->error || is_empty || is_over(call, end_ns))
            break;
        /* A free lane needs a row or a file from the caller. While nothing has overlapped, the
         * reads that have ended come first, since the caller judges the mount by them. */
        if (!is_full && !is_starved && (flight->has_overlapped || !flight->ended_count))
            break;
        if (!flight->ended_count)
            turn(flight, NULL, 0, is_full ? -1 : STARVED_NS);
        int64_t checked = 0;
        while (flight->ended_count && checked < CHECK_BYTES && !call->fault &&
               call->done < MOST_READS && !flight->error)
            checked += finish(flight, call);
        if (checked >= CHECK_BYTES && flight->in_flight && !flight->error)
            turn(flight, NULL, 0, 0);
    }
}

/* How many of the rows that were sent have a number below `limit`, and are not finished. */
static int64_t unfinished(const Flight *flight, int64_t limit, int64_t *first)
{
    int64_t count = 0;
    *first = flight->sent;
    for (const Lane *lane = flight->lanes; lane < flight->lanes + flight->depth; lane++)
        if (lane->number >= 0) {
            count += lane->number < limit;
            *first = Py_MIN(*first, lane->number);
        }
    return count;
}

static int to_flight(PyObject *capsule, void *flight)
{
    return (*(Flight **)flight = PyCapsule_GetPointer(capsule, FLIGHT_CAPSULE)) != NULL;
}

static PyObject *failure(const Flight *flight)
{
    errno = flight->error;
    return PyErr_SetFromErrno(PyExc_OSError);
}

PyObject *read_queued(PyObject *module, PyObject *arguments)
{
    Flight *flight;
    Py_buffer rows, slots;
    long long goal;
    if (!PyArg_ParseTuple(arguments, "O&y*y*L", to_flight, &flight, &rows, &slots, &goal))
        return NULL;
    Call call;
    int64_t first;
    call.rows = rows.buf;
    call.rows_end = call.rows + rows.len / sizeof(Row);
    call.slots = slots.buf;
    call.slot_count = slots.len / sizeof(Slot);
    call.goal = goal;
    call.due = unfinished(flight, goal, &first) + Py_MAX(goal - flight->sent, 0);
    call.faulty = call.fault = call.done = 0;
    if (!call.slot_count)
        flight->error = EINVAL;
    Py_BEGIN_ALLOW_THREADS
    run(flight, &call);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&rows);
    PyBuffer_Release(&slots);
    if (flight->error)
        return failure(flight);
    unfinished(flight, goal, &first);
    long long queue_ns = flight->queue_ns;
    flight->queue_ns = 0; /* Not at the start, since a `land` in between adds to it. */
    return Py_BuildValue("NNLLLiiiL", list_of(call.reads, 2 * call.done),
                         list_of(call.checks, 2 * call.done), queue_ns,
                         (long long)flight->sent, (long long)first, flight->free_count,
                         flight->has_overlapped, call.fault, (long long)call.faulty);
}

PyObject *land(PyObject *module, PyObject *capsule)
{
    Flight *flight;
    if (!to_flight(capsule, &flight))
        return NULL;
    flight->error = 0;
    Py_BEGIN_ALLOW_THREADS
    while (flight->in_flight && !flight->error)
        turn(flight, NULL, 0, -1);
    Py_END_ALLOW_THREADS
    return flight->error ? failure(flight) : Py_NewRef(Py_None);
}

static void end_flight(PyObject *capsule)
{
    Flight *flight = PyCapsule_GetPointer(capsule, FLIGHT_CAPSULE);
    /* Only if the queue failed. The kernel may still write to the buffer, so it stays. */
    if (flight->in_flight)
        return;
    PyBuffer_Release(&flight->buffer);
    Py_DECREF(flight->queue_object);
    PyMem_Free(flight);
}

PyObject *new_flight(PyObject *module, PyObject *arguments)
{
    PyObject *queue_object, *memory;
    Queue *queue;
    int depth;
    long long block;
    if (!PyArg_ParseTuple(arguments, "OOiL", &queue_object, &memory, &depth, &block) ||
        !to_queue(queue_object, &queue))
        return NULL;
    if (depth < 1 || depth > queue->depth || block < 1)
        return PyErr_Format(PyExc_ValueError, "the depth does not fit the queue, or no block size");
    Flight *flight = PyMem_Calloc(1, sizeof *flight + depth * sizeof(Lane));
    if (!flight)
        return PyErr_NoMemory();
    if (PyObject_GetBuffer(memory, &flight->buffer, PyBUF_WRITABLE)) {
        PyMem_Free(flight);
        return NULL;
    }
    flight->queue_object = Py_NewRef(queue_object);
    flight->queue = queue;
    flight->block = block;
    flight->lane_bytes = flight->buffer.len / depth;
    flight->burst = block > 1 && flight->lane_bytes <= CHECK_BYTES ? BURST : 1;
    flight->depth = flight->free_count = depth;
    for (int n = 0; n < depth; n++) {
        Lane *lane = flight->free[n] = flight->lanes + n;
        lane->memory = (uint8_t *)flight->buffer.buf + n * flight->lane_bytes;
        lane->number = -1;
    }
    PyObject *capsule = PyCapsule_New(flight, FLIGHT_CAPSULE, end_flight);
    if (!capsule) {
        PyBuffer_Release(&flight->buffer);
        Py_DECREF(queue_object);
        PyMem_Free(flight);
    }
    return capsule;
}
