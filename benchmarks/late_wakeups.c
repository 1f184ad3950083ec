/* Preloaded, this makes every sleep and every blocked wait return late, as a busy hypervisor does.

   The delays are log-normal: half are over 0.15 ms, a tenth over 0.7 ms and one in a hundred over
   2.4 ms. A process cannot switch them off, and avoids them only by staying awake. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MEDIAN_NS 150e3
#define SIGMA 1.2
#define LONGEST_NS 20e6

#define REAL(name) \
    static __typeof__(name) *real; \
    if (!real) real = dlsym(RTLD_NEXT, #name)

static int late(int result) {
    static __thread unsigned short seed[3];
    int error = errno;
    if (!seed[0] && !seed[1]) seed[1] = syscall(SYS_gettid);
    double normal = sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));
    struct timespec delay = {0, fmin(MEDIAN_NS * exp(SIGMA * normal), LONGEST_NS)};
    syscall(SYS_nanosleep, &delay, NULL);
    errno = error;
    return result;
}

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *t, struct timespec *left) {
    REAL(clock_nanosleep);
    return late(real(clock, flags, t, left));
}

/* Python's locks and conditions. */
int sem_wait(sem_t *semaphore) {
    REAL(sem_wait);
    return sem_trywait(semaphore) ? late(real(semaphore)) : 0;
}

int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *until) {
    REAL(sem_clockwait);
    return sem_trywait(semaphore) ? late(real(semaphore, clock, until)) : 0;
}

/* The interpreter's lock. A thread that has not woken yet does not hold the mutex. */
int pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex, const struct timespec *t) {
    REAL(pthread_cond_timedwait);
    int result = real(cond, mutex, t);
    pthread_mutex_unlock(mutex);
    late(0);
    pthread_mutex_lock(mutex);
    return result;
}
