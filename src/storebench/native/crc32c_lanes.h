/* CRC-32C by a CPU's own instruction, in the way that all CPUs share. It is here, and not from a
 * library, so that a run of reads can use it without the GIL.
 *
 * A CPU's file first defines these, which are all that differs:
 *   NARROW                         the attributes of a function that uses the next three
 *   with_word(state, word)         the state after 8 more bytes
 *   with_byte(state, byte)         the state after 1 more
 *   carryless_product(one, other)  of two 32-bit values
 * and the type State, which is as wide as the register that the instruction takes.
 *
 * Polynomials are bit-reflected: the top bit stands for x^0. Multiplying a value by x^n, modulo
 * the CRC's polynomial, gives what it adds to the CRC n bits further on.
 */

#define POLYNOMIAL 0x82F63B78
#define LANE_BYTES 2048
#define MOST_LANES 8

static uint32_t over_lanes[MOST_LANES + 1];

/* The multiplier that moves a value on by `bits`. The product itself comes out 33 bits further. */
static uint32_t multiplier(unsigned bits)
{
    uint32_t power = 0x80000000;
    for (unsigned count = 0; count < bits - 33; count++)
        power = power >> 1 ^ (power & 1 ? POLYNOMIAL : 0);
    return power;
}

static void set_up_lanes(void)
{
    for (int lanes = 1; lanes <= MOST_LANES; lanes++)
        over_lanes[lanes] = multiplier(8 * lanes * LANE_BYTES);
}

NARROW static uint32_t in_order(const uint8_t *data, size_t size, State state)
{
    for (; size >= 8; data += 8, size -= 8)
        state = with_word(state, *(const Word *)data);
    for (; size; data++, size--)
        state = with_byte(state, *data);
    return state;
}

NARROW static uint32_t moved(uint32_t state, uint32_t by)
{
    return with_word(0, carryless_product(state, by));
}

/* The instruction takes up to three cycles and can start on each, so three lanes keep it busy. */
NARROW static uint32_t in_lanes(const uint8_t *data, size_t size, uint32_t state)
{
    for (; size >= 3 * LANE_BYTES; data += 3 * LANE_BYTES, size -= 3 * LANE_BYTES) {
        State first = state, second = 0, third = 0;
        for (const uint8_t *at = data; at < data + LANE_BYTES; at += 8) {
            first = with_word(first, *(const Word *)at);
            second = with_word(second, *(const Word *)(at + LANE_BYTES));
            third = with_word(third, *(const Word *)(at + 2 * LANE_BYTES));
        }
        state = moved(first, over_lanes[2]) ^ moved(second, over_lanes[1]) ^ third;
    }
    return in_order(data, size, state);
}

/* crc_of_each. Pieces under `short_bytes`, which crc_of would not split, serve as lanes themselves. */
NARROW static void side_by_side(const uint8_t *data, size_t size, size_t stride, uint32_t *crcs,
                                size_t count, size_t short_bytes)
{
    for (; size < short_bytes && count >= 3; data += 3 * stride, crcs += 3, count -= 3) {
        State state[3] = {~crcs[0], ~crcs[1], ~crcs[2]};
        size_t at = 0;
        for (; at + 8 <= size; at += 8)
            for (int lane = 0; lane < 3; lane++)
                state[lane] = with_word(state[lane], *(const Word *)(data + lane * stride + at));
        for (int lane = 0; lane < 3; lane++)
            crcs[lane] = ~in_order(data + lane * stride + at, size - at, state[lane]);
    }
    for (; count; data += stride, crcs++, count--)
        *crcs = crc_of(data, size, *crcs);
}
