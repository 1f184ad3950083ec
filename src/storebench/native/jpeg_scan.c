/* Turns payload into a JPEG's scan. workloads/datasets/formats/jpeg.py describes it. */

#include "native.h"

#define BLOCK_BYTES 64
#define LARGEST_COEFFICIENT 0xFD
#define SAME_BRIGHTNESS 0xFE

PyObject *jpeg_scan(PyObject *module, PyObject *arguments)
{
    Py_buffer buffer;
    Py_ssize_t done;
    if (!PyArg_ParseTuple(arguments, "w*n", &buffer, &done))
        return NULL;
    uint8_t *data = buffer.buf, *end = data + buffer.len, least[BLOCK_BYTES] = {0};
    least[-(size_t)done % BLOCK_BYTES] = SAME_BRIGHTNESS;
    for (; end - data >= BLOCK_BYTES; data += BLOCK_BYTES)
#pragma GCC unroll 4
        for (int at = 0; at < BLOCK_BYTES; at++) {
            uint8_t byte = Py_MIN(data[at], LARGEST_COEFFICIENT);
            data[at] = Py_MAX(byte, least[at]);
        }
    for (int at = 0; at < end - data; at++)
        data[at] = Py_MAX(Py_MIN(data[at], LARGEST_COEFFICIENT), least[at]);
    PyBuffer_Release(&buffer);
    Py_RETURN_NONE;
}
