/* Lays a format's framing and seals over payload. workloads/datasets/stream.py has the twin. */

#include "native.h"

/* workloads/datasets/formats/layout.py has the same list. */
enum { GO_ON, SPLIT, SEAL };
#define NO_OUTER (-1)

typedef struct {
    Py_ssize_t used, summed;
    unsigned crc, key;
    long long outer, spans;
} Cursor;

static void sum(Cursor *at, const uint8_t *data)
{
    at->crc = crc_of(data + at->summed, at->used - at->summed, at->crc);
    at->summed = at->used;
}

static void put(Cursor *at, uint8_t *data, const void *bytes, size_t size)
{
    memcpy(data + at->used, bytes, size);
    at->used += size;
}

static void seal(Cursor *at, uint8_t *data, uint32_t key_step)
{
    uint32_t ending[2] = {at->outer == NO_OUTER ? at->crc : at->crc ^ at->outer};
    if (at->outer != NO_OUTER)
        ending[1] = record_crc(ending[0], at->crc);
    put(at, data, ending, at->outer == NO_OUTER ? SEAL_BYTES : sizeof ending);
    at->summed = at->used, at->crc = at->key += key_step, at->outer = NO_OUTER, at->spans++;
}

PyObject *lay_steps(PyObject *module, PyObject *arguments)
{
    Py_buffer buffer;
    Secret secret;
    PyObject *steps;
    Py_ssize_t place, stop;
    long long offset;
    unsigned key_step;
    Cursor at = {0};
    if (!PyArg_ParseTuple(arguments, "w*O&LO!nn(nnIL)II", &buffer, to_secret, &secret, &offset,
                          &PyList_Type, &steps, &place, &stop, &at.used, &at.summed, &at.crc,
                          &at.outer, &at.key, &key_step))
        return NULL;
    uint8_t *data = buffer.buf;
    int is_valid = place >= 0 && PyList_GET_SIZE(steps) && 0 <= at.summed && at.summed <= at.used;
    for (; is_valid && place < stop; place++) {
        const char *framing;
        Py_ssize_t framing_bytes, size;
        int then;
        PyObject *step = PyList_GET_ITEM(steps, place % PyList_GET_SIZE(steps));
        if (!PyArg_Parse(step, "(y#ni)", &framing, &framing_bytes, &size, &then) || size < 0 ||
            size > buffer.len - at.used - framing_bytes - 2 * SEAL_BYTES)
            break;
        put(&at, data, framing, framing_bytes);
        sum(&at, data);
        at.crc = payload_crc32c(secret, data + at.used, size, offset + at.used, at.crc);
        at.summed = at.used += size;
        if (then == SPLIT)
            at.outer = at.crc, at.crc = 0;
        else if (then == SEAL)
            seal(&at, data, key_step);
    }
    PyBuffer_Release(&buffer);
    if (PyErr_Occurred())
        return NULL;
    return Py_BuildValue("nL(nnIL)", place, at.spans, at.used, at.summed, at.crc, at.outer);
}
