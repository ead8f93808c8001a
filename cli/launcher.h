/* What srun or mpirun has told this process, in its environment, of its place in a job. */
#pragma once
#include "core/text.h"

/* Slurm's name of this node, or else the kernel's. */
const char *cli_host_name(void);

/* HB_UNKNOWN if no launcher has said. */
int64_t cli_own_rank(void);

/* How many were started on this host with this one, itself included. */
int64_t cli_nr_local_tasks(void);

/* Whether it falls to this task to do what is needed once a host. True of a process on its own. */
bool cli_is_first_local_task(void);

/* Whether this is a Slurm step with tasks on other hosts too. */
bool cli_spans_hosts(void);

/* The same for the tasks of one launch, and different for others that run at that time. */
struct hb_label cli_launch_id(void);
