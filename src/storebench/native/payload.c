/* Makes and checks the payload in one pass. storage/payload.py describes the format. */

#include "native.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* The compiler turns the loops over words into vector code for each of these. */
#define VECTORISED CLONED_FOR("avx512f", "avx2")

/* Chunks are worked on side by side. They share each load from the pool, and the CPU fetches
 * several runs of memory sooner than one. */
#define GROUP_CHUNKS 4
#define GROUP_BYTES (GROUP_CHUNKS * CHUNK_BYTES)
#define CHUNK_WORDS (CHUNK_BYTES / 8)

static uint8_t pool[CHUNK_BYTES] __attribute__((aligned(64)));

void payload_load_pool(const uint8_t *bytes)
{
    memcpy(pool, bytes, CHUNK_BYTES);
    payload_crc_set_up(pool);
}

uint64_t payload_key_at(Secret secret, uint64_t offset)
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

/* The size of the last piece of some data: a group of whole chunks, or else one chunk or less.
 *
 * Pieces are taken from last to first, since a request outgrows the CPU's cache. That leaves its
 * start there for a write, and uses its end, which a read has left there.
 */
static size_t last_piece(size_t size, uint64_t offset)
{
    size_t ragged = (offset + size) % CHUNK_BYTES;
    if (!ragged && size >= GROUP_BYTES)
        return GROUP_BYTES;
    return Py_MIN(ragged ? ragged : CHUNK_BYTES, size);
}

static void keys_of_group(uint64_t *keys, Secret secret, uint64_t offset)
{
    for (int chunk = 0; chunk < GROUP_CHUNKS; chunk++)
        keys[chunk] = payload_key_at(secret, offset + chunk * CHUNK_BYTES);
}

VECTORISED static void fill_group(Word *restrict data, Secret secret, uint64_t offset)
{
    uint64_t keys[GROUP_CHUNKS];
    keys_of_group(keys, secret, offset);
#pragma GCC unroll 2
    for (size_t word = 0; word < CHUNK_WORDS; word++)
        for (int chunk = 0; chunk < GROUP_CHUNKS; chunk++)
            data[chunk * CHUNK_WORDS + word] = ((const Word *)pool)[word] ^ keys[chunk];
}

VECTORISED static int group_differs(const Word *data, Secret secret, uint64_t offset)
{
    uint64_t keys[GROUP_CHUNKS], wrong_bits = 0;
    keys_of_group(keys, secret, offset);
#pragma GCC unroll 2
    for (size_t word = 0; word < CHUNK_WORDS; word++)
        for (int chunk = 0; chunk < GROUP_CHUNKS; chunk++)
            wrong_bits |= data[chunk * CHUNK_WORDS + word] ^ ((const Word *)pool)[word] ^ keys[chunk];
    return wrong_bits != 0;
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
    for (size_t start = size, piece; start;) {
        start -= piece = last_piece(start, offset);
        uint64_t at = offset + start;
        if (piece == GROUP_BYTES)
            fill_group((Word *)(data + start), secret, at);
        else
            fill_piece(data + start, pool + at % CHUNK_BYTES, piece, payload_key_at(secret, at));
    }
}

void payload_fill_for_device(Secret secret, uint8_t *data, size_t size, uint64_t offset)
{
#ifdef __SSE2__
    /* A plain store first fetches its line, perhaps from the cache of a hypervisor's core. */
    for (size_t piece; size >= 16 && ((uintptr_t)data | offset) % 16 == 0; size -= piece) {
        const __m128i key = _mm_set1_epi64x(payload_key_at(secret, offset));
        const __m128i *from = (const __m128i *)(pool + offset % CHUNK_BYTES);
        piece = Py_MIN(CHUNK_BYTES - offset % CHUNK_BYTES, size - size % 16);
#pragma GCC unroll 4
        for (size_t part = 0; part < piece / 16; part++)
            _mm_stream_si128((__m128i *)data + part, _mm_xor_si128(from[part], key));
        data += piece, offset += piece;
    }
    _mm_sfence();
#endif
    payload_fill(secret, data, size, offset);
}

size_t payload_first_difference(Secret secret, const uint8_t *data, size_t size, uint64_t offset)
{
    size_t first = size;
    for (size_t start = size, piece; start;) {
        start -= piece = last_piece(start, offset);
        uint64_t at = offset + start;
        if (piece == GROUP_BYTES
                ? group_differs((const Word *)(data + start), secret, at)
                : piece_differs(data + start, pool + at % CHUNK_BYTES, piece, payload_key_at(secret, at)))
            first = start;
    }
    /* From the start of the first wrong piece, byte by byte. */
    for (uint64_t at = offset + first; first + 1 < size; first++, at++)
        if (data[first] != byte_of(pool + at % CHUNK_BYTES, payload_key_at(secret, at), 0))
            break;
    return first;
}
