/* Where samples lie, and how to verify them. workloads/datasets/span_table.py makes the rows. */

#include "native.h"

enum { UNCHECKED, KEYED, CHAINED, BY_PYTHON };
enum { BROKEN_SEAL = -1, SHORT = -2 };

typedef struct {
    int64_t file, start, split, seal, end, key, mask, way;
} Row;

typedef struct {
    int64_t file, handle;
} Slot;

static inline uint32_t word_at(const uint8_t *data)
{
    uint32_t word;
    memcpy(&word, data, sizeof word);
    return word;
}

/* `data` is where the row starts. */
static inline int is_sound(const Row *row, const uint8_t *data)
{
    uint32_t key = row->key;
    if (row->way == CHAINED)
        key = crc_of((const uint8_t *)&key, sizeof key, 0);
    const uint8_t *split = data + (row->split - row->start), *seal = data + (row->seal - row->start);
    uint32_t outer = crc_of(data, split - data, key), inner = crc_of(split, seal - split, 0);
    if (word_at(seal) != (uint32_t)(outer ^ inner ^ row->mask))
        return 0;
    if (row->end - row->seal == SEAL_BYTES)
        return 1;
    return word_at(seal + SEAL_BYTES) == record_crc(word_at(seal), inner);
}

/* The descriptor or address of a row's file, or -1 if it is not open. Threads may share slots. */
static inline int64_t handle_of(const Row *row, const Slot *slots, size_t count)
{
    const Slot *slot = slots + (uint64_t)row->file % count;
    return __atomic_load_n(&slot->file, __ATOMIC_ACQUIRE) == row->file ? slot->handle : -1;
}

/* Direct I/O cannot go on from the ragged end of a file that was cut. */
static inline int is_cut(int64_t got, size_t size, size_t least)
{
    return size > least && got % 512;
}
