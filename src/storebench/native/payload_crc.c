/* Works out the CRC of untouched payload without reading it.
 *
 * A CRC is linear, and a block of payload is a block of the pool XOR a repeated key. So the state
 * after a block is the XOR of three parts: one for the state before, one for the pool's block and
 * one for the key. Tables hold each part for every value of each byte.
 */

#include "native.h"

#define BLOCK_BYTES 1024
#define BLOCKS (CHUNK_BYTES / BLOCK_BYTES)

typedef uint32_t Table[256];

typedef struct {
    Table of_byte, of_state[4], of_key[8];
    uint32_t of_pool[BLOCKS];
} Tables;

static Tables castagnoli, zip;

static uint32_t by_bytes(const Tables *tables, const uint8_t *data, size_t size, uint32_t state)
{
    while (size--)
        state = state >> 8 ^ tables->of_byte[(uint8_t)state ^ *data++];
    return state;
}

static uint32_t looked_up(const Table *tables, int bytes, uint64_t value)
{
    uint32_t part = 0;
    for (int byte = 0; byte < bytes; byte++)
        part ^= tables[byte][(uint8_t)(value >> 8 * byte)];
    return part;
}

static void make_tables(Tables *tables, uint32_t polynomial, const uint8_t *pool)
{
    for (uint32_t value = 0, state; value < 256; tables->of_byte[value++] = state)
        for (int bit = (state = value, 0); bit < 8; bit++)
            state = state >> 1 ^ (state & 1 ? polynomial : 0);
    for (int block = 0; block < BLOCKS; block++)
        tables->of_pool[block] = by_bytes(tables, pool + block * BLOCK_BYTES, BLOCK_BYTES, 0);
    /* First for 8 bytes. The state is XORed into the first four, and so acts as they do. */
    for (int byte = 0; byte < 8; byte++)
        for (uint64_t value = 0; value < 256; value++) {
            uint64_t key = value << 8 * byte;
            tables->of_key[byte][value] = by_bytes(tables, (const uint8_t *)&key, 8, 0);
        }
    memcpy(tables->of_state, tables->of_key, sizeof tables->of_state);
    for (int size = 8; size < BLOCK_BYTES; size *= 2) {
        Table half[4];
        memcpy(half, tables->of_state, sizeof half);
        for (int byte = 0; byte < 8; byte++)
            for (int value = 0; value < 256; value++) {
                tables->of_key[byte][value] ^= looked_up(half, 4, tables->of_key[byte][value]);
                if (byte < 4)
                    tables->of_state[byte][value] = looked_up(half, 4, half[byte][value]);
            }
    }
}

void payload_crc_set_up(const uint8_t *pool)
{
    make_tables(&castagnoli, 0x82F63B78, pool);
    make_tables(&zip, 0xEDB88320, pool);
}

static uint32_t by_reading(const Tables *tables, const uint8_t *data, size_t size, uint32_t crc)
{
    return tables == &castagnoli ? crc_of(data, size, crc) : ~by_bytes(tables, data, size, ~crc);
}

/* Only the ends of `data` are read, where they are less than a block. */
static uint32_t worked_out(const Tables *tables, Secret secret, const uint8_t *data, size_t size,
                           uint64_t offset, uint32_t crc)
{
    size_t head = Py_MIN(-offset % BLOCK_BYTES, size), tail = (size - head) % BLOCK_BYTES;
    uint32_t state = ~by_reading(tables, data, head, crc), of_key = 0;
    for (uint64_t at = offset + head; at < offset + size - tail; at += BLOCK_BYTES) {
        if (at == offset + head || at % CHUNK_BYTES == 0)
            of_key = looked_up(tables->of_key, 8, payload_key_at(secret, at));
        state = looked_up(tables->of_state, 4, state) ^ tables->of_pool[at / BLOCK_BYTES % BLOCKS] ^ of_key;
    }
    return by_reading(tables, data + size - tail, tail, ~state);
}

uint32_t payload_crc32c(Secret secret, const uint8_t *data, size_t size, uint64_t offset, uint32_t crc)
{
    return worked_out(&castagnoli, secret, data, size, offset, crc);
}

PyObject *payload_crc(PyObject *module, PyObject *arguments)
{
    Secret secret;
    Py_buffer buffer;
    Py_ssize_t framing;
    long long offset;
    unsigned crc;
    int is_zip;
    if (!PyArg_ParseTuple(arguments, "O&y*nLIp", to_secret, &secret, &buffer, &framing, &offset, &crc,
                          &is_zip))
        return NULL;
    const Tables *tables = is_zip ? &zip : &castagnoli;
    const uint8_t *data = buffer.buf;
    framing = Py_MIN(Py_MAX(framing, 0), buffer.len);
    crc = by_reading(tables, data, framing, crc);
    crc = worked_out(tables, secret, data + framing, buffer.len - framing, offset + framing, crc);
    PyBuffer_Release(&buffer);
    return PyLong_FromUnsignedLong(crc);
}
