/* The ops of one step, which the job repeats. */
#pragma once
#include "core/error.h"
#include "core/names.h"

struct lab_op {
	const char *name;      /* the framework's: "aten::gelu" */
	const char *api;       /* the runtime's: "aclnnGelu" */
	const char *kernel;    /* the device task's: "aclnnGelu_Gelu_Gelu" */
	const char *task_type; /* "AI_VECTOR_CORE" */
	int64_t host_ns;       /* CPU time of the producer */
	int64_t launch_ns;     /* CPU time of the launch thread */
	int64_t device_ns;
};

/* Start zeroed. Release with lab_program_free(), after a failure too. */
struct lab_program {
	HB_VEC(struct lab_op) ops;
	struct hb_names strings;
};

/* Ops of a few microseconds, which faults add to a step. */
#define LAB_NR_SMALL_OPS 8
extern const struct lab_op lab_small_ops[LAB_NR_SMALL_OPS];

/* Its time on the device is the transfer's, which starts when the last rank arrives. */
extern const struct lab_op lab_all_reduce;

/* A small transformer, for which the host is several times faster than the device. */
int lab_program_built_in(struct lab_program *program, size_t nr_ops);

/* The middle step of the real trace_view.json at @path. */
int lab_program_play_back(struct lab_program *program, const char *path, struct hb_error *err);

void lab_program_free(struct lab_program *program);
