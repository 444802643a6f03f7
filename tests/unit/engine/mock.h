/* mock.h - a delegate for tests, which sees the engine only as a module would, and a model to try it on. It
 * can compute Neg, Sub, Reshape, DepthToSpace and Attention. */
#ifndef HS_TESTS_ENGINE_MOCK_H
#define HS_TESTS_ENGINE_MOCK_H

#include "tests/unit/engine/support.h"

struct hs_delegate_device {
    const hs_host *host;
    const char *ops; /* those that it takes: "Neg Sub" at first */
    int64_t longest; /* first dim of a result */
    bool fails_to_compile;
    hs_status run_status;
    hs_overhead overhead;
    int models, programs, contexts, runs;
};

/* The second keeps DepthToSpace and Attention. */
extern const hs_delegate hs_mock, hs_keeping_mock;

typedef struct hs_mock_bench {
    hs_device_setup setup; /* for the next device */
    hs_device_health health[HS_MAX_DEVICES];
    hs_model_options options;
    hs_model *model;
    hs_test_run test_run;
} hs_mock_bench;

hs_delegate_device *hs_mock_add(hs_mock_bench *bench, const hs_delegate *delegate, const char *name);
/* Makes the model if there is none, and checks a variant's placement and its answer. */
void hs_mock_check(hs_mock_bench *bench, const hs_test_model *recipe, hs_shape shape, const char *placement);
void hs_mock_drop_model(hs_mock_bench *bench);
void hs_mock_close(hs_mock_bench *bench);

#endif
