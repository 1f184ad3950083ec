/* Makes and checks the payload in one pass. storage/payload.py describes the format. */

#include "native.h"

/* The compiler turns the loops over words into vector code for each of these, and glibc picks one.
 * Otherwise they get what every CPU of the kind has: NEON on aarch64, and SSE2 on x86-64. */
#if defined(__x86_64__) && defined(__GLIBC__) && __has_attribute(target_clones)
#define VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define VECTORISED
#endif

static uint8_t pool[CHUNK_BYTES] __attribute__((aligned(64)));

void payload_load_pool(const uint8_t *bytes)
{
    memcpy(pool, bytes, CHUNK_BYTES);
}

/* The key of the chunk that holds `offset`, turned so that its low byte belongs there. */
static uint64_t key_at(Secret secret, uint64_t offset)
{
    uint64_t key = secret.start + offset / CHUNK_BYTES * 0x9E3779B97F4A7C15;
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9;
    key = (key ^ key >> 27) * 0x94D049BB133111EB;
    key ^= key >> 31 ^ secret.mask;
    unsigned bits = offset % 8 * 8;
    return key >> bits | key << (-bits & 63);
}

static uint8_t byte_of(const uint8_t *from, uint64_t key, size_t index)
{
    return from[index] ^ (uint8_t)(key >> index % 8 * 8);
}

static size_t rest_of_chunk(uint64_t offset, size_t limit)
{
    return Py_MIN(CHUNK_BYTES - offset % CHUNK_BYTES, limit);
}

VECTORISED static void fill_piece(uint8_t *restrict data, const uint8_t *restrict from, size_t size,
                                  uint64_t key)
{
    for (size_t word = 0; word < size / 8; word++)
        ((Word *)data)[word] = ((const Word *)from)[word] ^ key;
    for (size_t index = size - size % 8; index < size; index++)
        data[index] = byte_of(from, key, index);
}

VECTORISED static int piece_differs(const uint8_t *data, const uint8_t *from, size_t size,
                                    uint64_t key)
{
    uint64_t wrong_bits = 0;
    for (size_t word = 0; word < size / 8; word++)
        wrong_bits |= ((const Word *)data)[word] ^ ((const Word *)from)[word] ^ key;
    for (size_t index = size - size % 8; index < size; index++)
        wrong_bits |= data[index] ^ byte_of(from, key, index);
    return wrong_bits != 0;
}

void payload_fill(Secret secret, uint8_t *data, size_t size, uint64_t offset)
{
    for (size_t done = 0, piece; done < size; done += piece, offset += piece) {
        piece = rest_of_chunk(offset, size - done);
        fill_piece(data + done, pool + offset % CHUNK_BYTES, piece, key_at(secret, offset));
    }
}

size_t payload_first_difference(Secret secret, const uint8_t *data, size_t size, uint64_t offset)
{
    size_t first = size;
    /* It goes on past a difference, so that null:// costs what good data would. */
    for (size_t done = 0, piece; done < size; done += piece, offset += piece) {
        const uint8_t *from = pool + offset % CHUNK_BYTES;
        uint64_t key = key_at(secret, offset);
        piece = rest_of_chunk(offset, size - done);
        if (piece_differs(data + done, from, piece, key) && first == size) {
            size_t index = 0;
            while (index + 1 < piece && data[done + index] == byte_of(from, key, index))
                index++;
            first = done + index;
        }
    }
    return first;
}
