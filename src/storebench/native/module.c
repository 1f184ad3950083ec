/* The module, and its functions over buffers. */

#include "native.h"

/* Less than this is done sooner than the GIL could go to another thread and come back. */
#define HOLD_GIL_BYTES (512 << 10)

static PyThreadState *let_go(const Py_buffer *buffer)
{
    return buffer->len > HOLD_GIL_BYTES ? PyEval_SaveThread() : NULL;
}

static void take_back(PyThreadState *thread, Py_buffer *buffer)
{
    if (thread)
        PyEval_RestoreThread(thread);
    PyBuffer_Release(buffer);
}

static int is_bytes(PyObject *bytes, Py_ssize_t size)
{
    if (PyBytes_Check(bytes) && PyBytes_GET_SIZE(bytes) == size)
        return 1;
    PyErr_Format(PyExc_ValueError, "expected %zd bytes", size);
    return 0;
}

int to_secret(PyObject *bytes, void *secret)
{
    return is_bytes(bytes, sizeof(Secret)) &&
           memcpy(secret, PyBytes_AS_STRING(bytes), sizeof(Secret));
}

PyObject *list_of(const int64_t *values, size_t count)
{
    PyObject *list = PyList_New(count);
    for (size_t index = 0; list && index < count; index++) {
        PyObject *value = PyLong_FromLongLong(values[index]);
        if (value)
            PyList_SET_ITEM(list, index, value);
        else
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *load_pool(PyObject *module, PyObject *pool)
{
    if (!is_bytes(pool, CHUNK_BYTES))
        return NULL;
    payload_load_pool((const uint8_t *)PyBytes_AS_STRING(pool));
    Py_RETURN_NONE;
}

static PyObject *fill(PyObject *module, PyObject *arguments)
{
    Secret secret;
    Py_buffer buffer;
    long long offset;
    if (!PyArg_ParseTuple(arguments, "O&w*L", to_secret, &secret, &buffer, &offset))
        return NULL;
    PyThreadState *thread = let_go(&buffer);
    payload_fill(secret, buffer.buf, buffer.len, offset);
    take_back(thread, &buffer);
    Py_RETURN_NONE;
}

static PyObject *first_difference(PyObject *module, PyObject *arguments)
{
    Secret secret;
    Py_buffer buffer;
    long long offset;
    if (!PyArg_ParseTuple(arguments, "O&y*L", to_secret, &secret, &buffer, &offset))
        return NULL;
    PyThreadState *thread = let_go(&buffer);
    size_t size = buffer.len, index = payload_first_difference(secret, buffer.buf, size, offset);
    take_back(thread, &buffer);
    return index < size ? PyLong_FromUnsignedLongLong(offset + index) : Py_NewRef(Py_None);
}

static PyObject *summed(PyObject *arguments, uint32_t (*sum)(const uint8_t *, size_t, uint32_t))
{
    Py_buffer buffer;
    unsigned crc = 0;
    if (!PyArg_ParseTuple(arguments, "y*|I", &buffer, &crc))
        return NULL;
    PyThreadState *thread = let_go(&buffer);
    crc = sum(buffer.buf, buffer.len, crc);
    take_back(thread, &buffer);
    return PyLong_FromUnsignedLong(crc);
}

static PyObject *crc32c(PyObject *module, PyObject *arguments)
{
    return summed(arguments, crc_of);
}

static PyObject *crc32c_narrow(PyObject *module, PyObject *arguments)
{
    return summed(arguments, crc_of_narrow);
}

static PyMethodDef functions[] = {
    {"load_pool", load_pool, METH_O, NULL},
    {"fill", fill, METH_VARARGS, NULL},
    {"first_difference", first_difference, METH_VARARGS, NULL},
    {"rehearse", first_difference, METH_VARARGS, NULL},
    {"crc32c", crc32c, METH_VARARGS, NULL},
    {"crc32c_narrow", crc32c_narrow, METH_VARARGS, NULL},
    {"payload_crc", payload_crc, METH_VARARGS, NULL},
    {"lay_steps", lay_steps, METH_VARARGS, NULL},
    {"jpeg_scan", jpeg_scan, METH_VARARGS, NULL},
    {"count_buckets", count_buckets, METH_VARARGS, NULL},
    {"move_requests", move_requests, METH_VARARGS, NULL},
    {"move_files", move_files, METH_VARARGS, NULL},
    {"read_files", read_files, METH_VARARGS, NULL},
    {"read_samples", read_samples, METH_VARARGS, NULL},
    {"new_flight", new_flight, METH_VARARGS, NULL},
    {"read_queued", read_queued, METH_VARARGS, NULL},
    {"land", land, METH_O, NULL},
    {"read_steps", read_steps, METH_VARARGS, NULL},
    {"new_queue", new_queue, METH_VARARGS, NULL},
    {"read_together", read_together, METH_VARARGS, NULL},
    {"copy_mapped", copy_mapped, METH_VARARGS, NULL},
    {"check_mapped", check_mapped, METH_VARARGS, NULL},
    {"seal_run", seal_run, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "storebench.native._compiled",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__compiled(void)
{
    if (!crc_set_up())
        return PyErr_Format(PyExc_ImportError, "this CPU lacks " NEEDED_INSTRUCTIONS);
    return PyModule_Create(&definition);
}
