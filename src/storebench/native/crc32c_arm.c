/* CRC-32C on aarch64. */

#include "native.h"

#ifdef __aarch64__

#include <arm_neon.h>
#include <sys/auxv.h>

/* Assembly, because compilers disagree on how one function turns on an extension's intrinsics. */
#define NARROW

typedef uint32_t State;

static inline State with_word(State state, uint64_t word)
{
    __asm__(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(state) : "r"(word));
    return state;
}

static inline State with_byte(State state, uint32_t byte)
{
    __asm__(".arch_extension crc\n\tcrc32cb %w0, %w0, %w1" : "+r"(state) : "r"(byte));
    return state;
}

static inline uint64_t carryless_product(uint32_t one, uint32_t other)
{
    uint64x2_t product;
    __asm__(".arch_extension aes\n\tpmull %0.1q, %1.1d, %2.1d"
            : "=w"(product)
            : "w"(vcreate_u64(one)), "w"(vcreate_u64(other)));
    return vgetq_lane_u64(product, 0);
}

#include "crc32c_lanes.h"

int crc_set_up(void)
{
    set_up_lanes();
    unsigned long features = getauxval(AT_HWCAP);
    return features & HWCAP_CRC32 && features & HWCAP_PMULL;
}

uint32_t crc_of(const uint8_t *data, size_t size, uint32_t start)
{
    return ~in_lanes(data, size, ~start);
}

uint32_t crc_of_narrow(const uint8_t *data, size_t size, uint32_t start)
{
    return crc_of(data, size, start);
}

void crc_of_each(const uint8_t *data, size_t size, size_t stride, uint32_t *crcs, size_t count)
{
    side_by_side(data, size, stride, crcs, count, 3 * LANE_BYTES);
}

#endif
