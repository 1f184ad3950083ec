/* Keeps several requests in flight from one thread, through one of the kernel's interfaces. */

#include "native.h"

#define MOST_DEPTH 256
#define ENGINE_CAPSULE "storebench.engine"

typedef struct {
    int descriptor, is_write;
    uint8_t *data;
    size_t size;
    int64_t offset;
    /* Once it has ended, the count of bytes or a negative errno. */
    int64_t result;
} Request;

typedef struct {
    /* NULL, with errno, where the kernel refuses. */
    void *(*open)(unsigned depth);
    int (*turn)(void *state, Request **sent, int count, Request **ended, int least);
    void (*close)(void *state);
} Engine;

typedef struct {
    const Engine *engine;
    void *state;
    int depth;
} Queue;

extern const Engine linux_aio;

/* Sends `count` requests, and waits until `least` of all in flight have ended. It lists all that
 * have in `ended`, which needs room for the queue's depth, and returns their number. It needs no GIL.
 *
 * The kernel uses a request and its data until it has ended, so a caller must wait for all, even
 * after a fault. A negative errno means that the queue itself has failed, and is of no more use.
 */
static inline int queue_turn(Queue *queue, Request **sent, int count, Request **ended, int least)
{
    return queue->engine->turn(queue->state, sent, count, ended, least);
}

/* A converter for "O&", to a `Queue *`. */
int to_queue(PyObject *capsule, void *queue);
