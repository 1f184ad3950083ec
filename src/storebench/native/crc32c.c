/* CRC-32C. It is here, and not from a library, so that a run of reads can use it without the GIL.
 *
 * Polynomials are bit-reflected: the top bit stands for x^0. Multiplying a value by x^n, modulo
 * the CRC's polynomial, gives what it adds to the CRC n bits further on.
 */

#include "native.h"

#include <immintrin.h>

#define NARROW __attribute__((target("sse4.2,pclmul")))
#define MIXED __attribute__((target("sse4.2,pclmul,avx2,vpclmulqdq")))
#define WIDE __attribute__((target("sse4.2,pclmul,avx512f,vpclmulqdq")))

#define POLYNOMIAL 0x82F63B78
#define LANE_BYTES 2048
#define ROW_BYTES 256
/* The first half of a block is rows of four steps, and the second is four lanes. */
#define BLOCK_BYTES (8 * LANE_BYTES)
#define STEP_BYTES 32

static uint32_t over_lanes[9], low_over_row, high_over_row, low_over_steps, high_over_steps;
static int is_mixed, is_wide;

/* The multiplier that moves a value on by `bits`. The product itself comes out 33 bits further. */
static uint32_t multiplier(unsigned bits)
{
    uint32_t power = 0x80000000;
    for (unsigned count = 0; count < bits - 33; count++)
        power = power >> 1 ^ (power & 1 ? POLYNOMIAL : 0);
    return power;
}

int crc_set_up(void)
{
    for (int lanes = 1; lanes <= 8; lanes++)
        over_lanes[lanes] = multiplier(8 * lanes * LANE_BYTES);
    low_over_steps = multiplier(8 * 4 * STEP_BYTES + 64);
    high_over_steps = multiplier(8 * 4 * STEP_BYTES);
    low_over_row = multiplier(8 * ROW_BYTES + 64);
    high_over_row = multiplier(8 * ROW_BYTES);
    is_mixed = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq");
    is_wide = is_mixed && __builtin_cpu_supports("avx512f");
    return __builtin_cpu_supports("sse4.2") && __builtin_cpu_supports("pclmul");
}

NARROW static uint32_t in_order(const uint8_t *data, size_t size, uint64_t state)
{
    for (; size >= 8; data += 8, size -= 8)
        state = _mm_crc32_u64(state, *(const Word *)data);
    for (; size; data++, size--)
        state = _mm_crc32_u8(state, *data);
    return state;
}

NARROW static uint32_t moved(uint32_t state, uint32_t by)
{
    __m128i product = _mm_clmulepi64_si128(_mm_cvtsi32_si128(state), _mm_cvtsi32_si128(by), 0);
    return _mm_crc32_u64(0, _mm_cvtsi128_si64(product));
}

/* The CRC instruction takes three cycles and can start on each, so three lanes keep it busy. */
NARROW static uint32_t in_lanes(const uint8_t *data, size_t size, uint32_t state)
{
    for (; size >= 3 * LANE_BYTES; data += 3 * LANE_BYTES, size -= 3 * LANE_BYTES) {
        uint64_t first = state, second = 0, third = 0;
        for (const uint8_t *at = data; at < data + LANE_BYTES; at += 8) {
            first = _mm_crc32_u64(first, *(const Word *)at);
            second = _mm_crc32_u64(second, *(const Word *)(at + LANE_BYTES));
            third = _mm_crc32_u64(third, *(const Word *)(at + 2 * LANE_BYTES));
        }
        state = moved(first, over_lanes[2]) ^ moved(second, over_lanes[1]) ^ third;
    }
    return in_order(data, size, state);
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
    /* Pieces that are too short to be cut into lanes serve as lanes themselves. */
    int are_lanes = size < (is_wide ? 2 * ROW_BYTES : 3 * LANE_BYTES);
    for (; are_lanes && count >= 3; data += 3 * stride, crcs += 3, count -= 3) {
        uint64_t state[3] = {~crcs[0], ~crcs[1], ~crcs[2]};
        size_t at = 0;
        for (; at + 8 <= size; at += 8)
            for (int lane = 0; lane < 3; lane++)
                state[lane] = _mm_crc32_u64(state[lane], *(const Word *)(data + lane * stride + at));
        for (int lane = 0; lane < 3; lane++)
            crcs[lane] = ~in_order(data + lane * stride + at, size - at, state[lane]);
    }
    for (; count; data += stride, crcs++, count--)
        *crcs = crc_of(data, size, *crcs);
}
