/* Reads and verifies a run of samples, one after another. */

#include "sample_rows.h"

#include <unistd.h>

#define MOST_READS 256

/* Asks for `size` bytes, of which the file has to hold only the first `least`. */
static int read_file(int descriptor, uint8_t *into, int64_t offset, size_t size, size_t least)
{
    for (size_t done = 0; done < least;) {
        ssize_t got = TEMP_FAILURE_RETRY(pread(descriptor, into + done, size - done, offset + done));
        if (got <= 0)
            return got ? errno : SHORT;
        done += got;
        if (done < least && is_cut(got, size, least))
            return SHORT;
    }
    return 0;
}

static PyObject *run(const Py_buffer *buffer, const Row *rows, size_t count, const Slot *slots,
                     size_t slot_count, int64_t block, int is_mapped)
{
    int64_t reads[2 * MOST_READS], checks[2 * MOST_READS];
    size_t done = 0;
    int fault = 0;
    if (is_mapped)
        catch_bus_errors();
    Py_BEGIN_ALLOW_THREADS
    int64_t start_ns = now_ns(), end_ns = start_ns + LONGEST_RUN_NS;
    for (const Row *row = rows; done < count && start_ns < end_ns; row++, done++) {
        int64_t handle = handle_of(row, slots, slot_count);
        int64_t size = row->end - row->start, skip = row->start % block;
        int64_t wide = (skip + size + block - 1) / block * block;
        if (handle < 0 || row->way == BY_PYTHON || wide > buffer->len)
            break;
        uint8_t *data = (uint8_t *)buffer->buf + skip;
        if (is_mapped)
            fault = copy_pages(data, (const uint8_t *)handle + row->start, size) ? 0 : EFAULT;
        else
            fault = read_file(handle, buffer->buf, row->start - skip, wide, skip + size);
        int64_t read_ns = now_ns();
        if (!fault && row->way != UNCHECKED && !is_sound(row, data))
            fault = BROKEN_SEAL;
        /* A mapped page in which the file was cut ends in zeros, and Python has to look. */
        if (fault || (is_mapped && row->way == UNCHECKED && !data[size - 1]))
            break;
        reads[2 * done] = read_ns - start_ns;
        reads[2 * done + 1] = size;
        start_ns = now_ns();
        checks[2 * done] = start_ns - read_ns;
        checks[2 * done + 1] = row->way == UNCHECKED ? 0 : size;
    }
    Py_END_ALLOW_THREADS
    return Py_BuildValue("NNi", list_of(reads, 2 * done), list_of(checks, 2 * done), fault);
}

PyObject *read_samples(PyObject *module, PyObject *arguments)
{
    Py_buffer buffer, rows, slots;
    long long block;
    int is_mapped;
    if (!PyArg_ParseTuple(arguments, "w*y*y*Lp", &buffer, &rows, &slots, &block, &is_mapped))
        return NULL;
    size_t count = rows.len / sizeof(Row), slot_count = slots.len / sizeof(Slot);
    PyObject *result = slot_count && block > 0
                           ? run(&buffer, rows.buf, Py_MIN(count, MOST_READS), slots.buf,
                                 slot_count, block, is_mapped)
                           : PyErr_Format(PyExc_ValueError, "no slots, or no block size");
    PyBuffer_Release(&buffer);
    PyBuffer_Release(&rows);
    PyBuffer_Release(&slots);
    return result;
}
