/* process.h - what this process is using now. Any thread may call these. */
#ifndef HS_DAEMON_PROCESS_H
#define HS_DAEMON_PROCESS_H

#include <stdint.h>

/* A figure that the system does not give is 0. */
typedef struct hs_process_use {
    double cpu_seconds;
    uint64_t resident_bytes, virtual_bytes, threads, open_descriptors, most_descriptors;
} hs_process_use;

hs_process_use hs_process_measure(void);
/* Returns the allocator's unused memory to the system. This may take milliseconds. */
void hs_process_trim(void);

#endif
