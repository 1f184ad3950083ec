/* One stream's requests on an open file, with the making or checking of their data. */

#include "queue.h"

/* storage/request_runs.py has the same two lists. */
typedef enum { WRITE_PAYLOAD, WRITE_AS_IS, CHECK_ALL, CHECK_SAMPLE, CHECK_NONE, SUM } Way;
/* Beside the values of errno. */
enum { CORRUPTED = -1, STOPPED_SHORT = -2 };

typedef struct {
    uint8_t *buffer;
    /* With a queue, a stream trades its buffer for the spare one whenever that is there, to make or
     * check one while the other is in flight. */
    Queue *queue;
    uint8_t **spare;
    int descriptor;
    Way way;
    Secret secret;
    long long request_bytes, end;
    /* Afterwards, where the next request starts, or where the fault lies. */
    long long offset;
    uint32_t crc;
    /* What came of it. `payload_ns` leaves out the time in which a request was in flight. */
    Timings timings;
    long long payload_ns, checked_bytes;
    int fault, has_queue_failed;
} Move;

/* Goes on to the end or a fault, or for LONGEST_RUN_NS. It needs no GIL. */
void move_run(Move *move);

static inline int is_write(Way way)
{
    return way <= WRITE_AS_IS;
}
