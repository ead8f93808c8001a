/* What is known of threads and interrupts by their names. */
#pragma once
#include "core/job.h"
#include "core/report.h"

/* A thread as a profile, a trace or both know it. Either index may be HB_NONE. */
struct hb_actor {
	uint32_t lane;
	uint32_t thread;
};

#define HB_NO_ACTOR ((struct hb_actor){ HB_NONE, HB_NONE })

/* @profile may be NULL if @actor has no lane. */
struct hb_party hb_party_of(const struct hb_job *job, const struct hb_profile *profile,
			    struct hb_actor actor);

/* The role that a thread's name gives away, or HB_ROLE_NONE. */
enum hb_role hb_role_by_name(const char *name);

/* The same for a thread of a rank; HB_AS_HELPER if it gives nothing away. */
enum hb_move_role hb_move_role_by_name(const char *name);
/* Whether only a process that uses an accelerator has a thread of this name. */
bool hb_marks_a_rank(const char *name);

/* The N of the Ascend driver's thread dev<N>_sq_task and of its workqueues, or HB_UNKNOWN. */
int64_t hb_driver_id_in(const char *name);
/* Whether a kworker that runs this function serves one of those workqueues. */
bool hb_is_driver_work(const char *function);
bool hb_is_driver_irq(const char *name);
/* The N of the handler thread "irq/N-name", or HB_UNKNOWN. */
int64_t hb_irq_of_thread(const char *name);
/* Whether the kernel places IRQs of this name itself. */
bool hb_is_managed_irq(const char *name);

bool hb_is_kernel_thread(const struct hb_trace *trace, uint32_t thread);
bool hb_is_memory_daemon(const struct hb_trace *trace, uint32_t thread);
/* Whether it has the name of a program that systemd usually runs. */
bool hb_is_known_service(const struct hb_trace *trace, uint32_t thread);
bool hb_is_real_time(const struct hb_trace *trace, uint32_t thread);
/* Whether sched_setaffinity() would refuse it. */
bool hb_is_unmovable(const struct hb_trace *trace, uint32_t thread);

/* What a sleep was for, given the interrupt that ended it: a timer, I/O, or unknown. */
enum hb_cause hb_cause_of_wake(const struct hb_trace *trace, uint32_t interrupt);
/* Whether every CPU has this interrupt for itself, so that it cannot be moved or escaped. */
bool hb_is_cpu_local(const struct hb_trace *trace, uint32_t interrupt);
