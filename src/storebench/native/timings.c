/* The times and sizes of requests: gathered without the GIL, and later added up. */

#include "native.h"

#include <math.h>

int note_pair(Timings *timings, int64_t elapsed_ns, int64_t size)
{
    if (timings->count == timings->room) {
        size_t room = 2 * timings->room + 64;
        int64_t *values = realloc(timings->values, room * sizeof *values);
        if (!values)
            return ENOMEM;
        timings->values = values;
        timings->room = room;
    }
    timings->values[timings->count++] = elapsed_ns;
    timings->values[timings->count++] = size;
    return 0;
}

PyObject *timings_list(Timings *timings)
{
    PyObject *list = list_of(timings->values, timings->count);
    free(timings->values);
    return list;
}

PyObject *count_buckets(PyObject *module, PyObject *arguments)
{
    PyObject *times;
    int per_doubling;
    if (!PyArg_ParseTuple(arguments, "O!i", &PyList_Type, &times, &per_doubling))
        return NULL;
    if (per_doubling < 1)
        return PyErr_Format(PyExc_ValueError, "a doubling needs a bucket");
    size_t buckets = 64 * (size_t)per_doubling;
    uint32_t *counts = PyMem_Calloc(buckets, sizeof *counts);
    if (!counts)
        return PyErr_NoMemory();
    for (Py_ssize_t index = 0; index < PyList_GET_SIZE(times); index++) {
        double time_ns = PyLong_AsDouble(PyList_GET_ITEM(times, index));
        counts[time_ns > 0 ? Py_MIN((size_t)(log2(time_ns) * per_doubling), buckets - 1) : 0]++;
    }
    Timings found = {0};
    int error = 0;
    for (size_t bucket = 0; bucket < buckets && !error; bucket++)
        error = counts[bucket] ? note_pair(&found, bucket, counts[bucket]) : 0;
    PyMem_Free(counts);
    if (!error && !PyErr_Occurred())
        return timings_list(&found);
    free(found.values);
    return error ? PyErr_NoMemory() : NULL;
}
