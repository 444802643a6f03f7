#include "daemon/model/runner.h"

hs_status hs_runner_run(const hs_runner *runner, hs_variant *variant, const hs_tensor_list *inputs,
                        hs_tensor_list *outputs, hs_error *err)
{
    hs_run_args args = hs_run_args_between(inputs, outputs);

    args.cancel = runner->cancel;
    args.profile = runner->profile;
    args.seed = runner->seed;
    args.cpus = runner->cpus;
    args.is_shared = runner->is_shared;
    args.state = runner->state;
    args.deadline_ns = runner->longest_loop_ns ? hs_now_ns() + runner->longest_loop_ns : 0;
    return runner->workspace ? hs_run(runner->workspace, variant, &args, err)
                             : runner->hand_over(runner->context, variant, &args, err);
}
