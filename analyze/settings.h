/* The job's recorded settings, as advice needs them. */
#pragma once
#include "core/identity.h"
#include "core/job.h"
#include "core/report.h"

/* Whether the recording has the environment of the process of @thread, which may be HB_NONE. */
bool hb_has_settings(const struct hb_job *job, uint32_t thread);
/* NULL if the variable was not set there, or is not known. */
const char *hb_setting(const struct hb_job *job, uint32_t thread, const char *name);

/* The group whose quota ran out for @thread: its own or one above. NULL if there is none. */
const struct hb_snapshot_cgroup *hb_limiting_cgroup(const struct hb_job *job, uint32_t thread);
