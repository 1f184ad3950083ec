/* Seals a run of small samples in one call. workloads/datasets/seals.py describes the chain. */

#include "native.h"

PyObject *seal_run(PyObject *module, PyObject *arguments)
{
    Py_buffer buffer;
    Py_ssize_t size;
    unsigned crc, mask, step;
    if (!PyArg_ParseTuple(arguments, "w*nIII", &buffer, &size, &crc, &mask, &step))
        return NULL;
    uint32_t seal;
    if (size < (Py_ssize_t)sizeof seal || buffer.len % size) {
        PyBuffer_Release(&buffer);
        return PyErr_Format(PyExc_ValueError, "the buffer must be whole spans with room for seals");
    }
    Py_BEGIN_ALLOW_THREADS
    uint8_t *end = (uint8_t *)buffer.buf + buffer.len;
    for (uint8_t *span = buffer.buf; span < end; span += size, mask += step) {
        seal = crc_of(span, size - sizeof seal, crc) ^ mask;
        memcpy(span + size - sizeof seal, &seal, sizeof seal);
        /* The CRC of a sealed span is that of its mask alone. */
        crc = crc_of((const uint8_t *)&mask, sizeof seal, 0);
    }
    Py_END_ALLOW_THREADS
    PyBuffer_Release(&buffer);
    Py_RETURN_NONE;
}
