/* Writes or reads a run of files that each take one request, with one release of the GIL. */

#include "move.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_FILES 32
#define NO_KEY (-1)

/* storage/whole_files.py has the same list. */
enum { OPEN, TRANSFER, FSYNC, UNSYNCED, CLOSE, OPERATION, KINDS };

typedef struct {
    PyObject *path;
    Py_ssize_t size;
    Secret secret;
    long long key;
} File;

/* What a JPEG has before its scan, between that and its seal, and after its seal. */
typedef struct {
    const char *head, *lead, *tail;
    Py_ssize_t head_bytes, lead_bytes, tail_bytes;
} Frame;

typedef struct {
    uint8_t *buffer;
    Frame jpeg;
    int way, syncs;
    Timings timings[KINDS];
    /* The kind of call that was made last, and the offset of any fault. */
    int kind;
    long long offset;
} Run;

/* These run without the GIL, and return 0 or a fault. */

static int require_size(Run *run, int descriptor, Py_ssize_t size)
{
    struct stat status;
    if (fstat(descriptor, &status))
        return errno;
    run->offset = status.st_size;
    return S_ISDIR(status.st_mode) ? EISDIR : status.st_size == size ? 0 : STOPPED_SHORT;
}

static int sync_file(Run *run, int descriptor)
{
    int64_t start_ns = now_ns();
    run->kind = FSYNC;
    if (!TEMP_FAILURE_RETRY(fsync(descriptor)))
        return note(run->timings + FSYNC, start_ns, 0);
    if (errno == EINVAL || errno == ENOSYS || errno == EOPNOTSUPP)
        return note(run->timings + UNSYNCED, start_ns, 0);
    return errno;
}

static void make_sealed(Move *move, const File *file, const Frame *jpeg)
{
    int64_t start_ns = now_ns();
    uint8_t *data = move->buffer;
    size_t seal = file->size - jpeg->tail_bytes - SEAL_BYTES, lead = seal - jpeg->lead_bytes;
    payload_fill(file->secret, data, seal, 0);
    if (jpeg->head) {
        memcpy(data, jpeg->head, jpeg->head_bytes);
        make_jpeg_scan(data + jpeg->head_bytes, lead - jpeg->head_bytes, 0);
        memcpy(data + lead, jpeg->lead, jpeg->lead_bytes);
        memcpy(data + seal + SEAL_BYTES, jpeg->tail, jpeg->tail_bytes);
    }
    uint32_t crc = jpeg->head ? crc_of(data, seal, file->key)
                              : payload_crc32c(file->secret, data, seal, 0, file->key);
    memcpy(data + seal, &crc, SEAL_BYTES);
    move->way = WRITE_AS_IS;
    move->payload_ns = now_ns() - start_ns;
}

static int transfer(Run *run, Move *move, const File *file)
{
    run->kind = TRANSFER;
    if (!is_write(run->way) && (move->fault = require_size(run, move->descriptor, file->size)))
        return move->fault;
    if (file->key != NO_KEY)
        make_sealed(move, file, &run->jpeg);
    move->timings = run->timings[TRANSFER];
    move_run(move);
    run->timings[TRANSFER] = move->timings;
    run->offset = move->offset;
    return move->fault || !run->syncs ? move->fault : sync_file(run, move->descriptor);
}

static int move_file(Run *run, const File *file)
{
    Move move = {.buffer = run->buffer, .way = run->way, .secret = file->secret,
                 .request_bytes = file->size, .end = file->size};
    /* The same as in storage/posix.py. */
    int flags = is_write(run->way) ? O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW : O_RDONLY;
    int64_t start_ns = now_ns();
    run->kind = OPEN;
    move.descriptor = TEMP_FAILURE_RETRY(open(PyBytes_AS_STRING(file->path), flags | O_CLOEXEC, 0666));
    if (move.descriptor < 0)
        return errno;
    int fault = note(run->timings + OPEN, start_ns, 0);
    fault = fault ? fault : transfer(run, &move, file);
    start_ns = now_ns();
    if (close(move.descriptor) && errno != EINTR && !fault)
        run->kind = CLOSE, fault = errno;
    if (fault && is_write(run->way))
        unlink(PyBytes_AS_STRING(file->path));
    if (fault || (fault = note(run->timings + CLOSE, start_ns, 0)))
        return fault;
    return note_pair(run->timings + OPERATION, move.payload_ns, move.checked_bytes);
}

static int parse(File *file, PyObject *given, Py_ssize_t framing, Py_ssize_t room)
{
    PyObject *path;
    if (!PyArg_Parse(given, "(UnO&L)", &path, &file->size, to_secret, &file->secret, &file->key))
        return 0;
    if (file->size < (file->key == NO_KEY ? 1 : framing) || file->size > room)
        return PyErr_Format(PyExc_ValueError, "a file must hold its seal, and fit the buffer"), 0;
    return PyUnicode_FSConverter(path, &file->path);
}

static PyObject *move_each(Run *run, const File *files, Py_ssize_t count)
{
    int fault = 0;
    Py_BEGIN_ALLOW_THREADS
    int64_t end_ns = now_ns() + LONGEST_RUN_NS;
    for (Py_ssize_t done = 0; done < count && !fault && (!done || now_ns() < end_ns); done++)
        fault = move_file(run, files + done);
    Py_END_ALLOW_THREADS
    Timings *timings = run->timings;
    return Py_BuildValue("(NNNNN)NiiL", timings_list(timings + OPEN), timings_list(timings + TRANSFER),
                         timings_list(timings + FSYNC), timings_list(timings + UNSYNCED),
                         timings_list(timings + CLOSE), timings_list(timings + OPERATION), fault,
                         run->kind, run->offset);
}

PyObject *move_files(PyObject *module, PyObject *arguments)
{
    Run run = {0};
    Py_buffer buffer;
    PyObject *given;
    Frame *jpeg = &run.jpeg;
    if (!PyArg_ParseTuple(arguments, "w*O!ip|y#y#y#", &buffer, &PyList_Type, &given, &run.way,
                          &run.syncs, &jpeg->head, &jpeg->head_bytes, &jpeg->lead, &jpeg->lead_bytes,
                          &jpeg->tail, &jpeg->tail_bytes))
        return NULL;
    Py_ssize_t framing = jpeg->head_bytes + jpeg->lead_bytes + SEAL_BYTES + jpeg->tail_bytes;
    run.buffer = buffer.buf;
    File files[MOST_FILES];
    Py_ssize_t count = 0, wanted = Py_MIN(PyList_GET_SIZE(given), MOST_FILES);
    while (count < wanted && parse(files + count, PyList_GetItem(given, count), framing, buffer.len))
        count++;
    PyObject *result = count == wanted ? move_each(&run, files, count) : NULL;
    while (count--)
        Py_DECREF(files[count].path);
    PyBuffer_Release(&buffer);
    return result;
}
