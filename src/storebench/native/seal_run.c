/* Seals a run of small samples in one call. workloads/datasets/seals.py describes the chain. */

#include "native.h"

#define GROUP_SPANS 12

static void seal_spans(uint8_t *span, size_t spans, size_t size, uint32_t crc, uint32_t mask,
                       uint32_t step)
{
    for (size_t count; (count = Py_MIN(spans, GROUP_SPANS)); spans -= count) {
        uint32_t crcs[GROUP_SPANS], masks[GROUP_SPANS];
        for (size_t n = 0; n < count; n++, mask += step) {
            crcs[n] = crc;
            masks[n] = mask;
            /* The CRC of a sealed span is that of its mask alone, so none waits for another. */
            crc = crc_of((const uint8_t *)&mask, SEAL_BYTES, 0);
        }
        crc_of_each(span, size - SEAL_BYTES, size, crcs, count);
        for (size_t n = 0; n < count; n++, span += size) {
            uint32_t seal = crcs[n] ^ masks[n];
            memcpy(span + size - SEAL_BYTES, &seal, SEAL_BYTES);
        }
    }
}

PyObject *seal_run(PyObject *module, PyObject *arguments)
{
    Py_buffer buffer;
    Py_ssize_t size;
    unsigned crc, mask, step;
    if (!PyArg_ParseTuple(arguments, "w*nIII", &buffer, &size, &crc, &mask, &step))
        return NULL;
    if (size < SEAL_BYTES || buffer.len % size) {
        PyBuffer_Release(&buffer);
        return PyErr_Format(PyExc_ValueError, "the buffer must be whole spans with room for seals");
    }
    Py_BEGIN_ALLOW_THREADS
    seal_spans(buffer.buf, buffer.len / size, size, crc, mask, step);
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&buffer);
    Py_RETURN_NONE;
}
