/* Reads and sums a run of small files with one release of the GIL, where Python needs three each. */

#include "native.h"

#include <fcntl.h>
#include <unistd.h>

#define MOST_FILES 32
#define NO_KEY (-1)

typedef struct {
    PyObject *path;
    Py_ssize_t size, split, seal;
    long long key;
    /* What came of it. */
    Py_ssize_t filled;
    uint32_t outer, inner;
    int64_t sum_ns;
    char *ending;
} File;

/* These two run without the GIL, and return 0 or an errno. */

static int read_whole(File *file, uint8_t *buffer, Timings *opens, Timings *reads, Timings *closes)
{
    int64_t start_ns = now_ns();
    int descriptor = TEMP_FAILURE_RETRY(open(PyBytes_AS_STRING(file->path), O_RDONLY | O_CLOEXEC));
    if (descriptor < 0)
        return errno;
    int error = note(opens, start_ns, 0);
    while (!error) {
        /* Asking for a byte too many shows a file that is too long, with no call for its size. */
        size_t wanted = file->size + 1 - file->filled;
        start_ns = now_ns();
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(descriptor, buffer + file->filled, wanted, file->filled));
        error = count < 0 ? errno : note(reads, start_ns, count);
        if (count <= 0 || (file->filled += count) >= file->size)
            break;
    }
    start_ns = now_ns();
    if (close(descriptor) && errno != EINTR && !error)
        return errno;
    return error ? error : note(closes, start_ns, 0);
}

static int sum(File *file, const uint8_t *buffer)
{
    if (file->key == NO_KEY || file->filled != file->size)
        return 0;
    int64_t start_ns = now_ns();
    if (!(file->ending = malloc(file->size - file->seal + 1)))
        return ENOMEM;
    memcpy(file->ending, buffer + file->seal, file->size - file->seal);
    file->outer = crc_of(buffer, file->split, file->key);
    file->inner = crc_of(buffer + file->split, file->seal - file->split, 0);
    file->sum_ns = now_ns() - start_ns;
    return 0;
}

static int parse(File *file, PyObject *given, PyObject *root, Py_ssize_t room)
{
    PyObject *name;
    if (!PyArg_Parse(given, "(UnLnn)", &name, &file->size, &file->key, &file->split, &file->seal))
        return 0;
    if (file->split < 0 || file->split > file->seal || file->seal > file->size ||
        file->size >= room) {
        PyErr_SetString(PyExc_ValueError, "a file's parts must be in order, and fit the buffer");
        return 0;
    }
    PyObject *path = PyUnicode_Concat(root, name);
    int is_encoded = path && PyUnicode_FSConverter(path, &file->path);
    Py_XDECREF(path);
    return is_encoded;
}

static PyObject *sums_of(const File *files, Py_ssize_t count)
{
    PyObject *list = PyList_New(count);
    for (const File *file = files; list && file < files + count; file++) {
        PyObject *sums = Py_BuildValue(
            "nIIy#L", file->filled, file->outer, file->inner, file->ending ? file->ending : "",
            file->ending ? file->size - file->seal : 0, (long long)file->sum_ns);
        if (sums)
            PyList_SET_ITEM(list, file - files, sums);
        else
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *run(File *files, Py_ssize_t count, uint8_t *buffer)
{
    Timings opens = {0}, reads = {0}, closes = {0};
    Py_ssize_t done = 0;
    int error = 0;
    Py_BEGIN_ALLOW_THREADS
    int64_t end_ns = now_ns() + LONGEST_RUN_NS;
    while (done < count && (!done || now_ns() < end_ns)) {
        File *file = files + done;
        if ((error = read_whole(file, buffer, &opens, &reads, &closes)) ||
            (error = sum(file, buffer)))
            break;
        done++;
    }
    Py_END_ALLOW_THREADS
    return Py_BuildValue("NNNNi", timings_list(&opens), timings_list(&reads), timings_list(&closes),
                         sums_of(files, done), error);
}

PyObject *read_files(PyObject *module, PyObject *arguments)
{
    Py_buffer buffer;
    PyObject *root, *given;
    if (!PyArg_ParseTuple(arguments, "w*UO!", &buffer, &root, &PyList_Type, &given))
        return NULL;
    File files[MOST_FILES] = {0};
    Py_ssize_t count = 0, wanted = Py_MIN(PyList_GET_SIZE(given), MOST_FILES);
    while (count < wanted && parse(files + count, PyList_GetItem(given, count), root, buffer.len))
        count++;
    PyObject *result = count == wanted ? run(files, count, buffer.buf) : NULL;
    while (count--) {
        Py_DECREF(files[count].path);
        free(files[count].ending);
    }
    PyBuffer_Release(&buffer);
    return result;
}
