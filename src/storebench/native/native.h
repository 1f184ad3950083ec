/* What the C files share. interface.py describes the functions that Python sees. */

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <errno.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
#define NEEDED_INSTRUCTIONS "SSE 4.2 or PCLMULQDQ"
#elif defined(__AARCH64EL__)
#define NEEDED_INSTRUCTIONS "CRC32 or PMULL"
#else
#error "The inner loops are for x86-64 and aarch64. Elsewhere storebench runs without them."
#endif

#ifndef TEMP_FAILURE_RETRY /* musl lacks it. */
#define TEMP_FAILURE_RETRY(call) \
    ({ long outcome_; while ((outcome_ = (call)) == -1 && errno == EINTR) {} outcome_; })
#endif

#define CHUNK_BYTES 65536
#define SEAL_BYTES 4

/* A run of requests returns after this long, so that progress and faults are seen in time. */
#define LONGEST_RUN_NS 50000000

/* A word at any address. */
typedef uint64_t Word __attribute__((aligned(1), may_alias));

typedef struct {
    uint64_t start, mask;
} Secret;

void payload_load_pool(const uint8_t *bytes);
void payload_fill(Secret secret, uint8_t *data, size_t size, uint64_t offset);
/* The index in `data`, or `size` if all is right. */
size_t payload_first_difference(Secret secret, const uint8_t *data, size_t size, uint64_t offset);

/* False if this CPU lacks the instructions. */
int crc_set_up(void);
uint32_t crc_of(const uint8_t *data, size_t size, uint32_t start);
uint32_t crc_of_narrow(const uint8_t *data, size_t size, uint32_t start);
/* `crcs` holds the starts of some equal pieces, and is given their CRCs. */
void crc_of_each(const uint8_t *data, size_t size, size_t stride, uint32_t *crcs, size_t count);

/* Call the first with the GIL, and then the second, which is false if a page failed. */
void catch_bus_errors(void);
int copy_pages(uint8_t *into, const uint8_t *mapped, size_t size);

/* A converter for "O&". */
int to_secret(PyObject *bytes, void *secret);
PyObject *list_of(const int64_t *values, size_t count);

PyObject *read_files(PyObject *module, PyObject *arguments);
PyObject *read_samples(PyObject *module, PyObject *arguments);
PyObject *read_steps(PyObject *module, PyObject *arguments);
PyObject *new_queue(PyObject *module, PyObject *depth);
PyObject *read_together(PyObject *module, PyObject *arguments);
PyObject *seal_run(PyObject *module, PyObject *arguments);
PyObject *copy_mapped(PyObject *module, PyObject *arguments);
PyObject *check_mapped(PyObject *module, PyObject *arguments);

/* The clock of time.perf_counter_ns. */
static inline int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}
