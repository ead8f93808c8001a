/* The pid_mapping.json of MindStudio's trace_record.py, for scripts that expect one. */
#pragma once
#include "core/snapshot.h"

#include <stdio.h>

/* Lists threads too, where the vendor lists only processes. */
void hb_pid_mapping_write(const struct hb_snapshot *snapshot, FILE *file);
