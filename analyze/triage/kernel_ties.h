/* Whom a kernel's event concerns. Each search gives the only process that fits, or HB_NONE. */
#pragma once
#include "analyze/triage/case.h"

/* dmesg names no host, but people name its file after one. Gives HB_NO_NAME if not. */
hb_name hb_host_in_path(const struct hb_evidence *evidence, uint32_t file);
/* Whether a process of the job may be on @host. Every process may be on HB_NO_NAME. */
bool hb_is_jobs_host(const struct hb_case *case_, hb_name host);

uint32_t hb_process_by_pid(const struct hb_case *case_, int64_t pid, hb_name host);
uint32_t hb_process_by_device(const struct hb_case *case_, const struct hb_clue *event,
			      hb_name host);
/* A container's pids are not the kernel's, and a segfault's is a thread's. The signal fits. */
uint32_t hb_process_by_signal(const struct hb_case *case_, const struct hb_clue *event,
			      hb_name host);
