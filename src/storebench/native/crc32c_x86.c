/* CRC-32C on x86-64, where wide carry-less multiplications can outrun the CRC instruction. */

#include "native.h"

#ifdef __x86_64__

#include <immintrin.h>

#define NARROW __attribute__((target("sse4.2,pclmul")))
#define MIXED __attribute__((target("sse4.2,pclmul,avx2,vpclmulqdq")))
#define WIDE __attribute__((target("sse4.2,pclmul,avx512f,vpclmulqdq")))

typedef uint64_t State;
#define with_word _mm_crc32_u64
#define with_byte _mm_crc32_u8

NARROW static inline uint64_t carryless_product(uint32_t one, uint32_t other)
{
    __m128i product = _mm_clmulepi64_si128(_mm_cvtsi32_si128(one), _mm_cvtsi32_si128(other), 0);
    return _mm_cvtsi128_si64(product);
}

#include "crc32c_lanes.h"

#define ROW_BYTES 256
/* The first half of a block is rows of four steps, and the second is four lanes. */
#define BLOCK_BYTES (8 * LANE_BYTES)
#define STEP_BYTES 32

static uint32_t low_over_row, high_over_row, low_over_steps, high_over_steps;
static int is_mixed, is_wide;

int crc_set_up(void)
{
    set_up_lanes();
    low_over_steps = multiplier(8 * 4 * STEP_BYTES + 64);
    high_over_steps = multiplier(8 * 4 * STEP_BYTES);
    low_over_row = multiplier(8 * ROW_BYTES + 64);
    high_over_row = multiplier(8 * ROW_BYTES);
    is_mixed = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq");
    is_wide = is_mixed && __builtin_cpu_supports("avx512f");
    return __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("pclmul");
}

/* Each row is folded onto the next, which leaves one row with the CRC of them all. */
WIDE static uint32_t in_rows(const uint8_t *data, size_t size, uint32_t state)
{
    const __m512i by = _mm512_broadcast_i32x4(_mm_set_epi64x(high_over_row, low_over_row));
    __m512i row[ROW_BYTES / 64];
    for (int part = 0; part < ROW_BYTES / 64; part++)
        row[part] = _mm512_loadu_si512(data + 64 * part);
    row[0] ^= _mm512_maskz_set1_epi32(1, state);
    while (data += ROW_BYTES, (size -= ROW_BYTES) >= ROW_BYTES)
        for (int part = 0; part < ROW_BYTES / 64; part++)
            row[part] = _mm512_clmulepi64_epi128(row[part], by, 0x00) ^
                        _mm512_clmulepi64_epi128(row[part], by, 0x11) ^
                        _mm512_loadu_si512(data + 64 * part);
    uint8_t last[ROW_BYTES];
    memcpy(last, row, ROW_BYTES);
    return in_order(data, size, in_order(last, ROW_BYTES, 0));
}

/* With 256 bits, folding is no faster than the CRC instruction, but the two can run at once. */
MIXED static uint32_t in_blocks(const uint8_t *data, size_t size, uint32_t state)
{
    const __m256i by = _mm256_broadcastsi128_si256(_mm_set_epi64x(high_over_steps, low_over_steps));
    for (; size >= BLOCK_BYTES; data += BLOCK_BYTES, size -= BLOCK_BYTES) {
        __m256i row[4] = {0};
        uint64_t lane[4] = {0};
        for (size_t at = 0; at < LANE_BYTES; at += STEP_BYTES)
#pragma GCC unroll 4
            for (int part = 0; part < 4; part++) {
                row[part] = _mm256_clmulepi64_epi128(row[part], by, 0x00) ^
                            _mm256_clmulepi64_epi128(row[part], by, 0x11) ^
                            _mm256_loadu_si256((const __m256i *)(data + 4 * at) + part);
                const Word *words = (const Word *)(data + (4 + part) * LANE_BYTES + at);
                for (int word = 0; word < STEP_BYTES / 8; word++)
                    lane[part] = _mm_crc32_u64(lane[part], words[word]);
            }
        uint32_t rows = in_order((const uint8_t *)row, sizeof row, 0);
        state = moved(state, over_lanes[8]) ^ moved(rows, over_lanes[4]) ^ lane[3];
        for (int part = 0; part < 3; part++)
            state ^= moved(lane[part], over_lanes[3 - part]);
    }
    return in_lanes(data, size, state);
}

uint32_t crc_of_narrow(const uint8_t *data, size_t size, uint32_t start)
{
    if (is_mixed && size >= BLOCK_BYTES)
        return ~in_blocks(data, size, ~start);
    return ~in_lanes(data, size, ~start);
}

uint32_t crc_of(const uint8_t *data, size_t size, uint32_t start)
{
    if (is_wide && size >= 2 * ROW_BYTES)
        return ~in_rows(data, size, ~start);
    return crc_of_narrow(data, size, start);
}

NARROW void crc_of_each(const uint8_t *data, size_t size, size_t stride, uint32_t *crcs, size_t count)
{
    side_by_side(data, size, stride, crcs, count, is_wide ? 2 * ROW_BYTES : 3 * LANE_BYTES);
}

#endif
