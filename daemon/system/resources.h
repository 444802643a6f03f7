/* resources.h - how much of the machine this process may use. Any thread may call these. */
#ifndef HS_DAEMON_RESOURCES_H
#define HS_DAEMON_RESOURCES_H

#include <stddef.h>

typedef struct hs_resources {
    size_t cpus; /* at least 1 */
    size_t memory_bytes;
} hs_resources;

/* Returns what the CPU affinity, the physical memory and the control groups allow. */
hs_resources hs_resources_available(void);
/* Lowers `resources` to the limits of a control group and of all above it, in version 1 or 2. `membership` is
 * a file such as /proc/self/cgroup, and `mount` a folder such as /sys/fs/cgroup. */
void hs_resources_limit(hs_resources *resources, const char *membership, const char *mount);

/* Raises the limit on open descriptors as far as is allowed, and returns it. */
size_t hs_raise_descriptor_limit(void);

#endif
