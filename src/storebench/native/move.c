/* Plays a run of one stream's requests with one release of the GIL. move.h describes it. */

#include "move.h"

#include <unistd.h>

#define SAMPLE_ONE_IN 16
#define GLANCE_BYTES 64
/* After each step of its work, a stream looks whether its request has ended, to time it. */
#define STEP_BYTES (256 << 10)

typedef struct {
    Move *move;
    /* What is left of the current request. */
    Request rest;
    int is_in_flight, has_framing;
    int64_t sent_ns, fault_offset;
} Stream;

static void fail(Stream *stream, int fault, int64_t offset)
{
    /* A request that was checked comes before the one that was in flight meanwhile. */
    if (fault && (!stream->move->fault || fault == CORRUPTED))
        stream->move->fault = fault, stream->fault_offset = offset;
}

static void count_ended(Stream *stream)
{
    Request *rest = &stream->rest;
    int64_t count = rest->result;
    stream->is_in_flight = 0;
    if (count <= 0)
        return fail(stream, count ? -count : STOPPED_SHORT, rest->offset);
    fail(stream, note(&stream->move->timings, stream->sent_ns, count), rest->offset);
    rest->data += count, rest->offset += count, rest->size -= count;
}

static void turn(Stream *stream, int sends, int waits)
{
    Request *sent = &stream->rest, *ended[MOST_DEPTH];
    int found = queue_turn(stream->move->queue, &sent, sends, ended, waits);
    if (found < 0)
        sent->result = found, stream->move->has_queue_failed = 1;
    if (found)
        count_ended(stream);
}

static void send(Stream *stream, int waits)
{
    Request *rest = &stream->rest;
    stream->sent_ns = now_ns();
    stream->is_in_flight = 1;
    if (stream->move->queue)
        return turn(stream, 1, waits);
    ssize_t count = TEMP_FAILURE_RETRY(
        rest->is_write ? pwrite(rest->descriptor, rest->data, rest->size, rest->offset)
                       : pread(rest->descriptor, rest->data, rest->size, rest->offset));
    rest->result = count < 0 ? -errno : count;
    count_ended(stream);
}

static size_t size_at(const Move *move, int64_t offset)
{
    return Py_MIN(move->request_bytes, move->end - offset);
}

static void set_out(Stream *stream, uint8_t *data, int64_t offset)
{
    const Move *move = stream->move;
    stream->rest = (Request){move->descriptor, is_write(move->way), data, size_at(move, offset), offset};
}

/* Waits for the request, and goes on after one that fell short. False after a fault. */
static int finish(Stream *stream)
{
    while (stream->is_in_flight || (stream->rest.size && !stream->move->fault))
        stream->is_in_flight ? turn(stream, 0, 1) : send(stream, 1);
    return !stream->move->fault;
}

/* Comparing with the payload is quicker than a CRC, which can then be worked out. */
static void sum(Stream *stream, const uint8_t *data, size_t size, int64_t offset)
{
    Move *move = stream->move;
    size_t start = Py_MIN(size, GLANCE_BYTES);
    int is_payload = !stream->has_framing &&
                     payload_first_difference(move->secret, data, start, offset) == start;
    if (is_payload && payload_first_difference(move->secret, data, size, offset) < size)
        is_payload = 0, stream->has_framing = 1;
    move->crc = is_payload ? payload_crc32c(move->secret, data, size, offset, move->crc)
                           : crc_of(data, size, move->crc);
}

/* False if the data is wrong. */
static int work_on_step(Stream *stream, uint8_t *data, size_t size, int64_t offset)
{
    Move *move = stream->move;
    if (move->way == WRITE_PAYLOAD) {
        (move->queue ? payload_fill_for_device : payload_fill)(move->secret, data, size, offset);
        return 1;
    }
    size_t index = size;
    if (move->way == SUM)
        sum(stream, data, size, offset);
    else if ((index = payload_first_difference(move->secret, data, size, offset)) < size)
        fail(stream, CORRUPTED, offset + index);
    move->checked_bytes += size;
    return index == size;
}

/* Makes or checks the data of the request at `offset`. */
static void work(Stream *stream, uint8_t *data, int64_t offset)
{
    Move *move = stream->move;
    size_t size = size_at(move, offset);
    if (move->way == WRITE_AS_IS || move->way == CHECK_NONE)
        return;
    if (move->way == CHECK_SAMPLE) { /* As `sample` in storage/transfer.py. */
        size_t length = (size + SAMPLE_ONE_IN - 1) / SAMPLE_ONE_IN;
        size_t start = Py_MIN(offset / move->request_bytes % SAMPLE_ONE_IN * length, size - length);
        data += start, offset += start, size = length;
    }
    for (; size && stream->is_in_flight; turn(stream, 0, 0)) {
        size_t step = Py_MIN(STEP_BYTES, size);
        if (!work_on_step(stream, data, step, offset))
            return;
        data += step, offset += step, size -= step;
    }
    int64_t start_ns = now_ns();
    work_on_step(stream, data, size, offset);
    move->payload_ns += now_ns() - start_ns;
}

static uint8_t *take_spare(Move *move)
{
    return move->queue ? __atomic_exchange_n(move->spare, NULL, __ATOMIC_ACQUIRE) : NULL;
}

static void keep_spare(Move *move, uint8_t *taken)
{
    __atomic_store_n(move->spare, move->buffer, __ATOMIC_RELEASE);
    move->buffer = taken;
}

static void write_run(Stream *stream, Move *move, int64_t end_ns)
{
    uint8_t *spare = NULL;
    for (int goes_on = 1; goes_on && !move->fault;) {
        if (!spare)
            work(stream, move->buffer, move->offset);
        set_out(stream, move->buffer, move->offset);
        move->offset += stream->rest.size;
        goes_on = move->offset < move->end && now_ns() < end_ns;
        if ((spare = goes_on ? take_spare(move) : NULL)) {
            send(stream, 0);
            work(stream, spare, move->offset);
        }
        finish(stream);
        if (spare)
            keep_spare(move, spare);
    }
}

static void read_run(Stream *stream, Move *move, int64_t end_ns)
{
    set_out(stream, move->buffer, move->offset);
    for (int goes_on = 1; goes_on && finish(stream);) {
        int64_t offset = move->offset;
        move->offset += size_at(move, offset);
        goes_on = move->offset < move->end && now_ns() < end_ns;
        uint8_t *spare = goes_on ? take_spare(move) : NULL;
        set_out(stream, spare ? spare : move->buffer, move->offset);
        if (spare)
            send(stream, 0);
        work(stream, move->buffer, offset);
        if (spare)
            keep_spare(move, spare);
    }
}

void move_run(Move *move)
{
    Stream stream = {move};
    (is_write(move->way) ? write_run : read_run)(&stream, move, now_ns() + LONGEST_RUN_NS);
    if (move->fault)
        move->offset = stream.fault_offset;
}

PyObject *move_requests(PyObject *module, PyObject *arguments)
{
    Move move = {0};
    Py_buffer buffer;
    PyObject *queue, *result = NULL;
    unsigned long spare;
    int way;
    if (!PyArg_ParseTuple(arguments, "w*OkiiO&LLLI", &buffer, &queue, &spare, &move.descriptor, &way,
                          to_secret, &move.secret, &move.offset, &move.end, &move.request_bytes,
                          &move.crc))
        return NULL;
    move.way = way, move.buffer = buffer.buf, move.spare = (uint8_t **)spare;
    if (move.offset < 0 || move.offset >= move.end || move.request_bytes < 1 ||
        move.request_bytes > buffer.len)
        PyErr_Format(PyExc_ValueError, "there are no requests, or they do not fit the buffer");
    else if (queue == Py_None || to_queue(queue, &move.queue)) {
        Py_BEGIN_ALLOW_THREADS
        move_run(&move);
        Py_END_ALLOW_THREADS
        unsigned long held = move.has_queue_failed ? 0 : (uintptr_t)move.buffer;
        result = Py_BuildValue("NkLLLIi", timings_list(&move.timings), held, move.offset,
                               move.payload_ns, move.checked_bytes, move.crc, move.fault);
    }
    PyBuffer_Release(&buffer);
    return result;
}
