/* Turns payload into a JPEG's scan. workloads/datasets/formats/jpeg.py describes it. */

#include "native.h"

#define BLOCK_BYTES 64
#define LARGEST_COEFFICIENT 0xFD
#define SAME_BRIGHTNESS 0xFE

CLONED_FOR("avx2") static void limit(uint8_t *data, size_t size, size_t done)
{
    uint8_t least[BLOCK_BYTES] = {0};
    least[-done % BLOCK_BYTES] = SAME_BRIGHTNESS;
    for (; size >= BLOCK_BYTES; data += BLOCK_BYTES, size -= BLOCK_BYTES)
#pragma GCC unroll 4
        for (int at = 0; at < BLOCK_BYTES; at++) {
            uint8_t byte = Py_MIN(data[at], LARGEST_COEFFICIENT);
            data[at] = Py_MAX(byte, least[at]);
        }
    for (size_t at = 0; at < size; at++)
        data[at] = Py_MAX(Py_MIN(data[at], LARGEST_COEFFICIENT), least[at]);
}

void make_jpeg_scan(uint8_t *data, size_t size, size_t done)
{
    /* Stores that straddle cache lines take twice as long. */
    size_t head = Py_MIN(-(uintptr_t)data % BLOCK_BYTES, size);
    limit(data, head, done);
    limit(data + head, size - head, done + head);
}

PyObject *jpeg_scan(PyObject *module, PyObject *arguments)
{
    Py_buffer buffer;
    Py_ssize_t done;
    if (!PyArg_ParseTuple(arguments, "w*n", &buffer, &done))
        return NULL;
    make_jpeg_scan(buffer.buf, buffer.len, done);
    PyBuffer_Release(&buffer);
    Py_RETURN_NONE;
}
