/* A queue as a Python object. storage/queues.py chooses its engine. */

#include "queue.h"

#define QUEUE_CAPSULE "storebench.queue"

int to_queue(PyObject *capsule, void *queue)
{
    return (*(Queue **)queue = PyCapsule_GetPointer(capsule, QUEUE_CAPSULE)) != NULL;
}

static void end_queue(PyObject *capsule)
{
    Queue *queue = PyCapsule_GetPointer(capsule, QUEUE_CAPSULE);
    if (queue->state)
        queue->engine->close(queue->state);
    PyMem_Free(queue);
}

PyObject *new_queue(PyObject *module, PyObject *arguments)
{
    PyObject *given;
    int depth;
    if (!PyArg_ParseTuple(arguments, "Oi", &given, &depth))
        return NULL;
    const Engine *engine = given == Py_None ? &linux_aio : PyCapsule_GetPointer(given, ENGINE_CAPSULE);
    if (!engine)
        return NULL;
    if (depth < 1 || depth > MOST_DEPTH)
        return PyErr_Format(PyExc_ValueError, "the depth must be 1 to %d", MOST_DEPTH);
    Queue *queue = PyMem_Malloc(sizeof *queue);
    if (!queue)
        return PyErr_NoMemory();
    *queue = (Queue){.engine = engine, .depth = depth};
    PyObject *capsule = PyCapsule_New(queue, QUEUE_CAPSULE, end_queue);
    if (!capsule)
        PyMem_Free(queue);
    else if (!(queue->state = engine->open(depth))) {
        PyErr_SetFromErrno(PyExc_OSError);
        Py_CLEAR(capsule);
    }
    return capsule;
}
