/* What the C files share. interface.py describes the functions that Python sees. */

#pragma once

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

/* A function is compiled for each of these x86-64 extensions too, and glibc picks one. Otherwise
 * its loops get what every CPU of the kind has: NEON on aarch64, and SSE2 on x86-64. */
#if defined(__x86_64__) && defined(__GLIBC__) && __has_attribute(target_clones)
#define CLONED_FOR(...) __attribute__((target_clones(__VA_ARGS__, "default")))
#else
#define CLONED_FOR(...)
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
/* The key of the chunk that holds `offset`, turned so that its low byte belongs there. */
uint64_t payload_key_at(Secret secret, uint64_t offset);
void payload_fill(Secret secret, uint8_t *data, size_t size, uint64_t offset);
/* The same for a buffer that a device is to read, and so is better kept out of the CPU's cache. */
void payload_fill_for_device(Secret secret, uint8_t *data, size_t size, uint64_t offset);
/* The index in `data`, or `size` if all is right. */
size_t payload_first_difference(Secret secret, const uint8_t *data, size_t size, uint64_t offset);
void payload_crc_set_up(const uint8_t *pool);
/* As `crc_of`, for untouched payload. */
uint32_t payload_crc32c(Secret secret, const uint8_t *data, size_t size, uint64_t offset, uint32_t crc);

/* `done` is how much of the scan comes before `data`. */
void make_jpeg_scan(uint8_t *data, size_t size, size_t done);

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

/* Pairs of nanoseconds and bytes. */
typedef struct {
    int64_t *values;
    size_t count, room;
} Timings;

/* Needs no GIL, and returns 0 or an errno. */
int note_pair(Timings *timings, int64_t elapsed_ns, int64_t size);
/* Also frees them. */
PyObject *timings_list(Timings *timings);

PyObject *count_buckets(PyObject *module, PyObject *arguments);
PyObject *payload_crc(PyObject *module, PyObject *arguments);
PyObject *lay_steps(PyObject *module, PyObject *arguments);
PyObject *jpeg_scan(PyObject *module, PyObject *arguments);
PyObject *move_requests(PyObject *module, PyObject *arguments);
PyObject *move_files(PyObject *module, PyObject *arguments);
PyObject *read_files(PyObject *module, PyObject *arguments);
PyObject *read_samples(PyObject *module, PyObject *arguments);
PyObject *new_flight(PyObject *module, PyObject *arguments);
PyObject *read_queued(PyObject *module, PyObject *arguments);
PyObject *land(PyObject *module, PyObject *flight);
PyObject *read_steps(PyObject *module, PyObject *arguments);
PyObject *new_queue(PyObject *module, PyObject *arguments);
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

/* Counts a call that has just ended. */
static inline int note(Timings *timings, int64_t start_ns, int64_t size)
{
    return note_pair(timings, now_ns() - start_ns, size);
}

/* A TFRecord's own CRC follows its seal. `inner` is that of the record up to there. */
static inline uint32_t record_crc(uint32_t seal, uint32_t inner)
{
    uint32_t crc = crc_of((const uint8_t *)&seal, SEAL_BYTES, inner);
    return (crc >> 15 | crc << 17) + 0xA282EAD8;
}
