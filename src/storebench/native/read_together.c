/* Reads pieces of payload files all at once through a queue, and verifies them. */

#include "queue.h"

typedef struct {
    int64_t descriptor;
    Secret secret;
} File;

static PyObject *run(Queue *queue, Request *reads, const Secret *secrets, int count)
{
    Request *sent[MOST_DEPTH], *ended[MOST_DEPTH];
    int64_t timings[2 * MOST_DEPTH], submit_ns, check_ns = 0;
    int done = 0, bad = -1, found;
    uint64_t word = 0;
    for (int n = 0; n < count; n++)
        sent[n] = reads + n;
    Py_BEGIN_ALLOW_THREADS
    int64_t start_ns = now_ns();
    found = queue_turn(queue, sent, count, ended, count == 1);
    submit_ns = now_ns() - start_ns;
    while (found >= 0) {
        int64_t end_ns = now_ns();
        for (int n = 0; n < found; n++, done++) {
            const Request *read = ended[n];
            size_t size = read->size;
            timings[2 * done] = end_ns - start_ns;
            timings[2 * done + 1] = size;
            if (read->result == (int64_t)size &&
                payload_first_difference(secrets[read - reads], read->data, size, read->offset) >= size)
                word ^= *(const Word *)read->data;
            else if (bad < 0)
                bad = read - reads;
        }
        check_ns += now_ns() - end_ns;
        if (done == count)
            break;
        found = queue_turn(queue, NULL, 0, ended, 1);
    }
    Py_END_ALLOW_THREADS
    if (found < 0)
        return errno = -found, PyErr_SetFromErrno(PyExc_OSError);
    return Py_BuildValue("NLLKiL", list_of(timings, 2 * done), (long long)submit_ns,
                         (long long)check_ns, (unsigned long long)word, bad,
                         (long long)(bad < 0 ? 0 : reads[bad].result));
}

PyObject *read_together(PyObject *module, PyObject *arguments)
{
    Queue *queue;
    Py_buffer buffer, table;
    PyObject *places, *result = NULL;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(arguments, "O&w*y*O!n", to_queue, &queue, &buffer, &table, &PyList_Type,
                          &places, &size))
        return NULL;
    const File *files = table.buf;
    Request reads[MOST_DEPTH];
    Secret secrets[MOST_DEPTH];
    Py_ssize_t count = PyList_GET_SIZE(places), ready = 0;
    int fits = 0 < count && count <= queue->depth && size >= 8 && size <= buffer.len / count;
    for (; fits && ready < count; ready++) {
        Py_ssize_t number;
        long long offset;
        if (!PyArg_Parse(PyList_GET_ITEM(places, ready), "(nL)", &number, &offset) ||
            (size_t)number >= table.len / sizeof(File))
            break;
        secrets[ready] = files[number].secret;
        reads[ready] = (Request){
            .descriptor = files[number].descriptor,
            .data = (uint8_t *)buffer.buf + ready * size,
            .size = size,
            .offset = offset,
        };
    }
    if (fits && ready == count)
        result = run(queue, reads, secrets, count);
    else if (!PyErr_Occurred())
        PyErr_Format(PyExc_ValueError, "the reads do not fit the queue, the buffer or the files");
    PyBuffer_Release(&buffer);
    PyBuffer_Release(&table);
    return result;
}
